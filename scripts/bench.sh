#!/usr/bin/env bash
# SPDX-License-Identifier: MIT
# The table of docs/performance.md.
# shellcheck source=scripts/lib.sh
. "$(dirname "$0")/lib.sh"
# shellcheck source=scripts/vm/boot.sh
. "$ROOT/scripts/vm/boot.sh"
# shellcheck source=scripts/bench/rounds.sh
. "$ROOT/scripts/bench/rounds.sh"
export LC_ALL=C

all_parts=(frames application deadline record workers reads instructions floor ucx rate idle statistics memory reflect
    datagrams scale cudaq python stripes)
parts=("$@")
[ $# -gt 0 ] || parts=("${all_parts[@]}")
for part in "${parts[@]}"; do
    [[ " ${all_parts[*]} " == *" $part "* ]] || die "'$part' is not valid; use: ${all_parts[*]}" 2
done
read -r near far <<<"${LOWLAT_BENCH_CPUS:-$(two_cores)}"
[ -n "$far" ] || die "this needs two cores; name them with LOWLAT_BENCH_CPUS='2 3'" 2

need compilers libraries python vm guest bench
build_programs table-round table-round-no-stats table-frames table-own table-drain table-memory \
    table-datagrams fault-programs lowlat{d,ctl,-fpga,-echo}
table=$BUILD/tools/bench/table
missed=0

# row MEASURE FIGURE TARGET CONDITION DETAIL: CONDITION is awk's, about x.
row() {
    local verdict=holds
    awk -v x="$2" "BEGIN { exit !(x != \"\" && ($4)) }" || { verdict=MISSED && missed=1; }
    printf '%-42s %8s  %-18s %-6s  %s\n' "$1" "$2" "$3" "$verdict" "$5"
}

# take NAMES CMD...: sets those variables to the words that CMD prints, unless it fails.
take() {
    local words
    words=$("${@:2}")
    # shellcheck disable=SC2086,SC2229 # they are names
    read -r $1 <<<"$words"
}
declare ratio ours theirs more control rival singly

quotient() { awk "BEGIN { printf \"%.3f\", $1 / $2 }"; }

lowlat() { "$table/table-round" "$1" "$near" "$far"; }
without_statistics() { "$table/table-round-no-stats" "$1" "$near" "$far"; }

# ucx TEST SIZE SETTINGS: a round trip in ns, or messages a second. Its two ends find each other
# over TCP, so they get a network of their own.
ucx() {
    unshare --map-root-user --net "$ROOT/scripts/bench/ucx-round.sh" "$@" "$near" "$far"
}

# against_ucx OURS SIZE ORDER TEST...: the result against the rival that does best, by sort's ORDER.
against_ucx() {
    local test settings
    for test in "${@:4}"; do
        for settings in stock roomy; do
            alternate 7 "lowlat $1" "ucx $test $2 $settings" | sed "s/$/ $test, $settings/"
        done
    done | sort "$3" | sed -n 1p
}

frames() { "$table/table-frames" "$1" "$near" "$far"; }

part_frames() {
    for shape in {32,64}-{plain,tagged}; do
        versus "hsb, ${shape/-/ B } / bare relay" 1.15 "frames lowlat-$shape" "frames bare-$shape"
    done
}

own() { "$table/table-own" "$1" "$near" "$far"; }
drain() { "$table/table-drain" "$1" "$near" "$far"; }

# versus MEASURE LIMIT OURS THEIRS: two contenders on the virtual NIC, each a round trip in ns.
versus() {
    take "ratio ours theirs _" alternate 41 "$3" "$4"
    row "$1" "$ratio" "at most $2" "x <= $2" "$ours ns against $theirs ns, on the virtual NIC"
}

part_application() {
    for size in 32 64; do
        versus "application engine, $size B / bare echo" 1.15 "own lowlat-$size" "own bare-$size"
        versus "application engine, $size B / poller" 0.65 "own lowlat-$size" "frames lowlat-$size-plain"
    done
}

part_deadline() {
    versus "deadline and fallback / neither" 1.03 "frames deadline-32" "frames lowlat-32-plain"
    versus "deadline to fallback / round trip" 1 "frames fallback-delay" "frames lowlat-32-plain"
}

part_record() {
    versus "recording 64 B / not" 1.05 "frames recorder-64" "frames lowlat-64-plain"
    take "ratio ours theirs _" alternate 15 "drain recorder" "drain blocks"
    row "recorder / large blocks" "$ratio" "at least 0.5" "x >= 0.5" "$ours against $theirs bytes a second"
    take "ours theirs more control" "$BUILD/bin/lowlatctl" desk "$ROOT/scripts/bench/desk-memory.sh"
    row "record's memory, ten times the file" "$(quotient "$ours" "$theirs")" "the same" "x <= 1.05" \
        "$ours KiB against $theirs KiB"
    row "replay's memory, ten times the file" "$(quotient "$more" "$control")" "the same" "x <= 1.05" \
        "$more KiB against $control KiB"
}

sleepers() { "$table/table-sleepers" "$1" "$near" "$far"; }

part_workers() {
    build_programs table-sleepers
    versus "8 workers, one busy / one worker" 1.1 "frames workers-32" "frames lowlat-32-plain"
    versus "the same, steered" 1.1 "frames steered-32" "frames lowlat-32-plain"
    take "ratio ours theirs _" alternate 7 "sleepers 8" "sleepers 1"
    row "8 workers that sleep 1 ms / one" "$ratio" "at least 7.5" "x >= 7.5" "$ours against $theirs frames a second"
    take "_ ratio" "$table/table-memory"
    row "memory of 7 more workers / their rings" "$ratio" "at most 1" "x <= 1" \
        "the worst of many shapes, less a page for each"
}

rpc() { "$table/table-rpc" "$1" "$near" "$far"; }

part_cudaq() {
    build_programs table-rpc
    for engine in poller application; do
        versus "unified hooks, $engine / libclient" 1.05 "rpc hooks-$engine" "rpc libclient-$engine"
    done
}

part_python() {
    local lines kind
    build_programs bindings lowlat-client
    lines=$(PYTHONPATH=$BUILD/python "$BUILD/bin/lowlatctl" desk /usr/bin/python3 \
        "$ROOT/scripts/bench/python_echo.py" "$BUILD/lib/liblowlat-client.so.1" "$near" "$far")
    for kind in copied forwarded; do
        read -r ratio ours theirs
        row "Python echo, $kind / ctypes" "$ratio" "at most 0.5" "x <= 0.5" \
            "$ours ns against $theirs ns for a message, on the virtual NIC"
    done <<<"$lines"
}

on_model() { guest_nic=connectx boot 6.1 "$ROOT/scripts/vm/with-lowlat.sh" "$@"; }

part_reads() {
    take "ours theirs more" on_model "$ROOT/scripts/bench/guest-reads.sh"
    row "NIC reads for $more replies" "$ours" "0" "x == 0" "modelled; $theirs on verbs"
}

part_instructions() {
    build_programs table-instructions
    take "ours more theirs" on_model "$table/table-instructions"
    row "instructions to BlueFlame / plain loop" "$(quotient "$ours" "$theirs")" \
        "at most 0.6" "x <= 0.6" "$ours against $theirs, on the model"
    row "the same, application engine's echo" "$(quotient "$more" "$theirs")" \
        "at most 1.0" "x <= 1" "$more against $theirs, on the model"
}

part_floor() {
    take "ratio ours theirs _" alternate 61 "lowlat 32" "lowlat ping-pong"
    take "control _" alternate 61 "lowlat ping-pong" "lowlat ping-pong"
    row "32 B round trip / bare ping-pong" "$ratio" "at most 1.3" "x <= 1.3" \
        "$ours ns against $theirs ns; control $control"
}

part_ucx() {
    for size in 32 64 256; do
        take "ratio ours theirs _ rival" against_ucx $size $size -gr am_lat ucp_am_lat tag_lat
        row "$size B round trip / UCX" "$ratio" "at most 0.8" "x <= 0.8" \
            "$ours ns against $theirs ns ($rival)"
    done
}

part_rate() {
    take "ratio ours theirs _ rival" against_ucx rate 32 -g am_bw ucp_am_bw tag_bw
    take "singly _" alternate 7 "lowlat rate-singly" "ucx ${rival%,*} 32 ${rival#* }"
    take "control _" alternate 7 "lowlat rate" "lowlat rate"
    row "32 B messages a second / UCX" "$ratio" "at least 3" "x >= 3" \
        "$ours against $theirs ($rival); $singly with a call for each; control $control"
}

part_idle() {
    take "ratio ours theirs _" alternate 61 "lowlat crowded" "lowlat 32"
    take "control _" alternate 61 "lowlat 32" "lowlat 32"
    row "255 idle channels / none" "$ratio" "at most 1.03" "x <= 1.03" \
        "$ours ns against $theirs ns; control $control"
}

part_statistics() {
    take "ratio ours theirs more" alternate 61 "lowlat 32" "without_statistics 32"
    row "statistics / compiled out" "$ratio" "1.05, or 20 ns" "x <= 1.05 || $more <= 20" \
        "$ours ns against $theirs ns; $more ns more"
}

part_memory() {
    take "ratio _" "$table/table-memory"
    row "memory / slots and descriptors" "$ratio" "at most 1.05" "x <= 1.05" "the worst of many shapes, less one page"
}

part_reflect() {
    local json
    json=$(boot 6.1 "$ROOT/scripts/vm/with-lowlat.sh" \
        lowlatctl bench latency --compare --reflect --rounds 30 --count 9000 --json)
    read -r ratio detail < <(jq -r 'def three: . * 1000 | round / 1000; .points[0] |
        (.contenders | map({(.name): .p50_ns}) | add) as $p50 |
        (.comparisons | map(select(.against == "plain") | {(.contender): .}) | add) |
        "\(.kernel.ratio | three) emulated: \($p50.kernel) ns against \($p50.plain) ns; " +
        "user engine \(.user.ratio | three); control \(.control.ratio | three)"' <<<"$json")
    row "kernel reflect / plain verbs loop" "$ratio" "at most 1.0" "x <= 1" "$detail"
}

part_datagrams() {
    take "ratio ours theirs _ control _" \
        boot 6.1 "$ROOT/scripts/vm/with-lowlat.sh" "$ROOT/scripts/bench/guest-datagrams.sh"
    row "4 KiB datagrams / ib_send_bw" "$ratio" "at least 0.95" "x >= 0.95" \
        "emulated: $ours against $theirs bytes a second; control $control"
}

part_stripes() {
    local json target
    json=$(boot 6.1 "$ROOT/scripts/vm/with-lowlat.sh" "$ROOT/scripts/bench/guest-stripes.sh" 4mbit)
    for target in 2=1.9 4=3.6; do
        take "ours theirs" jq -r "[.points[${target%=*} - 1, 0].contenders[0].bytes_per_second | round] | @tsv" \
            <<<"$json"
        row "stripe over ${target%=*} links / one" "$(quotient "$ours" "$theirs")" "at least ${target#*=}" \
            "x >= ${target#*=}" "emulated: $ours against $theirs bytes a second, on links of 4 Mb/s"
    done
}

# Ten times the job may cost ten times as much, and a quarter more for the noise.
part_scale() {
    local lines measure ratio detail
    lines=$(boot 6.1 "$ROOT/scripts/vm/with-lowlat.sh" "$ROOT/scripts/bench/guest-scale.sh")
    while IFS='|' read -r measure ratio detail; do
        row "256 channels / 25: $measure" "$ratio" "at most 12.8" "x <= 12.8" "emulated: $detail"
    done <<<"$lines"
}

say "Measuring on CPUs $near and $far of: $(lscpu | sed -n 's/^Model name: *//p' | paste -sd/)"
for part in "${parts[@]}"; do "part_$part"; done
[ "$missed" -eq 0 ]
