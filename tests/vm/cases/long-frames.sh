#!/bin/bash
# SPDX-License-Identifier: MIT
# Frames of very many packets, with and without metadata.
# On both engines.
# Slow.
# shellcheck source=tests/vm/lib.sh
. "$ROOT/tests/vm/lib.sh"

add plain --wire hsb --slot-size 300001 --slots 4 --idle 0
attach plain sh -c 'exec lowlatctl recv plain --raw --count 3 >frames'
fpga_alone plain --frames 13 --skip-every 6 --skip-run 5 --interval 500ms
wait "$client"
expect_stats plain rx_messages=3 rx_lost=10 rx_resyncs=0 rx_bytes=900003

echo "With metadata, a lost middle packet shows"
add camera --wire hsb --slot-size 10000 --slots 16 --metadata --idle 0
expect_channel camera stride=10240
attach camera sh -c 'exec lowlatctl recv camera --raw --count 6 >frames 2>notes'
fpga_alone camera --frames 6 --hole-every 3 --interval 1ms
if wait "$client"; then fail "recv did not mind damaged frames"; fi
[ "$(grep -oE 'message [0-9]+ is damaged' notes | xargs)" = "message 3 is damaged message 6 is damaged" ]

echo "The largest frame"
add largest --wire hsb --slot-size "$(scaled $((64 << 20)))" --slots 2 --metadata --idle 0
attach largest sh -c 'exec lowlatctl recv largest --raw --count 1 >/dev/null'
fpga_alone largest --frames 1 --packet-size 4096
wait "$client"
