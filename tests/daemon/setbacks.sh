#!/usr/bin/env bash
# SPDX-License-Identifier: MIT
# setbacks.sh BUILD: one thing goes wrong, and lowlatd and the commands say so and carry on.
set -Eeuo pipefail
PATH=$1/bin:$PATH
cd "$(mktemp -d)"
export DBUS_SYSTEM_BUS_ADDRESS=unix:path=$PWD/bus LOWLAT_RUN_DIR=$PWD/run

# A small limit on messages stands in for the usual 32 MiB.
cat >bus.conf <<CONF
<busconfig><listen>$DBUS_SYSTEM_BUS_ADDRESS</listen><auth>EXTERNAL</auth>
<limit name="max_message_size">8192</limit><policy context="default">
<allow send_destination="*"/><allow receive_sender="*"/><allow own="*"/></policy></busconfig>
CONF
bus=$(dbus-daemon --config-file=bus.conf --fork --print-pid)
daemon=
trap 'kill $daemon $bus 2>/dev/null; rm -r "$PWD"' EXIT
trap 'echo "line $LINENO failed: $BASH_COMMAND" && cat log' ERR

eventually() { for _ in {1..300}; do "$@" && return; sleep 0.1; done; false; }
add() { lowlatctl channel add "$1" --wire loop --engine user --idle 0 --slots 8 "${@:2}"; }
# refused PATTERN CMD...
refused() { if "${@:2}" 2>complaint; then false; else grep -e "$1" complaint || { cat complaint && false; }; fi; }

echo "An account that does not exist costs one channel"
printf '[channel.%s]\nwire = "loop"\nengine = "user"\nidle = "0"\n%s\n' c '' hers 'user = "no-such-user"' >lowlat.toml
lowlatd --no-module --config lowlat.toml 2>log &
daemon=$!
eventually grep -q 'is ready$' log
lowlatctl channel show hers | grep "^detail .*has not been made: user: 'no-such-user' is not valid"
lowlatctl stats | grep '^hers  *down'
refused "channel 'hers' has not been made" lowlatctl recv hers
# That does not hold up a reload, but a new mistake still changes nothing.
printf '[channel.new]\nwire = "loop"\nengine = "user"\nidle = "0"\n' >>lowlat.toml
kill -HUP $daemon
eventually lowlatctl channel show new
sed -i 's/channel.new/channel.renamed/; $a group = "misspelt"' lowlat.toml
kill -HUP $daemon
eventually grep -q "group: 'misspelt' is not valid" log
lowlatctl channel remove new
sed -i '/channel.hers/,$d' lowlat.toml
lowlatctl channel remove hers

echo "Output that cannot be written is an error, and costs no message"
seq 5 | lowlatctl send c
status=0
lowlatctl recv c --timeout 100ms <&- >&- || status=$?
[ $status -eq 1 ]
for command in 'recv c' 'stats --watch' 'channel list' --help; do
    refused 'cannot write' sh -c "lowlatctl $command >/dev/full"
done
diff <(lowlatctl recv c --count 5 --timeout 10s) <(seq 5)

echo "remove --save after remove"
add saved --save
lowlatctl channel remove saved
lowlatctl channel remove saved --save
[ ! -e conf.d/saved.toml ]
refused "no channel 'saved'" lowlatctl channel remove saved --save

echo "A configured channel takes the place of its namesake once that is removed"
add twin
printf '[channel.twin]\nwire = "loop"\nengine = "user"\nidle = "0"\nslots = 3\n' >conf.d/twin.toml
kill -HUP $daemon
eventually sh -c 'lowlatctl channel show twin | grep "settings are not applied: .*added by hand"'
lowlatctl channel remove twin
eventually sh -c 'lowlatctl channel show twin | grep "^state  *up"'
lowlatctl channel show twin | grep '^slots  *3 '

echo "SIGHUP fails nobody's command"
while kill -HUP $daemon; do sleep 0.002; done &
hups=$!
for _ in {1..150}; do lowlatctl channel show c >/dev/null; done
kill $hups

echo "Out of descriptors, lowlatd says so, and neither spins nor ends"
limit=$(prlimit --pid $daemon --nofile --output SOFT --noheadings)
prlimit --pid $daemon --nofile="$(find /proc/$daemon/fd -mindepth 1 | wc -l):"
refused 'too many open files for its limit' add more
refused 'too many open files for its limit' lowlatctl recv c
lowlatctl stats c >/dev/null
prlimit --pid $daemon --nofile=$((limit)):
echo hello | lowlatctl send c

echo "A reply that the bus will not take fails alone"
for number in {1..30}; do add "c$number"; done
refused . lowlatctl channel list
eventually grep -q 'has connected again' log
[ "$(lowlatctl recv c --count 1)" = hello ]
lowlatctl stats c16 >/dev/null

echo "If the bus itself goes, lowlatd ends, for systemd to start it again"
kill "$bus"
if wait $daemon; then false; fi
grep 'the system bus has gone' log
