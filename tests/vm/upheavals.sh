# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# Counted traffic on every wire, and the things that can happen to a host in the middle of it.
# shellcheck source=tests/vm/lib.sh
. "$ROOT/tests/vm/lib.sh"

small=(--slots 64 --slot-size 64 --cpu 1 --idle 0)
engines=()
raw_device=rxe1
declare -A echo_pids

start_echo() {
    lowlat-echo-c --sleep "$1" &
    echo_pids[$1]=$!
}

# start_traffic ENGINE...: each channel is named after its engine and its wire.
start_traffic() {
    engines=("$@")
    raw_link
    add_traffic
}

add_traffic() {
    local port=7471 fed=() wired=(--device "$raw_device" "${small[@]}")
    for ENGINE in "${engines[@]}"; do
        add "$ENGINE-hsb" --wire hsb "${wired[@]}" --peer 198.51.100.2 --qpn 2
        add "$ENGINE-ud" --wire ud "${wired[@]}"
        add "$ENGINE-loop" --wire loop "${small[@]}"
        add "$ENGINE-mirror" --wire rc "${wired[@]}" --listen 192.0.2.1:$port --reflect
        add "$ENGINE-rc" --wire rc "${wired[@]}" --dial 192.0.2.1:$((port++))
        start_echo "$ENGINE-hsb"
        start_echo "$ENGINE-ud"
        steady "$ENGINE-loop"
        steady "$ENGINE-rc"
        fed+=("$ENGINE-hsb" "$ENGINE-ud")
    done
    "$faults" steady-peer far 1 "${fed[@]}" >peer.log &
    peer=$!
    expect_flow
}

# Prints how many messages each channel has sent.
sent_by_each() {
    lowlatctl stats --json | awk '$1 == "\"name\":" { name = $2 } $1 == "\"tx_messages\":" &&
        name ~ /^"(kernel|user)-/ { print name, $2 + 0 }'
}

all_have_sent_more() { sent_by_each | paste sent - | awk '$4 <= $2 + 3 { exit 1 }'; }

expect_flow() {
    sent_by_each >sent
    within 60 all_have_sent_more ||
        fail "traffic has stopped: $(lowlatctl stats && lowlatctl channel list && tail "$DAEMON_LOG")"
}

counter() { stats_hold "$1" && value "$2" stats.json; }

# Traffic still flows, and each channel's sum holds.
end_traffic() {
    local sent failed arrived
    expect_flow
    kill "$peer"
    wait "$peer" || fail "the sum does not hold"
    figures cat peer.log
    for ENGINE in "${engines[@]}"; do
        check_steady "$ENGINE-loop"
        sent=$(value sent "$ENGINE-loop.json")
        expect_stats "$ENGINE-loop" "tx_messages=$sent" "rx_messages=$sent" rx_lost=0 rx_dropped=0

        # Only a send that was reported as failed may not have arrived.
        check_steady "$ENGINE-rc"
        sent=$(value sent "$ENGINE-rc.json")
        failed=$(counter "$ENGINE-rc" tx_failed)
        arrived=$(counter "$ENGINE-mirror" rx_messages)
        figures echo "$ENGINE-loop: $(value sent "$ENGINE-loop.json") sent and returned;" \
            "$ENGINE-rc: $sent sent, $arrived arrived, $failed unconfirmed"
        ((arrived <= sent && arrived >= sent - failed)) || fail "the sum of $ENGINE-rc does not hold"
    done
}

# After end_traffic.
remove_traffic() {
    local wire
    for ENGINE in "${engines[@]}"; do
        for wire in hsb ud; do end "${echo_pids[$ENGINE-$wire]}"; done
        for wire in hsb ud loop rc mirror; do lowlatctl channel remove "$ENGINE-$wire"; done
    done
}

replace_device() {
    local name=$raw_device
    rdma link delete "$name"
    expect_channel "$ENGINE-hsb" state=down qpn=null
    # It returns under the kernel's name, and is then renamed, as udev would do.
    rdma link add rxe1 type rxe netdev near
    [ "$name" = rxe1 ] || rdma dev set rxe1 name "$name"
}

flap_link() {
    ip link set near down
    expect_channel "$ENGINE-hsb" state=down
    ip link set near up
    know_raw_peer
}

take_cpu_offline() {
    echo 0 >/sys/devices/system/cpu/cpu1/online
    expect_flow
    echo 1 >/sys/devices/system/cpu/cpu1/online
}

# No deeper: the 9p device, which is this guest's root, does not come back from a suspend.
freeze() {
    echo freezer >/sys/power/pm_test
    echo 1 >/sys/module/suspend/parameters/pm_test_delay
    echo freeze >/sys/power/state
}

remove_busy_channel() {
    local status=0
    add doomed --wire loop "${small[@]}"
    "$faults" steady-client doomed 2>complaint &
    expect_growth doomed rx_messages
    lowlatctl channel remove doomed
    wait $! || status=$?
    [[ $status -eq 1 && $(<complaint) == *"'doomed' was removed" ]] || fail "$status: $(<complaint)"
}

unload_module() { refused 1 'in use' rmmod lowlat; }

compact_memory() { echo 1 >/proc/sys/vm/compact_memory; }

kill_client() {
    local name
    for name in "$ENGINE-hsb" "$ENGINE-ud"; do
        end "${echo_pids[$name]}"
        start_echo "$name"
    done
}

# shellcheck disable=SC2034
upheavals=(replace_device flap_link take_cpu_offline freeze remove_busy_channel unload_module
    compact_memory kill_client)
