#!/bin/bash
# SPDX-License-Identifier: MIT
# A million operations by misbehaving clients, on every wire, and more by a channel's workers.
# On both engines.
# shellcheck source=tests/vm/lib.sh
. "$ROOT/tests/vm/lib.sh"

small=(--slots 16 --slot-size 64 --cpu 1 --idle 100us)
frames=(frames --wire hsb --slots 16 --slot-size 32 --cpu 1)
if on_connectx; then
    frames+=(--direct on)
else
    raw_link
    frames+=("${raw_peer[@]}")
fi
add "${frames[@]}" --idle 100us
add looped --wire loop "${small[@]}"
add datagrams --wire ud --device "$DEVICE" "${small[@]}"
lowlatctl channel connect datagrams --peer 192.0.2.1 --qpn "$(qpn_of datagrams)"
add mirror --wire rc --device "$DEVICE" "${small[@]}" --listen 192.0.2.1:7471 --reflect
add messages --wire rc --device "$DEVICE" "${small[@]}" --dial 192.0.2.1:7471
neighbour

start_frames() {
    if on_connectx; then
        traffic frames
    else
        "$faults" steady-peer far 1 frames &
        traffic_pid=$!
    fi
    expect_growth frames rx_dropped
}

# An emulated client can miss any deadline, and the fallback would then take the place of its reply.
drop_deadline() { lowlatctl channel set frames deadline=none fallback=none; }

check_next_client() {
    if on_connectx; then
        # lowlat-fpga would rightly complain of what those clients sent it.
        end "$traffic_pid"
    else
        stop_traffic
    fi
    attach frames lowlat-echo-c --sleep frames
    expect_channel frames state=up
    if on_connectx; then
        fpga frames --frames 3
    else
        "$faults" raw-fpga far "$(value qpn show.json)" "$(value rkey show.json)" 0:0 1:1 2:2
    fi
    end "$client"
}

# misbehave_until SEED CLAIM...: runs unruly clients until the claims hold, for at most ten rounds.
# Some counters rise only if a frame arrives while a client is attached, which one round may miss.
misbehave_until() {
    local round
    for round in {0..9}; do
        figures "$faults" unruly-client $(($1 + 10 * round)) $((operations / 10)) frames
        if stats_hold frames "${@:2}"; then return; fi
    done
    expect_stats frames "${@:2}"
}

start_frames

operations=1000000
! on_debug_kernel || operations=250000
figures "$faults" unruly-client 1 "$operations" frames looped datagrams messages
lowlatctl channel set frames --deadline 20ms --turnaround-budget 5ms --fallback 0000 --fallback-copy 0:0:2
# Unlike steady-peer, lowlat-fpga does not follow the new rkey that a hole brings.
! on_connectx || { end "$traffic_pid" && lowlatctl channel reclaim frames && sleep 2 && traffic frames; }
expect_growth frames tx_fallbacks
misbehave_until 2 'tx_fallbacks>0' 'tx_late_dropped>0' 'rx_abandoned>0'
drop_deadline
add_own own --device "$DEVICE" --slot-size 32
"$faults" unruly-application 1 "$(scaled 20)" own
lowlatctl stats own --prometheus >/dev/null
check_neighbour

echo "They reached both the engine's refusals and its wires, and the next client is served"
for name in frames looped datagrams messages; do
    expect_stats $name 'tx_failed>0' 'tx_messages>0' 'rx_messages>0' attached=null
    [ $name = frames ] || steady $name
done
for name in looped datagrams messages; do check_steady $name; done
check_next_client

echo "The same by the workers of one channel, each of which scribbles on the others"
lowlatctl channel remove frames
add "${frames[@]}" --workers 3 --deadline 20ms --turnaround-budget 5ms --fallback 0000
start_frames
misbehave_until 3 'tx_failed>0' 'tx_fallbacks>0' 'rx_messages>0'
expect_stats frames attached=null
drop_deadline
check_next_client
