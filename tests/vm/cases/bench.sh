#!/bin/bash
# SPDX-License-Identifier: MIT
# lowlatctl bench over Soft-RoCE: every contender, a second device, --via, and cleaning up.
# Only on Soft-RoCE: a second device needs real packets.
# Slow.
# shellcheck source=tests/vm/bench.sh
. "$ROOT/tests/vm/bench.sh"

# A short probe comes first, with no idle channel, and for a moment after it there is none at all.
in_its_round() { [[ $(lowlatctl channel list) =~ bench-idle.*bench-measured\ +up ]]; }

echo "With no flags"
bench latency --count 50 --budget 30s
shows '.emulated and .path == "one-device" and .peer_sleeps and (.points[0].contenders[0] |
    .name == "kernel" and .answered == 50 and .misses == 0 and .application_ns > 0 and
    .poll_interval_ns > 0 and .sent_late_ns + .poller_ns + .application_ns + .rest_ns == .mean_ns)'

echo "Every contender, with the smallest frame and one of two packets"
bench latency --compare --rounds 1 --count 10
shows '.points[0].contenders | any(.name == "application" and .answered == 10 and .lost == 0)'
bench latency --compare --reflect --rounds 1 --count 10 --sizes 2,5000
shows 'all(.points[]; [.contenders[] | [.name, .answered]] ==
    [["kernel", 10], ["user", 10], ["plain", 10], ["control", 10]] and (.comparisons | length) == 4)'
bench rate --wire loop --compare --rounds 1 --duration 20ms --idle-channels 2
shows '[.points[0].contenders[] | select(.messages_per_second > 0) | .name] == ["kernel", "user", "control"]'
none_left

echo "From a second device, and through a command that stands in for another host"
ip link add switch type bridge
ip link set switch arp off up
for end in near=198.51.100.1 far=198.51.100.2; do
    link=${end%=*}
    ip link add "$link" mtu 4200 type veth peer name "to_$link" mtu 4200
    ip link set "to_$link" master switch up
    ip address add "${end#*=}/24" dev "$link"
    ip link set "$link" up
    rdma link add "rxe_$link" type rxe netdev "$link"
done
refused 1 'does not answer ARP.*sysctl net.ipv4.conf.all.accept_local=1' \
    lowlatctl bench rate --device rxe_far --peer-device rxe_near --engine plain
echo 1 >/proc/sys/net/ipv4/conf/all/accept_local
ip neighbour flush dev near
bench bandwidth --device rxe_far --peer-device rxe_near --engine user --duration 50ms
shows '.path == "two-devices" and .points[0].contenders[0].bytes_per_second > 0'
bench latency --via ./elsewhere --device rxe_far --count 20
shows '.path == "two-hosts" and .via == "./elsewhere" and .points[0].contenders[0].answered == 20'
# Only the switch may drop: Soft-RoCE on 6.1 locks up on a packet that its own link refuses.
ip link set to_far mtu 1500
refused 1 'with 4096-byte messages: .*MTU is 4200' \
    lowlatctl bench bandwidth --device rxe_far --peer-device rxe_near --timeout 20ms --engine kernel
echo 0 >/proc/sys/net/ipv4/conf/all/accept_local
rdma link delete rxe_near
rdma link delete rxe_far
ip link delete near
ip link delete far
ip link delete switch

# In a process group of its own, as a shell on a terminal would run it.
start_long_run() {
    set -m
    lowlatctl bench latency --reflect --idle-channels 1 --duration 500s --timeout 30s >/dev/null 2>&1 &
    set +m
    within 60 in_its_round
}

echo "Ctrl-C, and the death of the measuring side, leave no channel"
start_long_run
refused 1 'another benchmark is running' lowlatctl bench rate --wire loop --engine kernel
kill -INT -- -$!
if wait $!; then fail "an interrupted run passed"; fi
none_left
start_long_run
end $!
within 30 none_left

echo "The next run removes what a killed one left, and nothing else"
start_long_run
kill -STOP -- -$!
kill -KILL -- -$!
wait $! 2>/dev/null || true
if none_left; then fail "nothing was left to remove"; fi
lowlatctl channel add bench --wire loop --idle 0
bench latency --wire loop --count 10
none_left
lowlatctl channel remove bench
