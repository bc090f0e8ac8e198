#!/usr/bin/env bash
# SPDX-License-Identifier: MIT
# shellcheck source=scripts/lib.sh
. "$(dirname "$0")/lib.sh"
# shellcheck source=scripts/vm/boot.sh
. "$ROOT/scripts/vm/boot.sh"
# shellcheck source=tests/install/rows.sh
. "$ROOT/tests/install/rows.sh"
# shellcheck source=tests/pair/run.sh
. "$ROOT/tests/pair/run.sh"

quick_rows=(native fuzz 6.1-quick 6.12-short connectx-short)
slow_rows=(native-slow 6.1 user 6.12 user-6.12 pair-kernel pair-user 7 arm64 arm64-16k debian13 prometheus
    suspend connectx connectx-user connectx-demos unplug pip packages outside systemd)
all_rows="${quick_rows[*]} ${slow_rows[*]} pair debug connectx-debug soak"
rows=()
cases=()
for word in "$@"; do
    if [ "$word" = --all ]; then
        rows+=(native fuzz "${slow_rows[@]}")
    elif [ "$word" = --soak ]; then
        rows+=(soak)
    elif [[ " $all_rows " == *" $word "* ]]; then
        rows+=("$word")
    elif [ "$word" = guards ] || [ -e "$ROOT/tests/vm/cases/$word.sh" ]; then
        cases+=("$word")
    else
        die "'$word' is not valid; use --all, --soak, a case in tests/vm/cases, or a row: $all_rows" 2
    fi
done
[ ${#rows[@]} -gt 0 ] || [ ${#cases[@]} -eq 0 ] || rows=(6.1)
[ ${#rows[@]} -gt 0 ] || rows=("${quick_rows[@]}")

# Each prints a line for each test that starts with "passed: ", "failed: " or "skipped: ".
run_native() {
    local status=0
    ctest --test-dir "$BUILD" -j "$(nproc)" --output-on-failure --timeout 600 --no-tests=error "$@" >"$log" ||
        status=$?
    sed -nE 's/.*Test +#[0-9]+: ([^ ]+) .*(Passed|Skipped).*/\L\2: \1/p' "$log"
    [ $status -eq 0 ] || { cat "$log" && echo "failed: the native tests"; }
}

run_guest() {
    set +e
    (set -e && boot "$1" "$ROOT/tests/vm/run.sh" "${@:2}" "${cases[@]}")
    # shellcheck disable=SC2181 # "set -e" has no effect inside a condition
    [ $? -eq 0 ] || echo "failed: the guest with Linux $1"
}

run_other() {
    set +e
    (set -e && "row_$1") >"$log" 2>&1
    # shellcheck disable=SC2181 # as above
    if [ $? -eq 0 ]; then
        echo "passed: $1"
    else
        echo "failed: $1 (all output is in $log)"
        tail -n 60 "$log" | sed 's/^/    /'
    fi
}

export LOWLAT_VM_TIMEOUT=${LOWLAT_VM_TIMEOUT:-3h}
no_guest=$(why_no_guest)
groups=(compilers libraries python guest test)
[ -n "$no_guest" ] || groups+=(vm guest-test)
[ "$(uname -m)" = aarch64 ] || groups+=(cross)
need "${groups[@]}"
build_programs all
mkdir -p "$BUILD/test-logs"
results=$(mktemp)
trap 'rm "$results"' EXIT

for row in "${rows[@]}"; do
    if [[ -n $no_guest && $row != @(native|native-slow|fuzz|pip|packages) ]]; then
        echo "skipped: $row: $no_guest" | tee -a "$results"
        continue
    fi
    say "Testing: $row"
    log=$BUILD/test-logs/$row.log
    case $row in
    native) run_native --label-exclude slow ;;
    native-slow) run_native --label-regex slow ;;
    fuzz) "$ROOT/tests/fuzz/run.sh" || echo "failed: the fuzzers" ;;
    6.1 | 6.12 | 7 | debug) run_guest "$row" kernel ;;
    6.1-quick) run_guest 6.1 kernel --quick ;;
    soak) run_guest 6.1 kernel soak ;;
    6.12-short) run_guest 6.12 kernel loopback poller user:{pingpong,crash} ;;
    connectx-short) guest_nic=connectx run_guest 6.1 kernel direct ;;
    connectx) guest_nic=connectx run_guest 6.1 kernel ;;
    connectx-user) guest_nic=connectx run_guest 6.12 user ;;
    connectx-debug) guest_nic=connectx run_guest debug kernel ;;
    user) run_guest 6.1 user ;;
    user-6.12) run_guest 6.12 user ;;
    *) run_other "$row" ;;
    esac | tee -a "$results"
done

count() { grep -c "^$1: " "$results" || true; }
echo "$(count passed) passed, $(count failed) failed, $(count skipped) skipped"
[ "$(count failed)" -eq 0 ] && [ "$(count passed)" -gt 0 ]
