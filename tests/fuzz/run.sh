#!/usr/bin/env bash
# SPDX-License-Identifier: MIT
# run.sh [SECONDS [TARGET...]]: fuzzes the targets side by side for that long, adding to what earlier
# runs found. With no argument, it makes a fixed number of runs from a fixed seed.
# shellcheck source=scripts/lib.sh
. "$(dirname "$0")/../../scripts/lib.sh"

here=$ROOT/tests/fuzz
out=$BUILD/fuzz
field=${LOWLAT_FIELD:-$ROOT/../shared/field}
declare -A seeded_runs=([board]=20000 [config]=20000 [doctor]=3000 [greeting]=10000 [sensor]=100000 [units]=20000)
declare -A longest_input=([board]=1024 [config]=1024 [doctor]=8192 [greeting]=8400 [sensor]=1100 [units]=1024)

seconds=${1:-}
targets=("${@:2}")
[ ${#targets[@]} -gt 0 ] || targets=(board config doctor greeting sensor units)
[[ $# -eq 0 || $seconds =~ ^[1-9][0-9]{0,7}$ ]] || die "'$seconds' is not valid; use a number of seconds" 2
for name in "${targets[@]}"; do
    [[ -n $name && -n ${seeded_runs[$name]:-} ]] || die "'$name' is not valid; use a target: ${!seeded_runs[*]}" 2
done

# In pieces that the fuzzer takes whole.
add_field_files() {
    local file
    for file in "$field"/*.xml "$field"/*.lspci.txt "$ROOT"/tests/tools/host/reports/*; do
        [ ! -e "$file" ] || split -C "${longest_input[doctor]}" "$file" "$1/${file##*/}-"
    done
}

fuzz() {
    local name=$1 corpus=$out/corpus/$1 log=$out/$1.log flags=(-max_total_time="$seconds") kept
    if [ -z "$seconds" ]; then
        corpus+=-seeded
        rm -rf "$corpus"
        flags=(-seed=1 -runs="${seeded_runs[$name]}" -reload=0)
    fi
    mkdir -p "$corpus" "$out/failures"
    if [ -n "$seconds" ] && [ "$name" = doctor ]; then add_field_files "$corpus"; fi
    [ ! -e "$here/$name.dict" ] || flags+=(-dict="$here/$name.dict")

    # Older sanitizers cannot cope with a newer kernel's address randomisation.
    if setarch -R "$out/$name" "${flags[@]}" -max_len="${longest_input[$name]}" -timeout=60 \
        -artifact_prefix="$out/failures/$name-" --write-seeds="$corpus" "$corpus" >"$log" 2>&1; then
        sed -nE "s/^#([0-9]+)\s+DONE +cov: ([0-9]+).*/passed: fuzz-$name (\1 runs, \2 edges)/p" "$log" | grep . &&
            return
    fi
    kept=$(sed -n 's/.*Test unit written to //p' "$log")
    echo "failed: fuzz-$name (${kept:+repeat it with $out/$name $kept; }all output is in $log)"
    grep -aE 'what\(\)|runtime error|^SUMMARY' "$log" | sed 's/^/    /'
    return 1
}

need compilers libraries fuzz
[ -e "$out/build.ninja" ] || quietly "$out/build.log" cmake -S "$here" -B "$out" -G Ninja \
    -DCMAKE_C_COMPILER=clang -DCMAKE_CXX_COMPILER=clang++ \
    -DCMAKE_{C,CXX}_COMPILER_LAUNCHER="$(command -v ccache || true)"
quietly "$out/build.log" cmake --build "$out" -j "$(nproc)" --target "${targets[@]}"

fuzzers=()
for name in "${targets[@]}"; do
    fuzz "$name" &
    fuzzers+=($!)
done
status=0
for fuzzer in "${fuzzers[@]}"; do
    wait "$fuzzer" || status=1
done
exit $status
