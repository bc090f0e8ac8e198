#!/bin/bash
# SPDX-License-Identifier: MIT
# Stalls and hangs show as budget misses.
# On both engines.
# Slow.
# shellcheck source=tests/vm/lib.sh
. "$ROOT/tests/vm/lib.sh"

# Long enough that the emulator itself never passes it.
add c --wire hsb --slot-size 32 --turnaround-budget 2s --cpu 1
attach c taskset -c 0 lowlat-echo-c --sleep c
fpga c --frames 20
expect_stats c budget_misses=0 tx_messages=20

echo "An application that hangs"
kill -STOP "$client"
fpga_alone c --frames 5
expect_stats c budget_misses=5 tx_messages=20 backlog=5
kill -CONT "$client"
expect_stats c budget_misses=5 tx_messages=25 'max_ns>2000000000'

echo "A poller that loses its CPU to a real-time task"
lowlatctl channel remove c
add m --wire hsb --slot-size 32 --slots 4096 --turnaround-budget 500ms --cpu 1 --reflect
traffic m
expect_growth m tx_messages
misses=$(value budget_misses stats.json)
# It times itself, because a slow guest takes seconds to start it.
chrt -f 1 taskset -c 1 bash -c 'SECONDS=0; while ((SECONDS < 3)); do :; done'
expect_stats m "budget_misses>$misses" 'longest_stall_ns>500000000' 'max_ns>500000000'
stop_traffic

echo "A starved poller does not hold up the control plane"
runtime=$(</proc/sys/kernel/sched_rt_runtime_us)
echo -1 >/proc/sys/kernel/sched_rt_runtime_us
taskset -pc 0 $$ >/dev/null
taskset -pc 0 "$(<"$DAEMON_PID")" >/dev/null
chrt -f 1 taskset -c 1 sh -c ': >hogging; while :; do :; done' &
within 30 test -e hogging
lowlatctl channel connect m --peer 192.0.2.9 --qpn 2
end $!
echo "$runtime" >/proc/sys/kernel/sched_rt_runtime_us
within 10 grep -qx 'Cpus_allowed_list:.1' "/proc/$(poller_of 1)/status"
