#!/bin/bash
# SPDX-License-Identifier: MIT
# Random faults on both engines at once, for SOAK_SECONDS.
# shellcheck source=tests/vm/host-changes.sh
. "$ROOT/tests/vm/host-changes.sh"

# Not on ud, where a client can rewrite who a datagram came from, and so its own channel's loss.
unruly_clients() {
    end "${echo_pids[$ENGINE-hsb]}"
    "$faults" unruly-client $RANDOM 30000 "$ENGINE-hsb" "abused-$ENGINE"
    start_echo "$ENGINE-hsb"
    stats_hold "abused-$ENGINE"
    expect_in stats.json "rx_messages=$(value tx_messages stats.json)"
}

bad_attach() { "$faults" bad-attach $RANDOM 100 "abused-$ENGINE"; }
bad_bus() { "$faults" bad-bus $RANDOM 300; }
bad_ioctl() { "$faults" bad-ioctl $RANDOM 1000; }
bad_netlink() { "$faults" bad-netlink $RANDOM 500; }
cycles() { "$faults" cycles "$ENGINE" 40; }

choices=("${upheavals[@]}" "${host_changes[@]}" unruly_clients unruly_clients bad_attach bad_bus bad_ioctl bad_netlink cycles)
declare -A counts
RANDOM=1
start_traffic kernel user
# Saved, so that they return after a restart of lowlatd.
for ENGINE in kernel user; do add "abused-$ENGINE" --wire loop "${small[@]}" --save; done

SECONDS=0
while [ $SECONDS -lt "${SOAK_SECONDS:-1800}" ]; do
    ENGINE=${engines[RANDOM % 2]}
    fault=${choices[RANDOM % ${#choices[@]}]}
    echo "$SECONDS s: $fault, $ENGINE engine"
    $fault
    counts[$fault]=$((${counts[$fault]:-0} + 1))
    # Often the next comes while the channels are still recovering.
    ((RANDOM % 3 == 0)) || { sleep 8 && expect_followed; }
    ! dmesg | grep >/dev/null -E "$KERNEL_COMPLAINTS" || fail "the kernel warned"
done
end_traffic
figures echo "$SECONDS s: $(for fault in "${!counts[@]}"; do echo "${counts[$fault]} $fault,"; done | xargs)"
