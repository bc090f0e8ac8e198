#!/bin/bash
# SPDX-License-Identifier: MIT
# lowlat-fpga plays each kind of sender, and checks the length and the bytes of every reply.
# On both engines.
# Slow.
# shellcheck source=tests/vm/lib.sh
. "$ROOT/tests/vm/lib.sh"

hsb=(--wire hsb --device "$DEVICE" --slots 16 --reflect --idle 0)

echo "Short frames, as CUDA-Q sends them"
add short "${hsb[@]}" --slot-size 384
for size in 128 256 384; do fpga short --frames 5 --frame-size $size; done
expect_stats short rx_bytes=3840 rx_lost=0

echo "Slots with room to spare, and packets of an unusual size"
add wide "${hsb[@]}" --slot-size 4096 --stride 4224
expect_channel wide stride=4224 warning=null
fpga wide --frames 20
fpga wide --frames 5 --frame-size 128
fpga wide --frames 5 --packet-size 896

echo "Metadata in a packet of its own, or joined to the data"
add camera "${hsb[@]}" --slot-size 1600 --metadata --stride 2048
fpga camera --frames 5
fpga camera --frames 5 --frame-size 1000
fpga camera --frames 20 --join-metadata --skip-every 10
expect_stats camera rx_invalid=0 rx_lost=1

echo "The page alone in the immediate"
add paged "${hsb[@]}" --slot-size 384 --numbering page
fpga paged --frames 41 --frame-size 128 --skip-every 10 --skip-run 2
expect_stats paged rx_lost=8 rx_resyncs=0
add unpaged "${hsb[@]}" --slot-size 384
fpga unpaged --frames 20 --numbering page
channel_holds unpaged
grep -qF 'set numbering = \"page\"' show.json

echo "A size that the FPGA would round"
add odd "${hsb[@]}" --slot-size 96 2>warning
grep -q 'warning: .*would send 64 bytes of a 96-byte frame' warning
