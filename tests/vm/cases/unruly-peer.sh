#!/bin/bash
# SPDX-License-Identifier: MIT
# Wrong keys and addresses, oversized sends and floods, on every wire.
# On both engines.
# Only on Soft-RoCE: it needs real packets.
# shellcheck source=tests/vm/lib.sh
. "$ROOT/tests/vm/lib.sh"

raw_link
# The RX slots of the first end within a page, where a careless region would end with it.
add frames --wire hsb "${raw_peer[@]}" --slots 20 --slot-size 32 --cpu 1
add messages --wire rc "${raw_peer[@]}" --slots 16 --slot-size 64 --cpu 1
add datagrams --wire ud "${raw_peer[@]}" --slots 16 --slot-size 64 --cpu 1
add bystander --wire hsb "${raw_peer[@]}" --slot-size 32 --cpu 1
mapfile -t keys < <(rdma resource show mr dev rxe1 | grep -oP 'lkey \K0x\w+')
[ ${#keys[@]} -eq 6 ]
neighbour
for name in frames messages datagrams; do
    figures "$faults" unruly-peer far "$(scaled 10000)" $name bystander "${keys[@]}" 0
done
check_neighbour
