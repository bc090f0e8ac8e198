# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# For the cases with a Sensor Bridge, which tests/faults/board.cpp plays at $BOARD behind rxe1.

BOARD=198.51.100.2

start_board() {
    ip netns add board
    ip link add near mtu 4200 address 02:00:00:00:00:07 up type veth \
        peer name far netns board mtu 4200 address 02:00:00:00:00:02
    ip address add 198.51.100.1/24 dev near
    ip -n board address add $BOARD/24 dev far
    ip -n board link set far up
    rdma link add rxe1 type rxe netdev near
    mkfifo orders
    exec 8<>orders
    # shellcheck disable=SC2154 # lib.sh sets it
    ip netns exec board "$faults" board far <&8 &
    board_pid=$!
    orders=0
    within 30 test -e board.json
}

# shellcheck disable=SC2120 # with no claims, it only fills seen.json
board_holds() {
    ! gone "$board_pid" || fail "the board has complained"
    # The board replaces the file at any moment, and the claims are about one moment.
    echo "$(<board.json)" >seen.json
    holds seen.json "$@"
}

expect_board() { within 30 board_holds "$@" || expect_in seen.json "$@"; }

order() {
    echo "$1" >&8
    expect_board "orders=$((++orders))"
}

# expect_answers SENSOR...: more of each one's frames come back, and no reply was ever wrong.
expect_answers() {
    local sensor
    for sensor; do
        board_holds
        expect_board "answered$sensor>$(($(value "answered$sensor" seen.json) + 3))" "wrong$sensor=0"
    done
}

# add_stream CHANNEL SENSOR OPTION...
add_stream() { add "$1" --wire hsb --device rxe1 --board $BOARD --sensor "$2" --reflect --idle 0 "${@:3}"; }

detail_has() { channel_holds "$1" && grep -q "\"detail\": .*$2" show.json; }
expect_detail() { within 30 detail_has "$@" || fail "no /$2/ in $(head show.json)"; }
