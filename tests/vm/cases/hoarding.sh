#!/bin/bash
# SPDX-License-Identifier: MIT
# A former client that stops its old memory being emptied holds up nobody else, and gets no more.
# On both engines.
# Slow.
# shellcheck source=tests/vm/lib.sh
. "$ROOT/tests/vm/lib.sh"

[ -e /proc/sys/vm/unprivileged_userfaultfd ] || skip "this kernel has no userfaultfd"

hold_lock() {
    "$faults" hold-file /dev/fd/7 &
    holder=$!
    within 30 grep -q userfault "/proc/$holder/wchan"
}

add c --wire hsb --slot-size 32
add other --wire hsb --slot-size 32
attach c lowlat-echo-c --sleep c
punch 4KiB
exec 7<"$(client_memfd)"
hold_lock
end "$client"

attach c lowlat-echo-c --sleep c
fpga c --frames 20
punch 4KiB
end "$client"
expect_channel c attached=null
refused 1 'a former client holds a lock' timeout 60 lowlatctl recv c
if is_emptied; then fail "the lock did not keep the pages"; fi

echo "Another channel's memory is still replaced"
attach other lowlat-echo-c --sleep other
punch 4KiB
end "$client"
attach other lowlat-echo-c --sleep other
expect_channel other generation=2

echo "Once it lets go, so is this one's"
end "$holder"
within 30 is_emptied
attach c lowlat-echo-c --sleep c
fpga c --frames 20
expect_channel c generation=3

echo "lowlatd can die and start again while the lock is held"
punch 4KiB
exec 7<"$(client_memfd)"
hold_lock
end "$client"
attach c lowlat-echo-c --sleep c
is_waiting_for_lock() { grep -qs '^[0-9]* (fallocate) D' /proc/[0-9]*/stat; }
within 30 is_waiting_for_lock
end "$client"
stop_daemon KILL
start_daemon
lowlatctl stats >/dev/null
end "$holder"
within 30 is_emptied
