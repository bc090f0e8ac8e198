#!/bin/bash
# SPDX-License-Identifier: MIT
# run.sh ENGINE [--quick] [CASE...], in a guest: runs those cases, or all that apply to the engine
# and the NIC, each with a module and a daemon of its own. --quick leaves out of "all" those marked slow.
# A case named as user:CASE runs on the user engine, which saves that engine a boot of its own.

export ENGINE=$1
shift
usual_engine=$ENGINE

# shellcheck source=scripts/vm/guest-lib.sh
. "$ROOT/scripts/vm/guest-lib.sh"
hasten_programs

with_lowlat=$ROOT/scripts/vm/with-lowlat.sh
cases=$ROOT/tests/vm/cases
patience=300
! on_connectx || patience=900
! on_debug_kernel || patience=1800

# The checks that follow every case must be able to fail.
guards() {
    local output holder
    output=$("$with_lowlat" sh -c 'echo "WARNING: planted" >/dev/kmsg' 2>&1)
    [[ $? -eq 125 && $output == *"the kernel warned"* ]] || { echo "$output" && return 1; }

    # Started first, so that the clean-up leaves it alone.
    mkfifo /run/hold /run/held
    { read -r </run/hold && exec 3</dev/lowlat && echo >/run/held && read -r </run/hold; } &
    holder=$!
    output=$("$with_lowlat" sh -c 'echo >/run/hold && read -r _ </run/held' 2>&1)
    [[ $? -eq 125 && $output == *"cannot be unloaded"* ]] || { echo "$output" && return 1; }
    kill "$holder"
    wait "$holder"
    rmmod lowlat
}

run_case() {
    if [ "$1" = guards ]; then
        guards
    elif [ "$1" = kmemleak ]; then
        SCAN_LATER='' "$with_lowlat" true
    elif [ "$1" = soak ]; then
        "$with_lowlat" "$ROOT/tests/vm/soak.sh"
    else
        "$with_lowlat" timeout "$patience" "$cases/$1.sh"
    fi
}

on_other_nic="# Only on a ConnectX."
! on_connectx || on_other_nic="# Only on Soft-RoCE.*"

quick=
[ "${1:-}" != --quick ] || { quick=yes && shift; }
names=("$@")
if [ $# -eq 0 ]; then
    for file in "$cases"/*.sh; do
        [ "$ENGINE" = kernel ] || grep -qx '# On both engines.' "$file" || continue
        ! grep -qx "$on_other_nic" "$file" || continue
        [ -n "$quick" ] && grep -qx '# Slow.' "$file" || names+=("$(basename "$file" .sh)")
    done
    [ "$ENGINE" = user ] || names+=(guards)
fi

# A scan for leaks takes as long as a case, and one at the end finds them all.
export SCAN_LATER=yes
! on_debug_kernel || names+=(kmemleak)

for name in "${names[@]}"; do
    ENGINE=$usual_engine
    [[ $name != *:* ]] || ENGINE=${name%:*} name=${name#*:}
    SECONDS=0
    run_case "$name" >/run/case.log 2>&1
    status=$?
    title="$name, $ENGINE engine, on $(uname -r) and $DEVICE"
    [ "$name" != soak ] || title="soak, both engines, on $(uname -r)"
    case $status in
    0) echo "passed: $title ($SECONDS s)" && sed -n 's/^figure: /    /p' /run/case.log ;;
    77) echo "skipped: $title: $(tail -n 1 /run/case.log)" ;;
    *) echo "failed: $title (status $status)" && sed 's/^/    /' /run/case.log ;;
    esac
done
