#!/bin/bash
# SPDX-License-Identifier: MIT
# A lost account, a memory limit, a full disk: one thing fails, with its cause, and is tried again.
# Slow.
# shellcheck source=tests/vm/lib.sh
. "$ROOT/tests/vm/lib.sh"

reload() { dbus-send --system --print-reply --dest=org.lowlat.Daemon1 /org/lowlat/Daemon1 org.lowlat.Daemon1.Reload; }
# table NAME SLOTS [LINE...]: of 1 MiB each.
table() { printf '%s\n' "[channel.$1]" 'wire = "loop"' 'idle = "0"' 'slot_size = "1MiB"' "slots = $2" "${@:3}"; }
config=/etc/lowlat/lowlat.toml
mkdir /etc/lowlat

echo "An account is deleted, and comes back"
echo 'alice:x:4242:4242::/:/bin/false' >>/etc/passwd
{ table hers 1 'user = "alice"' && table theirs 1 'user = "alice"' 'engine = "user"' && table other 1; } >$config
reload
sed -i '/^alice:/d' /etc/passwd
stop_daemon
start_daemon
expect_channel hers state=up "detail=user 'alice' no longer exists"
expect_channel theirs state=down
echo hello | lowlatctl send other
echo 'alice:x:4242:4242::/:/bin/false' >>/etc/passwd
expect_channel theirs state=up detail=null
sed -i '/^alice:/d' /etc/passwd

echo "A CPU is offline, and comes back"
table early 1 'cpu = 1' >$config
reload
echo 0 >/sys/devices/system/cpu/cpu1/online
table late 1 'cpu = 1' >>$config
refused 1 'CPU 1 is offline' reload
lowlatctl channel show early | grep >/dev/null '^detail .*CPU 1 is offline, so the poller shares another'
echo 1 >/sys/devices/system/cpu/cpu1/online
expect_channel late state=up detail=null

echo "Memory moves between channels in one reload, and a channel waits for room"
most=/sys/module/lowlat/parameters/max_pinned_mib
before=$(<$most)
echo 16 >$most
{ table a 1 && table z 12; } >$config
reload
{ table a 12 && table z 1; } >$config
reload
expect_channel a slots=12
{ table a 12 && table z 12; } >$config
refused 1 'limit on pinned memory.*keeps trying' reload
expect_channel z slots=1
echo "$before" >$most
expect_channel z slots=12 detail=null
: >$config
reload

echo "More slots than a completion queue has entries"
for ENGINE in kernel user; do
    add many --wire ud --slots 65536 --slot-size 8 --idle 0
    echo hello | lowlatctl send many --peer 192.0.2.1 --qpn "$(qpn_of many)"
    expect_stats many rx_dropped=0 tx_messages=1
    lowlatctl channel remove many
done

echo "A disk that is full, and then read-only"
is_tuned() { [ -e /run/lowlat-tune/journal ]; }
mount -t tmpfs -o size=16k small /etc/lowlat
trap 'lowlatctl tune revert; umount /etc/lowlat' EXIT
add kept --wire loop --slots 2 --idle 0 --save
cat /dev/zero >/etc/lowlat/fill 2>/dev/null || true
refused 1 "No space left.*channel 'more' was not added" add more --wire loop --save
refused 1 'tune.conf: No space left.*the host is tuned, but only until' lowlatctl tune apply --persist --huge-pages 0
is_tuned
rm /etc/lowlat/fill
lowlatctl tune apply --persist --huge-pages 0
mount -o remount,ro /etc/lowlat
refused 1 'cannot delete .*tune.conf: Read-only.*next boot applies it' lowlatctl tune revert --persist
if is_tuned; then fail "the live tuning stayed"; fi
refused 1 'cannot delete .*kept.toml: Read-only.*nothing was removed' lowlatctl channel remove kept --save
expect_channel kept state=up
