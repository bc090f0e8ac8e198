#!/bin/bash
# SPDX-License-Identifier: MIT
# In a guest: what 256 channels cost against 25, in alternating rounds. For each engine, prints the
# job whose time grows most and then the memory, as "MEASURE|RATIO|DETAIL".
set -euo pipefail
shopt -s inherit_errexit
# shellcheck source=scripts/vm/guest-lib.sh
. "$ROOT/scripts/vm/guest-lib.sh"

# A new daemon each time, since an old one has its heap already.
costs() {
    stop_daemon
    start_daemon >/dev/null
    "$BUILD/tests/fault-programs" scale "$1" "$2" "$(<"$DAEMON_PID")"
}

median_ratio() { awk -v job="$1" '$1 == job { printf "%.1f\n", $4 / $2 }' /tmp/costs | sort -g | sed -n 2p; }

for engine in kernel user; do
    for _ in 1 2 3; do
        costs $engine 25 >/tmp/few
        costs $engine 256 >/tmp/many
        paste /tmp/few /tmp/many >>"/tmp/costs"
    done
    times=$(for job in add attach stats remove; do echo "$job $(median_ratio $job)"; done)
    echo "time, $engine|$(cut -d' ' -f2 <<<"$times" | sort -g | tail -n 1)|${times//$'\n'/, }"
    echo "memory, $engine|$(median_ratio memory)|$(awk '$1 == "memory" { kib = $4 } END {
        printf "%.0f KiB a channel", kib / 256 }' /tmp/costs)"
    rm /tmp/costs
done
