# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# Two guests joined by a QEMU socket on loopback, each with its own module and daemon. Guest 1 has
# the kernel engine.
# shellcheck disable=SC2016 # the guests expand their scripts

declare -A guest_job guest_pid

start_guest() {
    guest_job[$1]=$(mktemp -d)
    boot_job=${guest_job[$1]} boot_link=$3 boot_mac=52:54:00:00:00:0$1 \
        boot 6.1 "$ROOT/scripts/vm/with-lowlat.sh" "$ROOT/tests/pair/agent.sh" "$2" "$1" &
    guest_pid[$1]=$!
    on "$1" true
}

next_step() { echo $(($(find "${guest_job[$1]}" -maxdepth 1 -name "[0-9]*.sh" | wc -l) + 1)); }

# on GUEST SCRIPT: gives its output and status.
on() {
    local job=${guest_job[$1]} deadline=$((SECONDS + 900)) step
    step=$(next_step "$1")
    echo "$2" >"$job/draft"
    mv "$job/draft" "$job/$step.sh"
    until [ -s "$job/$step.status" ]; do
        kill -0 "${guest_pid[$1]}" && [ $SECONDS -lt $deadline ] || return 1
        sleep 0.1
    done
    cat "$job/$step.out"
    return "$(<"$job/$step.status")"
}

# The guest then checks itself for warnings and leaks.
stop_guest() {
    touch "${guest_job[$1]}/$(next_step "$1").sh"
    wait "${guest_pid[$1]}"
    unset "guest_pid[$1]"
}

power_off() {
    pkill --pidfile "${guest_job[$1]}/qemu.pid" || true
    wait "${guest_pid[$1]}" || true
}

# move FROM TO MEGABYTES [READER]: over $over, or channel c. READER is a filter that slows the receiver.
move() {
    local blocks=$((($3 * 1000000 + 4095) / 4096)) started=$SECONDS over=${over:-c}
    on "$2" "rm -f sum; (lowlatctl recv $over --raw --count $blocks | ${4:-cat} | md5sum >new; mv new sum) &"
    on "$1" "head -c ${3}MB /dev/urandom >blob; lowlatctl send $over --raw <blob; md5sum <blob" >"$work/sent"
    on "$2" 'within 60 test -e sum; cat sum' | cmp - "$work/sent"
    echo "$3 MB from guest $1 to guest $2 over $over in $((SECONDS - started)) s, emulated"
}

set_loss() { for guest in 1 2; do on $guest "tc qdisc replace dev eth0 root netem loss $1 limit 10000"; done; }

check_reliable() {
    on 1 'add c --wire rc --slots 64 --idle 0 --listen 192.0.2.1:7471'
    on 2 'add c --wire rc --slots 64 --idle 0 --dial 192.0.2.1:7471; expect_channel c state=up'
    move 1 2 "$1"
    move 2 1 "$1" '{ sleep 5; dd bs=1M count=1 iflag=fullblock status=none; sleep 5; cat; }'
    set_loss 1%
    move 1 2 "$1"
    on 1 'tc -s qdisc show dev eth0 | grep -E "dropped [1-9]"'
    set_loss 0%
}

# Its members are on two devices. The second has an interface of its own on the same link, and
# each interface must answer ARP only for its own address.
check_stripe() {
    local guest role=([1]=listen [2]=dial)
    for guest in 1 2; do
        on $guest "echo 1 >/proc/sys/net/ipv4/conf/all/arp_ignore
            ip link add link eth0 name second up type macvlan
            ip address add 203.0.113.$guest/24 dev second
            rdma link add rxe1 type rxe netdev second
            add s0 --wire rc --slots 64 --idle 0 --device rxe0 --${role[guest]} 192.0.2.1:7474
            add s1 --wire rc --slots 64 --idle 0 --device rxe1 --${role[guest]} 203.0.113.1:7474
            tc qdisc replace dev eth0 root netem loss 1% limit 10000"
    done
    on 2 'expect_channel s0 state=up; expect_channel s1 state=up'
    over=s0,s1 move 1 2 "$1"
    on 1 "tc -s qdisc show dev eth0 | grep -E 'dropped [1-9]'; expect_stats s1 'tx_bytes>$(($1 * 490000))'"
    for guest in 1 2; do
        on $guest 'lowlatctl channel remove s0; lowlatctl channel remove s1
            rdma link delete rxe1; ip link delete second; tc qdisc delete dev eth0 root'
    done
}

