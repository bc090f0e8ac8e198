#!/usr/bin/env bash
# SPDX-License-Identifier: MIT
# unprivileged.sh BUILD: lowlatd's user engine with no module, NIC or root, on a bus of its own.
set -euo pipefail

if [ "$1" != --inside ]; then
    here=$(cd "$(dirname "$0")" && pwd)
    # shellcheck source=tests/user/ordinary.sh
    . "$here/ordinary.sh"
    enter_folder_of_ordinary_user "$1"
    cp "$here/unprivileged.sh" .
    as_ordinary_user dbus-run-session -- ./unprivileged.sh --inside
    exit
fi

export DBUS_SYSTEM_BUS_ADDRESS=$DBUS_SESSION_BUS_ADDRESS LOWLAT_RUN_DIR=$PWD/run PATH=$PWD/bin:$PATH
trap 'echo "line $LINENO failed: $BASH_COMMAND" && cat log' ERR
eventually() { for _ in {1..200}; do "$@" && return; sleep 0.1; done; false; }
is_held() { lowlatctl channel show c | grep >/dev/null '^attached .*pid'; }

printf '[channel.c]\nwire = "loop"\nengine = "user"\nidle = "0"\n' >lowlat.toml
lowlatd --no-module --config lowlat.toml 2>log &
daemon=$!
trap 'kill -9 $daemon 2>/dev/null || true' EXIT
eventually grep -q 'is ready$' log

seq 1000 | lowlatctl send c
diff <(lowlatctl recv c --count 1000) <(seq 1000)
lowlatctl stats c --json | jq -e '.channels[0] | .rx_messages == 1000 and .backlog == 0'
{ lowlatctl channel add k --wire loop 2>&1 || true; } | grep 'set engine to user; .*--no-module'

echo "Clients that sleep and that spin both learn of the daemon's death"
lowlatctl channel add d --wire loop --engine user >/dev/null
timeout 30 lowlatctl recv d 2>sleeper &
sleeper=$!
timeout 30 lowlat-echo c 2>spinner &
spinner=$!
eventually is_held
eventually sh -c "lowlatctl channel show d | grep >/dev/null '^attached .*pid'"
kill -9 $daemon
for client in $sleeper $spinner; do wait "$client" || [ $? -eq 1 ]; done
grep "channel 'd' was removed" sleeper
grep "channel 'c' was removed" spinner
