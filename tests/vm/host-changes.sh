# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# Changes to the host's set-up under the traffic of upheavals.sh, and a check that lowlatd has
# followed them.
# shellcheck source=tests/vm/upheavals.sh
. "$ROOT/tests/vm/upheavals.sh"

rename_device() {
    local other=rocep1s0
    [ "$raw_device" = rxe1 ] || other=rxe1
    rdma dev set "$raw_device" name $other
    raw_device=$other
}

bounce_address() {
    ip address del 198.51.100.1/24 dev near
    ((RANDOM % 2)) || sleep 1
    ip address add 198.51.100.1/24 dev near
    know_raw_peer
}

toggle_second_address() { ip address del 203.0.113.1/24 dev near 2>/dev/null || ip address add 203.0.113.1/24 dev near; }

change_mtu() { ip link set near mtu $(($(</sys/class/net/near/mtu) == 4200 ? 1500 : 4200)); }

change_neighbour() { ip neighbour replace 198.51.100.2 dev near lladdr "02:00:00:00:01:$((10 + RANDOM % 90))" nud permanent; }

# User channels end with lowlatd, so their traffic is counted up, and begun again.
restart_daemon() {
    local had_user=
    [[ ${engines[*]} != *user* ]] || { had_user=yes && end_traffic && remove_traffic; }
    stop_daemon
    # Something changes while nobody watches.
    ((RANDOM % 2)) || bounce_address
    start_daemon
    [ -z "$had_user" ] || add_traffic
}

# shellcheck disable=SC2034
host_changes=(rename_device replace_device bounce_address toggle_second_address change_mtu
    change_neighbour take_cpu_offline restart_daemon)

# Prints each way in which `channel show` differs from what the kernel says.
list_differences() {
    local port=/sys/class/infiniband/$raw_device/ports/1 gids index
    gids=$(for index in {0..15}; do cat "$port/gids/$index" 2>/dev/null || echo none; done)
    lowlatctl channel list --json | jq -r --arg device "$raw_device" --arg gids "$gids" \
        --argjson pairs "$(rdma -j resource show qp link "$raw_device")" \
        --argjson link_mtu "$(</sys/class/net/near/mtu)" --arg own_mac "$(</sys/class/net/near/address)" \
        --arg peer_mac "$(ip neighbour show 198.51.100.2 dev near | awk '{ print $3 }')" '
        def hex: "0123456789abcdef" as $digits | $digits[./16 | floor:][:1] + $digits[. % 16:][:1];
        def as_sysfs: ltrimstr("::ffff:") | split(".") | map(tonumber | hex) |
            "0000:0000:0000:0000:0000:ffff:\(.[0])\(.[1]):\(.[2])\(.[3])";
        .channels[] | select(.name | test("^(kernel|user)-")) | . as $c |
        ($pairs | map(select(.lqpn == $c.qpn))[0]) as $pair |
        if .state != "up" or .detail then "is \(.state): \(.detail)"
        elif .wire == "loop" then empty
        elif .device != $device then "is on \(.device)"
        elif $pair.state != "RTS" then "has a queue pair in \($pair.state)"
        elif .wire != "ud" and $pair.rqpn != .peer_qpn then "sends to QP \($pair.rqpn)"
        elif (.gid | startswith("::ffff:")) and ($gids | split("\n"))[.gid_index] != (.gid | as_sysfs)
            then "has an old GID \(.gid_index)"
        elif .wire != "hsb" and .mtu + 96 > $link_mtu then "has a path MTU of \(.mtu)"
        elif .wire == "ud" and .mtu * 2 + 96 <= $link_mtu and .mtu < 4096 then "has kept a path MTU of \(.mtu)"
        elif .peer and .peer_mac != (if .wire == "hsb" then $peer_mac else $own_mac end)
            then "sends to \(.peer_mac)"
        else empty end | "\($c.name) \(.)"'
}

has_followed() { list_differences >differences && [ ! -s differences ]; }

expect_followed() {
    within 60 has_followed || fail "$(cat differences && tail "$DAEMON_LOG")"
    expect_flow
}
