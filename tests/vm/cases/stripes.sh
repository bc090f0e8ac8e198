#!/bin/bash
# SPDX-License-Identifier: MIT
# A stripe over two links that run at different rates, and lowlatctl bench over several devices.
# On both engines.
# Only on Soft-RoCE: several devices need real packets.
# Slow.
# shellcheck source=tests/vm/bench.sh
. "$ROOT/tests/vm/bench.sh"

add_shaped_link 1 100mbit
add_shaped_link 2 20mbit
join() {
    add "$1" --wire rc --slots 8 --idle 0 --device "near$3" --listen "198.18.$3.1:7471"
    add "$2" --wire rc --slots 8 --idle 0 --device "far$3" --dial "198.18.$3.1:7471"
    expect_channel "$2" state=up
}
join a x 1
join b y 2

echo "A sender that comes first, and two receivers in turn"
seq 101 | lowlatctl send a,b &
refused 1 "'y' is member 1 of 2 here, and 2 of 2 at the sender" lowlatctl recv y,x
diff <(lowlatctl recv x,y --count 51 && lowlatctl recv x,y --count 50) <(seq 101)
wait $!

echo "A member's device goes in mid-stream, and the next stream is whole"
{ lowlatctl recv x,y >received 2>receiver || echo "status $?" >>receiver; } &
{ seq 100000000 | lowlatctl send a,b 2>sender || echo "status ${PIPESTATUS[1]}" >>sender; } &
expect_growth y rx_messages
rdma link delete far2
within 60 grep -qx 'status 1' receiver
rdma link add far2 type rxe netdev far2
within 60 grep -qx 'status 1' sender
wait
grep -q "channel 'y' .*; $(wc -l <received) messages were received" receiver || fail "$(<receiver)"
confirmed=$(sed -nE "s/.*channel 'b' .*the first ([0-9]+) of [0-9]+ messages were confirmed/\1/p" sender)
expect_channel b state=up generation=2
echo again | lowlatctl send a,b &
lowlatctl recv x,y --timeout 60s >>received 2>/dev/null &
within 60 grep -qx again received
end $!
lines=$(($(wc -l <received) - 1))
[ "$lines" -ge "$confirmed" ]
diff received <(seq $lines && echo again)
for name in a b x y; do lowlatctl channel remove $name; done

echo "The benchmark, on both wires, with ports in the devices' names"
brief=(--engine "$ENGINE" --duration 200ms --rounds 1 --window 4)
grows='[.points[] | select(.ceiling_bytes_per_second > 0 and .contenders[0].speedup > 0) | .nics] == [1, 2]'
bench bandwidth --device far1:1,far2/1 --peer-device near1 --peer-device near2 "${brief[@]}"
shows '.wire == "rc" and .path == "two-devices" and .device == "far1,far2" and '"$grows"
bench rate --wire ud --device far1,far2 "${brief[@]}"
shows '.wire == "ud" and .path == "one-device" and '"$grows"
bench rate --wire rc --sizes 2 --via ./elsewhere --device far1,far2 "${brief[@]}"
shows '.path == "two-hosts" and '"$grows"
refused 2 "'far1' has no port 2" lowlatctl bench rate --device far1:2,far2
refused 2 "'far1' is in the list twice" lowlatctl bench rate --device far1,far1/1
none_left
echo 0 >/proc/sys/net/ipv4/conf/all/accept_local
