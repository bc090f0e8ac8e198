#!/bin/bash
# SPDX-License-Identifier: MIT
# Datagrams between channels of one host.
# On both engines.
# Slow.
# shellcheck source=tests/vm/lib.sh
. "$ROOT/tests/vm/lib.sh"

ud=(--wire ud --slots 64 --idle 0)

ip address add fd00::1/64 dev "$LINK" nodad
add server "${ud[@]}"
add client "${ud[@]}" --peer 192.0.2.1 --qpn "$(qpn_of server)"
add third "${ud[@]}"
server=$(qpn_of server)

echo "The application sees each sender, over IPv4 and IPv6"
attach server sh -c 'exec lowlatctl recv server --sender --count 2 >seen'
echo one | lowlatctl send client
echo two | lowlatctl send third --peer fd00::1 --qpn "$server"
wait "$client"
diff seen <(printf '%s\n' "192.0.2.1 $(qpn_of client) one" "fd00::1 $(qpn_of third) two")

echo "A first reply waits for its route, and full payloads are whole"
attach server lowlat-echo-c --sleep server
head -c $((4096 * 20)) /dev/urandom >blob
lowlatctl send client --raw <blob
expect_stats server rx_messages=22 tx_messages=20 tx_failed=0 rx_lost=0
within 30 sh -c 'lowlatctl stats client --json | jq -e ".channels[0] | .rx_messages + .rx_dropped == 20"'
end "$client"
attach server sh -c 'exec lowlatctl recv server --raw --count 20 >copy'
lowlatctl send client --raw <blob
wait "$client"
cmp blob copy

echo "No route outlives its generation, after which lowlatd would not keep it up to date"
ip address add 198.51.100.1/24 dev "$LINK"
add roamer "${ud[@]}" --peer 192.0.2.1 --qpn 2
add listener "${ud[@]}"
roam=(lowlatctl send roamer --peer 198.51.100.1 --qpn "$(qpn_of listener)")
"${roam[@]}" <<<before
lowlatctl channel connect roamer --peer 192.0.2.1 --qpn 3
ip address delete 198.51.100.1/24 dev "$LINK"
ip address add 198.51.100.1/24 dev "$LINK"
within 30 grep -qs ffff:c633:6401 /sys/class/infiniband/"$DEVICE"/ports/1/gids/*
"${roam[@]}" <<<after
expect_stats listener rx_dropped=2 rx_lost=0 rx_resyncs=0

echo "What cannot be delivered"
add other "${ud[@]}" --qkey 5 --slot-size 16
echo unheard | lowlatctl send other --peer 192.0.2.1 --qpn "$server"
add narrow "${ud[@]}" --slot-size 16
lowlatctl send client --raw --peer 192.0.2.1 --qpn "$(qpn_of narrow)" <blob
expect_stats narrow rx_invalid=20 rx_dropped=20 qp_resets=0
expect_stats server rx_messages=42 rx_dropped=0
refused 1 'message 1 did not leave' lowlatctl send third <<<'no peer'
ip link set "$LINK" arp on
refused 1 'message 1 did not leave' lowlatctl send third --peer 192.0.2.9 --qpn 2 <<<'no route'
ip link set "$LINK" mtu 1500
expect_channel third mtu=1024
refused 1 'longer than the 1024-byte path MTU' lowlatctl send third <<<"$(printf '%02000d' 0)"
