#!/bin/bash
# SPDX-License-Identifier: MIT
# Lost, dropped, overrun and resynchronised frames.
# On both engines.
# shellcheck source=tests/vm/lib.sh
. "$ROOT/tests/vm/lib.sh"

echo "Skips across the wrap of both the immediate's PSN and the wire's"
for size in 32 4096; do
    add "c$size" --wire hsb --slot-size $size --slots 64 --reflect
    fpga "c$size" --frames 101 --first-psn $((0xffffff - 18)) --skip-every 10 --skip-run 3
    expect_in fpga.json sent=71 skipped=30
    expect_stats "c$size" rx_messages=71 rx_lost=30 rx_dropped=0 rx_resyncs=0
done

echo "A restart, from a PSN where it looks like a step forward"
add restart --wire hsb --slot-size 32 --slots 16 --reflect
fpga restart --frames 64 --first-psn $((0xc0000)) --restart-at 32
expect_stats restart rx_messages=64 rx_lost=0 rx_resyncs=1

echo "A slow application"
add slow --wire hsb --slot-size 64 --slots 16
attach slow sh -c 'exec lowlatctl recv slow --raw --count 16 >frames 2>notes'
kill -STOP "$client"
fpga_alone slow --frames 20 --interval 1ms
expect_stats slow rx_messages=16 rx_dropped=4 rx_overrun=6 backlog=16 rx_lost=0
kill -CONT "$client"
if wait "$client"; then fail "recv did not mind overrun frames"; fi
diff notes <(printf 'lowlatctl: message %d was overrun\n' 1 2 3 4 5 6)
[ "$(wc -c <frames)" -eq $((16 * 64)) ]
