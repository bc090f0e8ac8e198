#!/bin/bash
# SPDX-License-Identifier: MIT
# The sensor loopback, in a guest.
set -euo pipefail
# shellcheck source=scripts/vm/guest-lib.sh
. "$(dirname "$0")/guest-lib.sh"

frames=${1:-10000}

show() {
    printf '\n$ %s\n' "$*"
    "$@"
}

echo "Linux $(uname -rm), lowlat.ko $(</sys/module/lowlat/version)"
show lowlatctl channel add syndromes --wire hsb --slot-size 32 ${2:+--engine "$2"}

printf '\n$ lowlat-echo syndromes &\n'
lowlat-echo syndromes &
within 30 is_attached syndromes

# Two emulated CPUs cannot keep an FPGA's pace, so the stand-in lets replies catch up.
show lowlat-fpga syndromes --frames "$frames" --interval 0 --window 16 --timeout 10s --sleep
show lowlatctl stats syndromes

lowlatctl stats syndromes --json | jq -e --argjson frames "$frames" '.channels[0] |
    [.rx_messages, .tx_messages, .rx_lost, .rx_dropped] == [$frames, $frames, 0, 0]' >/dev/null
printf '\nAll %s frames were answered, and none was lost.\n' "$frames"
if ! on_connectx; then
    echo "These times are emulated (QEMU and Soft-RoCE): they say nothing about a real NIC."
    exit
fi

printf '\n%s\n\n' "$(lowlatctl channel show syndromes | grep ^datapath)"
counts=$(connectx counts "$(lowlatctl channel show syndromes --json | jq .qpn)")
jq -r '"What crossed PCIe for the replies, modelled:",
    "  \(.blueflames) came by BlueFlame, and \(.doorbells) doorbells rang for the rest",
    "  the NIC read \(.wqe_reads) WQEs and \(.payload_reads) payloads"' <<<"$counts"
echo "These times are emulated (QEMU and a model of the card): they say nothing about a real NIC."
