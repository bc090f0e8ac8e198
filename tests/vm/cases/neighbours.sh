#!/bin/bash
# SPDX-License-Identifier: MIT
# lowlatd keeps asking for a silent peer's MAC, and never spoils an entry that someone else makes.
# Slow.
# Only on Soft-RoCE: it needs real packets.
# shellcheck source=tests/vm/lib.sh
. "$ROOT/tests/vm/lib.sh"

! on_debug_kernel || skip "this kernel has no netlink_diag, which strace needs to name requests"

raw_link
ip netns add fpga
ip link set far netns fpga
ip -n fpga link set far up
ip address add 2001:db8::1/64 dev near nodad

echo "Peers that come after the kernel has given up on them"
ip monitor neigh >neighbours &
add four --wire hsb --device rxe1 --peer 198.51.100.3 --qpn 2
add six --wire hsb --device rxe1 --peer 2001:db8::3 --qpn 2
add link-local --wire hsb --device rxe1 --peer fe80::3 --qpn 2
within 30 grep -q '^198.51.100.3 .*FAILED' neighbours
within 30 grep -q '^2001:db8::3 .*FAILED' neighbours
within 30 grep -q '^fe80::3 .*FAILED' neighbours
ip -n fpga address add 198.51.100.3/24 dev far
ip -n fpga address add 2001:db8::3/64 dev far nodad
ip -n fpga address add fe80::3/64 dev far nodad
for name in four six link-local; do
    expect_channel $name state=up peer_mac=02:00:00:00:00:02
    lowlatctl channel remove $name
done

echo "A permanent entry, made between lowlatd's look at the table and its request"
add c --wire hsb "${raw_peer[@]}"
mkfifo requests
exec 3<>requests
strace -o requests -e trace=sendmsg -e inject=sendmsg:delay_enter=500ms -p "$(<"$DAEMON_PID")" 2>attached &
tracer=$!
within 30 grep -q attached attached

# Starts no program, which could take longer than the delay.
await_request() {
    local line
    while read -r -t 100 -u 3 line; do
        [[ $line != *"$1"* ]] || return 0
    done
    fail "lowlatd sent no $1"
}

ip neighbour delete 198.51.100.2 dev near
await_request RTM_GETNEIGH
kill -STOP $tracer
know_raw_peer
kill -CONT $tracer
await_request RTM_NEWNEIGH
kill $tracer
wait $tracer || true
[[ $(ip neighbour show 198.51.100.2) == *PERMANENT* ]] || fail "$(ip neighbour show)"
