#!/bin/bash
# SPDX-License-Identifier: MIT
# Several workers on a channel, and the error-correction example with one for each of eight qubits.
# On both engines.
# Slow.
# shellcheck source=tests/vm/lib.sh
. "$ROOT/tests/vm/lib.sh"

"$ROOT/tests/user/workers.sh" --engine "$ENGINE" --device "$DEVICE:1" --cpu 1

shots=$(scaled 60)
add q --wire hsb --slot-size 8 --cpu 1 --workers 8 --steer 4:1
attach q taskset -c 0 lowlat-qec --sleep q
all_are_attached() { [[ $(lowlatctl channel list) == *"8 of 8 workers"* ]]; }
within 60 all_are_attached
if on_kernel_engine; then
    echo "The workers outlive lowlatd"
    stop_daemon
    start_daemon
    all_are_attached
fi
lowlat-qec-peer q --qubits 8 --shots "$shots" --budget 30s --timeout 30s --max-error-rate 0.1 --sleep --json >peer.json ||
    fail "$(<peer.json)"
expect_in peer.json asked=$((8 * shots)) unanswered=0 incomplete=0 mismatches=0
lowlatctl stats q --json |
    jq -e ".channels[0].workers | length == 8 and all(.rx_messages == 3 * $shots and .tx_messages == $shots)" >/dev/null

echo "Removing the channel wakes every worker"
lowlatctl channel remove q
if wait "$client"; then fail "the decoder did not notice"; fi

echo "Memory that one worker damaged is replaced only once all have closed it"
add w --wire hsb --slot-size 8 --cpu 1 --workers 2
attach w lowlat-echo --sleep w
punch 4096
refused 1 "channel 'w' is busy: a client has damaged its memory.*every client has closed it" lowlat-echo w
end "$client"
attach w lowlat-echo --sleep w
fpga w --frames 3
end "$client"
