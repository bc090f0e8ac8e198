#!/bin/bash
# SPDX-License-Identifier: MIT
# kill -9 of the application, then of lowlatd, in mid-traffic.
# On both engines.
# shellcheck source=tests/vm/lib.sh
. "$ROOT/tests/vm/lib.sh"

add c --wire hsb --slot-size 32 --slots 4096 --user nobody
attach c lowlat-echo c
traffic c
expect_growth c tx_messages
expect_channel c state=up
identity=("qpn=$(value qpn show.json)" "rkey=$(value rkey show.json)" generation=1 user=nobody)

if on_kernel_engine; then
    echo "An attached application outlives the daemon"
    stop_daemon KILL
    start_daemon
    expect_channel c "pid=$client"
    expect_growth c tx_messages
    expect_stats c rx_lost=0
fi

echo "The application dies with frames unread, and then the daemon"
kill -STOP "$client"
expect_stats c 'backlog>5'
end "$client"
expect_growth c rx_dropped
if on_kernel_engine; then
    stop_daemon KILL
    sleep 0.5
    start_daemon
fi
expect_channel c "${identity[@]}" state=up attached=null
stop_traffic
sent=$(value sent fpga.json)

# Each run of the stand-in has its own bytes, so the echo of a stale frame would count as wrong.
attach c lowlat-echo c
expect_stats c backlog=0
delivered=$(value rx_messages stats.json)
answered=$(value tx_messages stats.json)
frames=$(scaled 1000)
fpga c --frames "$frames" --first-psn "$(value next_psn fpga.json)" \
    --first-page "$(value next_page fpga.json)"
expect_in fpga.json "answered=$frames" wrong=0
expect_stats c "rx_messages=$((delivered + frames))" "tx_messages=$((answered + frames))" \
    rx_lost=0 rx_resyncs=0 "rx_dropped=$((sent - delivered))"
[ "$answered" -lt "$delivered" ]
expect_channel c "${identity[@]}"

echo "A restart under traffic that never pauses delivers only frames from after the attach"
end "$client"
traffic c
attach c lowlat-echo c
kill -STOP "$client"
expect_stats c 'backlog>5'
end "$client"
stats_hold c
before=$(($(value rx_messages stats.json) + $(value rx_dropped stats.json)))
lowlatctl recv c --raw --count 1 >first
stop_traffic
number=$(($(od -An -N8 -td8 first) ^ $(value key fpga.json)))
[ $((sent + frames + number)) -ge "$before" ]
