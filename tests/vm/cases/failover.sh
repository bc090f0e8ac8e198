#!/bin/bash
# SPDX-License-Identifier: MIT
# Decoders freeze, die, are swapped and answer at the last moment, and every frame gets one answer.
# On both engines.
# Slow.
# shellcheck source=tests/vm/lib.sh
. "$ROOT/tests/vm/lib.sh"

RANDOM=17
deadline_ms=$((200 * 100 / $(scaled 100)))
decoder=(lowlat-echo --sleep --standby c)

counted_traffic() {
    lowlat-fpga c --frames 1000000 --interval "$((1000 / $(scaled 100)))ms" --timeout 100s --sleep \
        --json >fpga.json &
    traffic_pid=$!
    expect_growth c tx_messages
}

has_standby() { lowlatctl channel show c | grep >/dev/null "^standby .*pid $1,"; }

# replace SIGNAL CMD...: CMD stands by, and takes over when the holder ends by that signal.
replace() {
    local holder=$client
    "${@:2}" &
    client=$!
    within 60 has_standby "$client"
    kill -s "$1" "$holder"
    wait "$holder" 2>/dev/null || true
    within 60 client_holds c
}

freeze() {
    kill -STOP "$client"
    expect_growth c "$1"
}

echo "A standby waits for a channel that does not exist yet"
"${decoder[@]}" &
client=$!
add c --wire hsb --slot-size 32 --slots 4096 --cpu 1
within 60 client_holds c
refused 1 'held by lowlat-echo' lowlat-echo c

echo "With standbys and no deadline, a kill loses no frame and answers none twice"
counted_traffic
for round in 1 2 3 4; do
    ((round % 2)) || freeze backlog
    replace KILL "${decoder[@]}"
done
if on_kernel_engine; then
    echo "A standby outlasts lowlatd, and frames are kept for it meanwhile"
    holder=$client
    "${decoder[@]}" &
    client=$!
    within 60 has_standby "$client"
    stop_daemon KILL
    end "$holder"
    start_daemon
    within 60 client_holds c
    replace KILL "${decoder[@]}"
fi
stop_traffic
expect_stats c rx_abandoned=0 rx_dropped=0 "tx_messages=$(value sent fpga.json)"
echo "figure: the last takeover took $(value last_takeover_ns stats.json) ns"

echo "With a fallback, every frame gets exactly one answer"
identity=("qpn=$(qpn_of c)" "rkey=$(value rkey show.json)" "pid=$client")
lowlatctl channel set c --deadline ${deadline_ms}ms --fallback 0000000000000000ff --fallback-copy 0:0:8
lowlatctl stats c --reset
expect_channel c "${identity[@]}"
counted_traffic
for round in {0..9}; do
    case $((round < 5 ? round : RANDOM % 5)) in
    0) freeze tx_fallbacks && kill -CONT "$client" ;;
    1) end "$client" && expect_growth c tx_fallbacks && attach c "${decoder[@]}" ;;
    2) replace TERM "${decoder[@]}" ;;
    3) lowlatctl channel set c --cpu $((round % 2)) --batch $((1 + RANDOM % 16)) ;;
    4)
        replace KILL "$faults" edge-client c $deadline_ms >edge.json
        expect_growth c tx_late_dropped
        replace TERM "${decoder[@]}"
        expect_in edge.json 'failed>0'
        ;;
    esac
done
replace KILL lowlat-qec --sleep --standby --like-gpu c
expect_growth c tx_fallbacks
if on_kernel_engine; then
    stop_daemon KILL
    end "$client"
    sleep 0.5
    start_daemon
fi
kill "$traffic_pid"
wait "$traffic_pid" || true
expect_in fpga.json unanswered=0 repeated=0 wrong=0 'answered>0'
lowlatctl stats c --total --json >stats.json
expect_in stats.json "tx_fallbacks=$(value fallbacks fpga.json)"
echo "figure: $(value sent fpga.json) frames: $(value answered fpga.json) replies and" \
    "$(value fallbacks fpga.json) fallbacks; $(value tx_late_dropped stats.json) late replies dropped"
