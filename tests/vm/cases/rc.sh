#!/bin/bash
# SPDX-License-Identifier: MIT
# Two rc channels of one host: by hand, and by dialling.
# On both engines.
# Slow.
# shellcheck source=tests/vm/lib.sh
. "$ROOT/tests/vm/lib.sh"

detail_has() { channel_holds "$1" 2>/dev/null && grep -qE "\"detail\": \".*$2" show.json; }
expect_detail() { within 30 detail_has "$@" || fail "not /$2/ in $(grep detail show.json)"; }
small=(--wire rc --slots 8 --idle 0)

echo "The sender waits for a reader that comes late, and so do the sends of one that was killed"
add a "${small[@]}" --slot-size 100 --listen 192.0.2.1:7471 --traffic-class 0x68
add b "${small[@]}" --slot-size 100 --dial 192.0.2.1:7471
expect_channel a state=up rkey=null generation=1 mtu=4096
# The next eight then leave together, and the peer has room for only seven.
echo 1 | lowlatctl send b
attach b sh -c 'seq 2 12 >lines && exec lowlatctl send b <lines'
expect_stats a backlog=8
expect_stats b tx_messages=12
end "$client"
seq 13 100 | lowlatctl send b &
diff <(lowlatctl recv a --count 100) <(seq 100)
wait $!
expect_stats a rx_lost=0 rx_dropped=0

if on_kernel_engine; then
    echo "A new daemon finds the connection whole"
    stop_daemon KILL
    start_daemon
    sleep 1
    echo still | lowlatctl send a
    [ "$(lowlatctl recv b --count 1)" = still ]
    expect_channel b generation=1 detail=null
fi

echo "Each mismatch names its values"
add c "${small[@]}" --slot-size 200 --dial 192.0.2.1:7471 2>complaint
grep -q 'slot_size 100 and the dialling end has slot_size 200' complaint
lowlatctl channel remove c
add c "${small[@]}" --slot-size 100 --dial 192.0.2.1:7471 2>/dev/null &
adding+=($!)
expect_detail c 'has a peer already, at 192.0.2.1'
add d --wire ud --dial 192.0.2.1:7471 2>/dev/null &
adding+=($!)
expect_detail d "wire 'rc' and the dialling end has wire 'ud'"
add e "${small[@]}" --dial 192.0.2.1:7472 2>/dev/null &
adding+=($!)
expect_detail e 'cannot reach a lowlatd at 192.0.2.1:7472: Connection refused'
add f "${small[@]}" --listen 192.0.2.1:7472 --allow 198.51.100.0/24
expect_detail e '192.0.2.1 may not dial'
wait "${adding[@]}"
say() { exec 3<>/dev/tcp/192.0.2.1/7471 && echo "$1" >&3 && cat <&3; }
say '{"lowlat":2}' | grep >/dev/null 'version 2 of the greeting, and the other version 1'
[ -z "$(say "$(printf '%05000d' 0)" 2>/dev/null)" ]
for _ in {1..8}; do exec {line}<>/dev/tcp/192.0.2.1/7471 && lines+=("$line"); done
timeout 8 cat <&"${lines[0]}" # the oldest, but for the peer's, is closed before its time-out
[ "$(ss -Hltn | awk '{ print $4 }' | sort | xargs)" = "192.0.2.1:7471 192.0.2.1:7472" ]
refused 2 'finds its peer by itself' lowlatctl channel connect a --peer 192.0.2.1 --qpn 2
expect_channel b state=up generation=1
for name in c d e f; do lowlatctl channel remove $name; done

echo "Connected by hand, a message that is too long ends the connection, which stays ended"
add large "${small[@]}" --slot-size 300
add narrow "${small[@]}" --slot-size 100
join() {
    lowlatctl channel connect large --peer 192.0.2.1 --qpn "$(qpn_of narrow)"
    lowlatctl channel connect narrow --peer 192.0.2.1 --qpn "$(qpn_of large)"
}
join
refused 1 'message 1 is the first that was not confirmed' lowlatctl send large <<<"$(printf '%0200d' 0)"
expect_detail large 'refused a message, so its slots may be smaller than our 300 bytes'
expect_detail narrow '(longer than the|must fit) 100.byte'
expect_channel narrow state=failed
join
echo again | lowlatctl send large
[ "$(lowlatctl recv narrow --count 1)" = again ]
expect_channel narrow generation=2
