#!/bin/bash
# SPDX-License-Identifier: MIT
# The module's tracepoints, and its reasons for a refusal.
# shellcheck source=tests/vm/lib.sh
. "$ROOT/tests/vm/lib.sh"

mkdir tracing
mount -t tracefs trace tracing || skip "this kernel has no tracing"
trap 'on_one_cpu tee tracing/events/lowlat/enable <<<0; umount tracing' EXIT
on_one_cpu tee tracing/events/lowlat/enable <<<1

add c --wire hsb --slot-size 32 --turnaround-budget 1ns
fpga_alone c --frames 3
expect_stats c budget_misses=3
lowlatctl channel remove c
grep -q 'lowlat_miss: channel=c count=1 total=3' tracing/trace
states=$(grep -oP 'lowlat_state: channel=c state=\K\w+' tracing/trace | xargs)
[ "$states" = "ready up removed" ] || fail "$states"

echo "A message that is too long for its slot fails the queue pair"
add small --wire rc --slots 4 --slot-size 8 --idle 0
add large --wire rc --slots 4 --slot-size 64 --idle 0 --peer 192.0.2.1 --qpn "$(qpn_of small)"
lowlatctl channel connect small --peer 192.0.2.1 --qpn "$(qpn_of large)"
lowlatctl send large <<<'more than eight bytes' 2>/dev/null || true
expect_channel small state=failed
grep -q 'completion_error.*status' show.json
grep -qE 'lowlat_reset: channel=small fault=[1-9] status=[1-9]' tracing/trace
dmesg | grep >/dev/null 'lowlat: small: resetting the queue pair'

"$faults" reasons >reasons.txt
grep -qx 'no channel has that name' reasons.txt
grep -qx 'the channel has no device' reasons.txt
grep -qx 'only a ud channel has routes and groups' reasons.txt
