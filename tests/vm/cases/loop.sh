#!/bin/bash
# SPDX-License-Identifier: MIT
# send and recv on the loop wire, which keeps what was not released.
# On both engines.
# shellcheck source=tests/vm/lib.sh
. "$ROOT/tests/vm/lib.sh"

add c --wire loop --slots 4 --slot-size 100 --idle 0

printf 'one\n\nthree\nno newline' | lowlatctl send c
expect_stats c backlog=4 rx_messages=4
refused 1 'is full after 0 messages' lowlatctl send c <<<'fifth'
[ "$(lowlatctl recv c --count 1)" = one ]

echo "Neither a failed write nor a dead daemon loses a message"
refused 1 'cannot write the output' sh -c 'lowlatctl recv c >/dev/full'
if on_kernel_engine; then
    stop_daemon KILL
    start_daemon
fi
diff <(lowlatctl recv c --timeout 200ms) <(printf '\nthree\nno newline\n')
refused 1 'only 0 of 1 messages' lowlatctl recv c --count 1 --timeout 1ms

head -c 350 /dev/urandom >blob
lowlatctl send c --raw <blob
lowlatctl recv c --raw --count 4 | cmp - blob
refused 1 'line 2 is longer than the 100-byte slots' lowlatctl send c < <(printf 'a\n%0101d\n' 0)
expect_stats c rx_messages=9 rx_lost=0 rx_dropped=0 backlog=1

echo "An idle poller sleeps"
poller=$(poller_of 1)
within 10 grep -q '^State:.[IS]' "/proc/$poller/status"
