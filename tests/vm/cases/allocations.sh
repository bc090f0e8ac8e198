#!/bin/bash
# SPDX-License-Identifier: MIT
# Each allocation of the module's set-up paths fails in turn.
# Slow.
# shellcheck source=tests/vm/lib.sh
. "$ROOT/tests/vm/lib.sh"

knobs=/sys/kernel/debug
[ -d $knobs/failslab ] || skip "only the debug kernel injects faults"

for kind in failslab fail_page_alloc fail_usercopy; do echo 0 >$knobs/$kind/verbose; done
echo N | tee $knobs/{failslab,fail_page_alloc}/ignore-gfp-wait $knobs/fail_page_alloc/ignore-gfp-highmem
echo 0 >$knobs/fail_page_alloc/min-order

# The allocator's own reports of what we made it do are no fault. They overflow the kernel's log.
# Linux's tracing code also warns if it lacks memory for any module's tracepoints.
check_log() {
    echo 'no more faults' >/dev/kmsg
    within 60 grep -q 'no more faults' log
    kill "$logger"
    dmesg --clear
    sed '/vmalloc error\|allocation fail\|WARNING: .* kernel\/trace\/trace_events/,/<\/TASK>/d' log |
        grep -v 'speed is unknown' >rest
    ! grep -E -m 3 -B 5 -A 40 "$KERNEL_COMPLAINTS" rest || fail "the kernel warned"
}

stop_daemon
cp "/lib/modules/$(uname -r)/updates/lowlat.ko" .
dmesg --follow >log &
logger=$!
trap check_log EXIT
figures "$faults" fail-allocations lowlat.ko
