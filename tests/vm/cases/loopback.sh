#!/bin/bash
# SPDX-License-Identifier: MIT
# The main job, then its other shapes.
# On both engines.
# shellcheck source=tests/vm/lib.sh
. "$ROOT/tests/vm/lib.sh"

"$ROOT/scripts/vm/guest-demo.sh" "$(scaled 10000)" "$ENGINE" >demo.out
grep -q 'Turnaround histogram' demo.out
grep -q 'times are emulated' demo.out
lowlatctl channel remove syndromes

frames=$(scaled 400)

echo "Frames of three packets, and a C client that sleeps behind a poller that sleeps"
add large --wire hsb --slots 50 --idle 0
attach large lowlat-echo-c --sleep large
fpga large --frames "$frames"
expect_stats large "rx_messages=$frames" "tx_bytes=$((frames * 4096))" rx_lost=0 "count=$frames"

echo "Reflect"
add mirror --wire hsb --slot-size 56 --reflect --batch 1 --idle 1ms
fpga mirror --frames "$frames"
expect_stats mirror "rx_messages=$frames" "tx_messages=$frames" rx_dropped=0
refused 1 'reflects every message' lowlat-echo mirror

echo "Without inline sends"
echo 0 >/sys/module/lowlat/parameters/inline_sends
add plain --wire hsb --slot-size 32 --direct off
attach plain lowlat-echo-c plain
fpga plain --frames "$frames"

lowlatctl stats --prometheus >metrics
grep -qx "lowlat_turnaround_seconds_count{channel=\"mirror\"} $frames" metrics
counter='rcvd_pkts"\} [1-9]'
! on_connectx || counter='out_of_buffer"\} 0'
grep -qE "^lowlat_port_events_total\{device=\"$DEVICE\",counter=\"$counter" metrics
lowlatctl stats --json | jq -e '[.channels[].name] == ["large", "mirror", "plain"]'
lowlatctl stats plain --watch --count 2 --json | jq -se 'map(.channels[0].rx_per_second) == [null, 0]'
