#!/usr/bin/env bash
# SPDX-License-Identifier: MIT
# workers.sh FLAG...: workers that are separate processes, on a channel that is added with those flags.
# It needs a lowlatd, and the programs on PATH.
set -Eeuo pipefail
cd "$(mktemp -d)"
trap 'kill -9 $(jobs -p) 2>/dev/null || true; rm -r "$PWD"' EXIT
trap 'echo "line $LINENO failed: $BASH_COMMAND" && lowlatctl stats w' ERR

eventually() {
    local until=$((SECONDS + 60))
    until "$@"; do ((SECONDS < until)) && sleep 0.02 || return; done
}
stats() { lowlatctl stats w --json | jq -e ".channels[0] | $1" >/dev/null; }
fpga() { lowlat-fpga w --sleep --window "${window:-8}" --interval 0 --timeout 30s --json "$@"; }
refused() { if "${@:2}" 2>complaint >/dev/null; then false; else grep -qe "$1" complaint || ! cat complaint; fi; }
end() { kill -9 "$@" && { wait "$@" || true; } 2>/dev/null; }

# start N: makes an echo the worker of that number.
start() {
    lowlat-echo --sleep w &
    pids[$1]=$!
    eventually stats ".workers[$1].attached.pid == $!"
}

# 16 frames of 8 bytes, whose second byte counts up.
for number in {0..15}; do printf '%b' "x\\x$(printf %02x "$number")yyyyyy"; done >frames

echo "Each open takes a free worker, and a frame goes to the one that its bytes name"
lowlatctl channel add w --wire hsb --slot-size 8 --workers 4 --steer 1:1 --idle 0 "$@" >/dev/null
for worker in 0 1 2 3; do start $worker; done
refused "all 4 workers of channel 'w' are taken" lowlat-echo w
fpga --input frames --expect frames >/dev/null
stats '[.workers[] | .rx_messages, .tx_messages] == [range(8) | 4]'
lowlatctl channel show w --json | jq -e '.workers == 4 and .steer == "1:1" and (.holders | length) == 4' >/dev/null
lowlatctl stats w | grep -E "^w +3 +4 +4 .*pid ${pids[3]}," >/dev/null
lowlatctl stats w --prometheus | grep -Fx 'lowlat_worker_tx_messages_total{channel="w",worker="2"} 4' >/dev/null
refused 'workers: it cannot change' lowlatctl channel set w workers=2

echo "A stopped worker holds up no other, and a standby answers what it left"
lowlat-echo --sleep --standby w &
standby=$!
has_standby() { lowlatctl channel show w | grep '^standby' >/dev/null; }
eventually has_standby
lowlatctl stats w --reset
kill -STOP "${pids[2]}"
fpga --input frames --expect frames >/dev/null &
sender=$!
eventually stats '.tx_messages == 12 and .workers[2].backlog == 4'
end "${pids[2]}"
wait $sender
stats ".rx_abandoned == 0 and .workers[2].tx_messages == 4 and .workers[2].attached.pid == $standby"

echo "Frames for an absent worker get the fallback, and a record has them all"
lowlatctl channel set w deadline=3600s fallback=ee >/dev/null
end "${pids[1]}"
eventually stats '.workers[1].attached == null'
lowlatctl record w run.pcapng 2>recording &
recorder=$!
eventually grep -qs Recording recording
{ fpga --input frames --expect frames || true; } | jq -e '.fallbacks == 4 and .unanswered + .wrong == 0' >/dev/null
kill $recorder
wait $recorder
grep -q '16 frames and 16 replies' recording
stats '.rx_messages + .rx_dropped == 32 and .workers[1].rx_dropped == 4'
end "${pids[0]}" "${pids[3]}" $standby
lowlatctl channel remove w

echo "With no steering, a stopped worker gets one frame and the others get the rest"
lowlatctl channel add w --wire hsb --slot-size 8 --workers 2 --idle 0 "$@" >/dev/null
for worker in 0 1; do start $worker; done
kill -STOP "${pids[0]}"
window=2 fpga --frames 50 >/dev/null &
sender=$!
eventually stats '.workers[1].tx_messages == 49'
kill -CONT "${pids[0]}"
wait $sender
end "${pids[0]}" "${pids[1]}"
lowlatctl channel remove w