check_datagrams() {
    on 1 'add u --wire ud --idle 0 --listen "[fd00::1]:7472" --multicast 239.1.1.1,ff0e::1'
    on 2 'add u --wire ud --idle 0 --dial "[fd00::1]:7472"; expect_channel u state=up peer=fd00::1'
    on 1 'attach u sh -c "exec lowlatctl recv u --count 500 >/dev/null 2>&1"'
    on 2 'echo first | lowlatctl send u'
    set_loss 10%
    on 2 'seq 1000 | lowlatctl send u'
    set_loss 0%
    on 1 'expect_channel u attached=null'
    on 2 'seq 30 | lowlatctl send u'
    on 1 'sum_holds() {
            stats_hold u "rx_lost>20" "rx_dropped>20" &&
                jq -e ".channels[0] | .rx_messages + .rx_lost + .rx_dropped == 1031" stats.json
        }
        within 30 sum_holds >/dev/null || fail "$(<stats.json)"
        attach u sh -c "exec lowlatctl recv u --count 2 >groups"'
    on 2 'echo four | lowlatctl send u --peer 239.1.1.1; echo six | lowlatctl send u --peer ff0e::1'
    on 1 'within 30 grep -qx six groups; grep -qx four groups'
}

check_vlan() {
    for guest in 1 2; do
        on $guest "ip link add link eth0 name eth0.7 up type vlan id 7
            ip address add 198.51.100.$guest/24 dev eth0.7"
    done
    on 1 'tc qdisc add dev eth0.7 root handle 1: prio
        tc filter add dev eth0.7 parent 1: u32 match ip dport 4791 0xffff match ip tos 0x68 0xfc flowid 1:3
        add v --wire rc --idle 0 --listen 198.51.100.1:7473 --traffic-class 0x68'
    on 2 'add v --wire rc --idle 0 --dial 198.51.100.1:7473; expect_channel v state=up peer=198.51.100.1'
    on 1 'echo tagged | lowlatctl send v; tc -s class show dev eth0.7 classid 1:3 | grep -E "Sent [1-9]"'
    on 2 '[ "$(lowlatctl recv v --count 1)" = tagged ]'
}

# Guest 1's application sends numbers without pause, and writes down what it learns. Each number
# that it was not warned of must arrive, and none twice.
check_recovery() {
    local receive='(lowlatctl recv c >/run/job/received 2>/dev/null &)'
    local flowing='expect_channel c state=up; expect_growth c tx_messages'
    on 2 "$receive"
    on 1 "attach c sh -c 'exec $BUILD/tests/numbered-sender c >learnt'; echo \$client >sender; $flowing
        rdma link delete rxe0
        expect_channel c state=down
        rdma link add rxe0 type rxe netdev eth0
        $flowing"
    on 2 'expect_channel c state=up "generation>1"; kill -STOP "$(value pid show.json)"
        expect_stats c backlog=64'
    cp "${guest_job[2]}/received" "$work/received"
    echo "Cutting the power of guest 2"
    power_off 2

    start_guest 2 "$1" "connect=$link"
    on 2 "add c --wire rc --slots 64 --idle 0 --dial 192.0.2.1:7471; $receive"
    on 1 "$flowing"'; kill "$(<sender)"; within 60 grep -q ^sent learnt; cat learnt' >"$work/learnt"
    on 2 "within 60 grep -qx $(sed -n 's/^sent //p' "$work/learnt") /run/job/received"
    [ "$(grep -c '^generation' "$work/learnt")" -ge 3 ]
    grep -c '^unconfirmed' "$work/learnt"

    # Only the 64 that guest 2 had confirmed, and that died unread with it, may be missing.
    cat "${guest_job[2]}/received" >>"$work/received"
    sort -cnu "$work/received"
    [ "$(seq "$(sed -n 's/^sent //p' "$work/learnt")" | grep -vxFf "$work/received" |
        grep -cvxFf <(sed -n 's/^unconfirmed //p' "$work/learnt"))" -le 64 ]
}

# run_pair ENGINE CHECK...: guest 2's engine, and the checks with their arguments.
run_pair() {
    local link=127.0.0.1:$((20000 + RANDOM % 10000))
    work=$(mktemp -d)
    trap 'for guest in "${!guest_pid[@]}"; do power_off "$guest"; done; rm -r "$work"' EXIT
    start_guest 1 kernel "listen=$link"
    start_guest 2 "$1" "connect=$link"
    for check in "${@:2}"; do
        echo "Checking $check"
        # shellcheck disable=SC2086 # a name and its argument
        check_$check
    done
    stop_guest 2
    stop_guest 1
}

# A number is how many megabytes each transfer moves.
row_pair() { run_pair user "reliable 4" datagrams vlan "recovery user"; }
run_pair_in_full() { run_pair "$1" "stripe 100" "reliable 100" datagrams vlan "recovery $1"; }
row_pair-kernel() { run_pair_in_full kernel; }
row_pair-user() { run_pair_in_full user; }
