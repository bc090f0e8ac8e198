#!/bin/bash
# SPDX-License-Identifier: MIT
# Each of the things that can happen to a host, once, in mid-traffic.
# On both engines.
# Only on Soft-RoCE: it needs real packets.
# Slow.
# shellcheck source=tests/vm/upheavals.sh
. "$ROOT/tests/vm/upheavals.sh"

start_traffic "$ENGINE"
for upheaval in "${upheavals[@]}"; do
    echo "$upheaval"
    $upheaval
    expect_flow
done
end_traffic
