#!/bin/bash
# SPDX-License-Identifier: MIT
# What a channel says when frames do not come, and how lowlat-fpga borrows one that has a peer.
# On both engines.
# Only on Soft-RoCE: it needs real packets.
# Slow.
# shellcheck source=tests/vm/lib.sh
. "$ROOT/tests/vm/lib.sh"

raw_link
hsb=(--wire hsb --slot-size 32 --slots 16 --reflect --idle 0)

says() { lowlatctl "${@:2}" | grep >/dev/null -e "$1"; }
packets() { "$faults" raw-fpga far "$(qpn_of c)" "$@"; }
key() { channel_holds c && value rkey show.json; }

echo "wait outlasts a channel that is yet to be made"
refused 1 "timed out: no channel 'c'" lowlatctl channel wait c --timeout 10ms
lowlatctl channel wait c &
waiter=$!
add c "${hsb[@]}" "${raw_peer[@]}"
wait $waiter
expect_channel c detail=null

echo "Packets with a stale key"
packets $(($(key) ^ 0x100)) 0:0:unanswered 1:1:unanswered 2:2:unanswered
within 30 says '3 RoCE packets reached rxe1 and no channel got a frame' channel show c
packets "$(key)" 3:3
expect_channel c detail=null

echo "A peer on another device's subnet"
add astray "${hsb[@]}" --device rxe0 --peer 198.51.100.2 --qpn 2
expect_channel astray state=up
says 'is on the subnet of rxe1 (near), not of rxe0' channel show astray

echo "Needs reprogramming, until a good frame comes"
rdma link delete rxe1
rdma link add rxe1 type rxe netdev near
expect_channel c state=up generation=2 needs_reprogramming=true
says '^c: the peer needs reprogramming' channel list
says '^c: the peer needs reprogramming' stats
says '^lowlat_channel_needs_reprogramming{channel="c"} 1' stats --prometheus
# A script may wait for the channel, and only then program the peer.
lowlatctl channel wait c --timeout 0

echo "lowlat-fpga borrows the channel, and its frames say nothing of the real peer"
fpga c --frames 5 2>warning
grep -q "warning: channel 'c' is taken from its peer 198.51.100.2 QP 2" warning
expect_channel c peer=198.51.100.2 peer_qpn=2 lent=false needs_reprogramming=true
packets "$(key)" 0:fff:unanswered
expect_stats c rx_invalid=1 needs_reprogramming=true
packets "$(key)" 1:1
expect_channel c needs_reprogramming=false detail=null
says '^lowlat_channel_needs_reprogramming{channel="c"} 0' stats --prometheus

echo "It gives the channel back when it is stopped, and the channel says so if it could not"
traffic c
expect_growth c rx_messages
stop_traffic
expect_channel c peer_qpn=2 detail=null
traffic c
expect_channel c lent=true
end "$traffic_pid"
says 'lent to a stand-in, so replies do not reach 198.51.100.2 QP 2' channel show c
lowlatctl channel reclaim c
packets "$(key)" 2:2

echo "It leaves live traffic alone"
# steady-peer sends slowly until the channel's counters equal its own, so they must start at zero.
lowlatctl channel remove c
add c "${hsb[@]}" "${raw_peer[@]}"
expect_channel c state=up
"$faults" steady-peer far 1 c >/dev/null &
expect_growth c rx_messages
if lowlat-fpga c 2>complaint; then fail "it took a busy channel"; fi
grep -q "has live traffic from 198.51.100.2 QP 2" complaint
expect_channel c lent=false
