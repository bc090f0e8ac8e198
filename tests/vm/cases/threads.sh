#!/bin/bash
# SPDX-License-Identifier: MIT
# A client can starve its own thread, and make its own wake-up long. So its thread never takes the
# module's lock, and a poller never wakes it.
# shellcheck source=tests/vm/lib.sh
. "$ROOT/tests/vm/lib.sh"

[ -d /sys/bus/event_source/devices/kprobe ] || skip "this kernel has no kprobes"
mkdir tracing
mount -t tracefs trace tracing
probes=tracing/events/kprobes

# shellcheck disable=SC2016 # the kernel expands it
add_probes() {
    local lock in_interrupt=0x18
    lock=$(awk '$3 == "lowlat_lock" { print $1 }' /proc/kallsyms)
    printf '%s\n' 'p:locks mutex_lock lock=$arg1' 'p:wakes ep_poll_callback' >tracing/kprobe_events
    echo "hist:keys=common_pid.execname if lock == 0x$lock" >$probes/locks/trigger
    echo "hist:keys=common_pid.execname if !(common_flags & $in_interrupt)" >$probes/wakes/trigger
}

remove_probes() {
    echo '!hist:keys=common_pid.execname' | tee $probes/{locks,wakes}/trigger >/dev/null
    : >tracing/kprobe_events
    umount tracing
}

threads_of() { awk '$2 == "common_pid:" { print $3 }' "$probes/$1/hist" >"$1"; }

add looped --wire loop --slots 16 --slot-size 64 --cpu 1 --idle 100us
on_one_cpu add_probes
"$faults" unruly-client 1 100000 looped
threads_of locks
threads_of wakes
on_one_cpu remove_probes

grep -q '^kworker/' locks || fail "no worker detached a client: $(<locks)"
! grep -vE '^(lowlatd$|kworker/)' locks || fail "that thread took the module's lock"
grep -q '^kworker/' wakes || fail "no worker woke a client: $(<wakes)"
! grep '^lowlat/' wakes || fail "that poller woke a client"
