#!/bin/bash
# SPDX-License-Identifier: MIT
# In a guest: 4 KiB datagrams over rxe0, by lowlat and by ib_send_bw. Prints two results of alternate.
set -euo pipefail
shopt -s inherit_errexit
# shellcheck source=scripts/bench/rounds.sh
. "$ROOT/scripts/bench/rounds.sh"

count=4000
lowlatctl channel add to --wire ud --cpu 1 --idle 0
lowlatctl channel add from --wire ud --cpu 1 --idle 0 --peer 192.0.2.1 \
    --qpn "$(lowlatctl channel show to --json | jq .qpn)"

ours() { taskset -c 0 "$BUILD/tools/bench/table/table-datagrams" from to $count; }

# The server's line: what it received, in MiB a second.
theirs() {
    local options=(-c UD -d rxe0 -x 1 -s 4096 -n "$count" -F)
    taskset -c 1 timeout 60 ib_send_bw "${options[@]}" >/tmp/server 2>&1 &
    until [ -n "$(ss -Hltn)" ]; do kill -0 $!; done
    taskset -c 0 timeout 60 ib_send_bw "${options[@]}" 127.0.0.1 >/dev/null 2>&1
    wait $!
    awk '$1 == 4096 { printf "%.0f\n", $4 * 1048576; found = 1 } END { exit !found }' /tmp/server
}

echo "$(alternate 9 ours theirs) $(alternate 5 theirs theirs)"
