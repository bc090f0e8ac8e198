#!/bin/bash
# SPDX-License-Identifier: MIT
# The example makes no system call for a message.
# On both engines.
# shellcheck source=tests/vm/lib.sh
. "$ROOT/tests/vm/lib.sh"

add c --wire hsb --slot-size 32

calls_for() {
    attach c strace -c -o calls lowlat-echo c
    fpga c --frames "$1"
    expect_channel c state=up
    kill "$(value pid show.json)"
    wait "$client" 2>/dev/null || true
    calls=$(awk '$NF == "total" { print $4 }' calls)
}

calls_for 10
few=$calls
calls_for "$(scaled 4000)"
echo "$few system calls for 10 frames, $calls for $(scaled 4000)"
[ "$few" -gt 0 ]
# A kick or two is fair, if the emulator stops the application for longer than the idle time.
[ "$calls" -le $((few + 2)) ]
