#!/usr/bin/env bash
# SPDX-License-Identifier: MIT
# scale.sh BIN_DIR: what doctor spends on the listing of a server with eight GPUs, and on one ten
# times as large. Valgrind counts, so the figures do not depend on the host's load.
# shellcheck source=tests/tools/host/lib.sh
. "$(dirname "$0")/lib.sh"

command -v valgrind >/dev/null || fail "this needs valgrind"

printf -v registers '\t\tDevCtl%d:\tCorrErr+ NonFatalErr+ FatalErr+ UnsupReq- RlxdOrd+ ExtTag+ NoSnoop-\n' {1..18}

# record ADDRESS DESCRIPTION KIND LANES [BUS_BELOW]
record() {
    printf '%s %s\n\tStatus: Cap+ 66MHz- INTx-\n\tNUMA node: 0\n' "$1" "$2"
    [ -z "${5:-}" ] || printf '\tBus: primary=00, secondary=%s, subordinate=%s\n' "$5" "$5"
    printf '\tCapabilities: [68] Express (v2) %s, MSI 00\n%s' "$3" "$registers"
    printf '\t\tLnkCap:\tPort #0, Speed 32GT/s, Width x16\n\t\tLnkSta:\tSpeed 32GT/s, Width x%d\n' "$4"
    printf '\t\tACSCtl:\tSrcValid+ ReqRedir+ CmpltRedir+\n\tKernel driver in use: some\n\n'
}

# Every switch has ACS on and every NIC a narrow link, so that the findings grow too.
server() {
    local domain=$1 switch bus bridge='PCI bridge: Broadcom / LSI PEX890xx'
    record "$domain:00:00.0" 'Host bridge: Intel Corporation Device 09a2' 'Root Complex' 16
    for switch in {1..8}; do
        record "$domain:00:0$switch.0" "$bridge" 'Root Port' 16 "${switch}0"
        record "$domain:${switch}0:00.0" "$bridge" 'Upstream Port' 16 "${switch}1"
        record "$domain:${switch}1:00.0" "$bridge" 'Downstream Port' 16 "${switch}2"
        record "$domain:${switch}1:01.0" "$bridge" 'Downstream Port' 16 "${switch}3"
        record "$domain:${switch}2:00.0" '3D controller: NVIDIA Corporation Device 2330' Endpoint 16
        record "$domain:${switch}3:00.0" 'Ethernet controller: Mellanox Technologies MT2910' Endpoint 8
    done
    for bus in f{0..6}:0{0..7}.{0..7}; do
        record "$domain:$bus" 'System peripheral: Intel Corporation Device 324d' 'Root Complex' 16
    done
}

# measure SERVERS: sets instructions and heap.
measure() {
    local domain
    for domain in $(seq -f %04g "$1"); do server "$domain"; done >listing
    gives 1 doctor --json listing
    holds "(.gpus | length) == 8 * $1 and (.findings | length) > 8 * $1"

    program=valgrind gives 1 --tool=callgrind --callgrind-out-file=calls lowlatctl doctor listing
    program=valgrind gives 1 --tool=massif --peak-inaccuracy=0 --massif-out-file=heap lowlatctl doctor listing
    instructions=$(sed -n 's/^totals: //p' calls)
    heap=$(sed -n 's/^mem_heap_B=//p' heap | sort -n | tail -n 1)
    echo "$(wc -c <listing) bytes: $instructions instructions, $heap bytes of heap at the peak"
}

measure 1
usual=("$instructions" "$heap")
measure 10
awk "BEGIN { printf \"ten times the listing: %.2f times the instructions, %.2f times the heap\n\",
    $instructions / ${usual[0]}, $heap / ${usual[1]} }"
