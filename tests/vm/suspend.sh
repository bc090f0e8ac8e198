#!/bin/bash
# SPDX-License-Identifier: MIT
# Suspend to RAM, under spinning pollers of both engines. The files of the host do not come back, so
# afterwards only busybox is started, no exit is waited for, and the verdict goes to the console.
# shellcheck source=tests/vm/lib.sh
. "$ROOT/tests/vm/lib.sh"

suspend_under_traffic() {
    for ENGINE in kernel user; do
        add $ENGINE --wire hsb --slot-size 32 --cpu 1 --idle never
        attach $ENGINE lowlat-echo-c --sleep $ENGINE
        lowlat-fpga $ENGINE --frames 800 --interval 20ms --window 8 --timeout 60s --sleep --json \
            >$ENGINE.json &
        expect_growth $ENGINE tx_messages
    done
    # Whatever a running program has mapped, it may need any page of.
    awk '$6 ~ /^\/(usr|etc|lib)/ { print $6 }' /proc/[0-9]*/maps 2>/dev/null | sort -u |
        xargs cat >/dev/null 2>&1 || true

    echo +5 >/sys/class/rtc/rtc0/wakealarm
    echo deep >/sys/power/mem_sleep
    echo mem >/sys/power/state

    [[ ! -s kernel.json && ! -s user.json ]] || fail "the traffic had ended too soon"
    until [[ -s kernel.json && -s user.json ]]; do /run/busybox sleep 1; done
    for ENGINE in kernel user; do expect_in $ENGINE.json answered=800 wrong=0 repeated=0; done
    /run/busybox dmesg >log
    /run/busybox grep 'Waking up from system sleep state S3' log
    ! /run/busybox grep -E "$KERNEL_COMPLAINTS" log || fail "the kernel warned"
    echo "Every frame was answered, across a suspend"
}

hasten_programs
exec >/dev/console 2>&1
trap '/run/busybox sleep 1; echo b >/proc/sysrq-trigger' EXIT
suspend_under_traffic
