#!/bin/bash
# SPDX-License-Identifier: MIT
# Changes of the host that no traffic would show to lowlatd: the channels are idle when they come.
# On both engines.
# Only on Soft-RoCE: it needs a second host.
# Slow.
# shellcheck source=tests/vm/lib.sh
. "$ROOT/tests/vm/lib.sh"

idle=(--slots 16 --idle 0)
bounce_address() { ip address del 192.0.2.1/24 dev "$LINK" && ip address add 192.0.2.1/24 dev "$LINK"; }

has_live_gid() {
    channel_holds "$1" state=up &&
        grep -qs ffff:c000:0201 "/sys/class/infiniband/$DEVICE/ports/1/gids/$(value gid_index show.json)"
}

echo "The address goes and returns under idle connections, after a restart if they outlive one"
add a --wire rc "${idle[@]}" --listen 192.0.2.1:7471
add b --wire rc "${idle[@]}" --dial 192.0.2.1:7471
add by-hand --wire rc "${idle[@]}" --peer 192.0.2.9 --qpn 2
add mirror --wire ud "${idle[@]}" --reflect
add caller --wire ud "${idle[@]}"
call=(lowlatctl send caller --peer 192.0.2.1 --qpn "$(qpn_of mirror)")
"${call[@]}" <<<first
expect_stats mirror tx_messages=1
! on_kernel_engine || { stop_daemon && start_daemon; }
bounce_address
for name in a b mirror caller; do within 30 has_live_gid $name || fail "$(<show.json)"; done
seq 3 | lowlatctl send b
[ "$(lowlatctl recv a --count 3 --timeout 30s | xargs)" = "1 2 3" ]
"${call[@]}" <<<second
expect_stats mirror rx_messages=2 tx_messages=2 tx_failed=0
expect_channel by-hand state=ready
grep -q 'its address or its MTU has changed; start both ends again' show.json

echo "A dialled ud link follows the MTU down and up"
add near-end --wire ud "${idle[@]}" --listen 192.0.2.1:7472
add far-end --wire ud "${idle[@]}" --dial 192.0.2.1:7472
for mtus in 1500:1024 4200:4096; do
    ip link set "$LINK" mtu "${mtus%:*}"
    for name in near-end far-end; do expect_channel $name state=up "mtu=${mtus#*:}"; done
done

echo "A NIC appears under one name, and is then given the one that a channel waits for"
mkdir /etc/lowlat
printf '[channel.late]\nwire = "hsb"\ndevice = "rocep1s0"\nengine = "%s"\nidle = "0"\n' "$ENGINE" >/etc/lowlat/lowlat.toml
kill -HUP "$(<"$DAEMON_PID")"
ip netns add far
ip link add near up type veth peer name far netns far address 02:00:00:00:00:02
ip address add 198.51.100.1/24 dev near
ip -n far address add 198.51.100.2/24 dev far
ip -n far link set far up
rdma link add rxe1 type rxe netdev near
within 30 sh -c 'lowlatctl channel show late | grep >/dev/null "shows: rxe0, rxe1"'
rdma dev set rxe1 name rocep1s0
expect_channel late state=ready device=rocep1s0

echo "The peer is swapped for one with another MAC"
echo 500 >/proc/sys/net/ipv4/neigh/near/base_reachable_time_ms
echo 1 >/proc/sys/net/ipv4/neigh/near/delay_first_probe_time
echo 200 >/proc/sys/net/ipv4/neigh/near/retrans_time_ms
lowlatctl channel connect late --peer 198.51.100.2 --qpn 2
ip -n far link set far address 02:00:00:00:00:99
expect_channel late state=up peer_mac=02:00:00:00:00:99
rdma dev set rocep1s0 name rxe1
expect_channel late state=up device=rxe1 detail=null
