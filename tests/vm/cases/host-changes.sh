#!/bin/bash
# SPDX-License-Identifier: MIT
# The host changes at random under channels of every wire. SEED chooses another order.
# On both engines.
# Only on Soft-RoCE: it needs real packets.
# Slow.
# shellcheck source=tests/vm/host-changes.sh
. "$ROOT/tests/vm/host-changes.sh"

RANDOM=${SEED:-1}
start_traffic "$ENGINE"
expect_followed

# Each comes twice.
left=("${host_changes[@]}" "${host_changes[@]}")
while [ ${#left[@]} -gt 0 ]; do
    at=$((RANDOM % ${#left[@]}))
    echo "${left[at]}"
    ${left[at]}
    expect_followed
    left=("${left[@]:0:at}" "${left[@]:at+1}")
done
end_traffic
