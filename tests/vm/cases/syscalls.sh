#!/bin/bash
# SPDX-License-Identifier: MIT
# The example makes no system call for a message.
# On both engines.
# shellcheck source=tests/vm/lib.sh
. "$ROOT/tests/vm/lib.sh"

add c --wire hsb --slot-size 32

count_of() { awk -v name="$1" '$NF == name { count = $4 } END { print count + 0 }' calls; }

calls_for() {
    local started=$SECONDS polls
    attach c strace -c -o calls lowlat-echo c
    fpga c --frames "$1"
    expect_channel c state=up
    kill "$(value pid show.json)"
    wait "$client" 2>/dev/null || true
    calls=$(count_of total)
    if on_kernel_engine; then return; fi

    # After each 200 ms of silence, the client calls poll() to see that the user engine is alive.
    # So the number of those calls depends on the emulator's speed.
    polls=$(count_of poll)
    [ "$polls" -le $((5 * (SECONDS - started + 1))) ] || fail "$polls polls in $((SECONDS - started)) s"
    calls=$((calls - polls))
}

calls_for 10
few=$calls
calls_for "$(scaled 4000)"
echo "$few system calls for 10 frames, $calls for $(scaled 4000)"
[ "$few" -gt 0 ]
# A kick or two is fair, if the emulator stops the application for longer than the idle time.
[ "$calls" -le $((few + 2)) ]
