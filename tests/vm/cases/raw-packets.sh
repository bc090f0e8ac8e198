#!/bin/bash
# SPDX-License-Identifier: MIT
# A peer made of raw packets, on the far end of a veth pair.
# On both engines.
# Only on Soft-RoCE: it needs real packets.
# Slow.
# shellcheck source=tests/vm/lib.sh
. "$ROOT/tests/vm/lib.sh"

ip link add near mtu 4200 type veth peer name far mtu 4200 address 02:00:00:00:00:02
ip link set near address 02:00:00:00:00:01 up
ip link set far up
# The first address takes the GID index that a lazy guess would use.
ip address add 203.0.113.1/24 dev near
ip address add 198.51.100.1/24 dev near
rdma link add rxe1 type rxe netdev near

refused 1 'several RDMA devices.*rxe0, rxe1' lowlatctl channel add c --wire hsb
add c --wire hsb --device rxe1 --slot-size 32 --slots 16

echo "The peer comes late, and is found by ARP"
refused 1 'waiting for 198.51.100.2 to answer on near' \
    lowlatctl channel connect c --peer 198.51.100.2 --qpn 2
ip netns add fpga
ip link set far netns fpga
ip -n fpga address add 198.51.100.2/24 dev far
ip -n fpga link set far up
# Soft-RoCE ignores the MAC, and a ConnectX does not, so look at it.
expect_channel c state=up peer_mac=02:00:00:00:00:02 gid=::ffff:198.51.100.1 stride=128 base=0
qpn=$(value qpn show.json)
rkey=$(value rkey show.json)
attach c lowlat-echo-c --sleep c

packets() { ip netns exec fpga "$faults" raw-fpga far "$qpn" "$rkey" "$@"; }

echo "A gap across the wrap, then a restart"
packets fffffd:5 fffffe:6 000002:a 000003:b 000000:0 000001:1
expect_stats c rx_messages=6 rx_lost=3 rx_resyncs=1

echo "A page out of range is dropped; an oversized send costs a reset, but not the QP number"
packets 000002:fff:unanswered 000003:3 000004:0:send
expect_stats c rx_dropped=1 rx_invalid=1 qp_resets=1
packets 000004:4 000005:5
expect_stats c rx_messages=9 rx_lost=3 rx_resyncs=1
expect_channel c "qpn=$qpn" "rkey=$rkey" generation=1

echo "The path follows the neighbour table, and a gateway"
ip neighbour replace 198.51.100.2 dev near lladdr 02:00:00:00:00:03 nud permanent
expect_channel c peer_mac=02:00:00:00:00:03
ip neighbour replace 198.51.100.9 dev near lladdr 02:00:00:00:00:09 nud permanent
ip route add 192.0.2.128/25 via 198.51.100.9
lowlatctl channel connect c --peer 192.0.2.200 --qpn 2
expect_channel c peer_mac=02:00:00:00:00:09 gid=::ffff:198.51.100.1
