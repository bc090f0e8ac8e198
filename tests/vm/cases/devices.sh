#!/bin/bash
# SPDX-License-Identifier: MIT
# Links and devices come and go under traffic, and D-Bus says so.
# On both engines.
# shellcheck source=tests/vm/lib.sh
. "$ROOT/tests/vm/lib.sh"

# The bus drops a connection that has not said hello in time. lowlatd has two, and this is a third.
[ "$(dbus-send --system --print-reply --dest=org.freedesktop.DBus / org.freedesktop.DBus.ListNames |
    grep -c '":1\.')" -eq 3 ]

bus=(dbus-send --system --print-reply --dest=org.lowlat.Daemon1 /org/lowlat/Daemon1)
"${bus[@]}" org.freedesktop.DBus.Introspectable.Introspect >introspection
grep -q '<method name="GetStats">' introspection
grep -q '<signal name="ChannelStateChanged">' introspection
refused 1 'org.lowlat.Error.Invalid: wire: it is missing' \
    "${bus[@]}" org.lowlat.Daemon1.AddChannel string:c dict:string:string:slots,1 boolean:false

dbus-monitor --system "type=signal,member=ChannelStateChanged" >signals &
within 30 grep -q NameLost signals

add c --wire hsb --slot-size 32
attach c lowlat-echo-c --sleep c
fpga c --frames 20
expect_channel c state=up
qpn=$(value qpn show.json)

echo "A link flap keeps the queue pair"
ip link set "$LINK" down
expect_channel c state=down
ip link set "$LINK" up
expect_channel c state=up "qpn=$qpn" generation=1
fpga c --frames 20
# Soft-RoCE in Linux 6.12.122 fails every queue pair as its link goes down. The device may then
# refuse the path, so that the channel shows "failed" until lowlatd tries again.
stats_hold c
flap='down up'
holds stats.json qp_resets=0 || flap='down (failed )?up'

echo "A device that goes and returns is a new generation"
remove_device
expect_channel c state=down qpn=null
add_device
expect_channel c state=up generation=2 "pid=$client"
grep -q 'needs reprogramming' show.json
fpga c --frames 20
expect_channel c detail=null

echo "Removal under an attached client"
lowlatctl channel remove c
if wait "$client"; then fail "the client did not notice"; fi

within 30 grep -q removed signals
states=$(sed -nE 's/.*string "(down|ready|up|failed|removed)"/\1/p' signals | xargs)
[[ $states =~ ^ready\ up\ .*$flap\ .*down\ .*ready\ up\ .*removed$ ]] || fail "$states"
