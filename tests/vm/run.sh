#!/bin/bash
# SPDX-License-Identifier: MIT
# run.sh ENGINE [CASE...], in a guest: runs those cases, or all that apply to the engine, each with
# a module and a daemon of its own.

export ENGINE=$1
shift

with_lowlat=$ROOT/scripts/vm/with-lowlat.sh
cases=$ROOT/tests/vm/cases
patience=150
[ ! -e /sys/kernel/debug/kmemleak ] || patience=900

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
    else
        "$with_lowlat" timeout "$patience" "$cases/$1.sh"
    fi
}

names=("$@")
if [ $# -eq 0 ]; then
    names=("$cases"/*.sh guards)
    [ "$ENGINE" = kernel ] || mapfile -t names < <(grep -lx '# On both engines.' "$cases"/*.sh)
    names=("${names[@]##*/}")
    names=("${names[@]%.sh}")
fi

for name in "${names[@]}"; do
    SECONDS=0
    if run_case "$name" >/run/case.log 2>&1; then
        echo "passed: $name, $ENGINE engine, on $(uname -r) ($SECONDS s)"
    else
        echo "failed: $name, $ENGINE engine, on $(uname -r)"
        sed 's/^/    /' /run/case.log
    fi
done
