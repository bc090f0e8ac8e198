#!/bin/bash
# SPDX-License-Identifier: MIT
# What crosses PCIe for a reply on the direct path, and on verbs.
# On both engines.
# Only on a ConnectX.
# shellcheck source=tests/vm/lib.sh
. "$ROOT/tests/vm/lib.sh"

frames=$(scaled 200)

echo "No read for a reply of up to 236 bytes, alone or in bursts of 4"
for size in 32 224 236; do
    add c --wire hsb --slot-size $size --cpu 1 --idle 0
    expect_channel c direct=auto datapath=direct blueflame=true blueflame_arrived=32
    attach c lowlat-echo-c --sleep c
    for window in 1 4; do
        lowlat-fpga c --frames "$frames" --window $window --timeout 30s --sleep >/dev/null
    done
    expect_counts c "blueflames=$((2 * frames))" doorbells=0 wqe_reads=0 payload_reads=0
    end "$client"
    lowlatctl channel remove c
done

echo "A longer one costs one read, of its payload"
add long --wire hsb --slot-size 237 --reflect --cpu 1 --idle 0
fpga long --frames "$frames"
expect_counts long "blueflames=$frames" wqe_reads=0 "payload_reads=$frames"

echo "The rest of a long burst shares a doorbell"
add burst --wire hsb --slot-size 32 --batch 64 --cpu 1 --idle 0 --peer 192.0.2.1 --qpn 2
"$faults" burst burst 40
expect_stats burst tx_messages=40
expect_counts burst sends=40 blueflames=16 doorbells=1 wqe_reads=24

echo "On verbs the kernel's replies are all fetched, and libmlx5 sends a lone one by BlueFlame"
add verbs --wire hsb --slot-size 32 --reflect --direct off --cpu 1 --idle 0
expect_channel verbs direct=off datapath=verbs blueflame=null datapath_detail=null
lowlat-fpga verbs --frames "$frames" --window 1 --timeout 30s --sleep >/dev/null
expect_counts verbs "wqe_reads=$(on_kernel_engine && echo "$frames" || echo 0)"

echo "Twenty channels on two pollers have twenty BlueFlame registers"
for number in {1..20}; do
    add "c$number" --wire hsb --slot-size 32 --slots 16 --reflect --direct on --cpu $((number % 2)) --idle 0
done
for number in {1..20..2}; do
    lowlat-fpga "c$number" --frames 10 --window 4 --timeout 30s --sleep >/dev/null &
    lowlat-fpga "c$((number + 1))" --frames 10 --window 4 --timeout 30s --sleep >/dev/null
    wait $!
done
for number in {1..20}; do
    expect_counts "c$number" 'blueflames>0'
    value blueflame_register counts.json
done >registers
[ "$(sort -u registers | wc -l)" -eq 20 ]
