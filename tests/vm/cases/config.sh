#!/bin/bash
# SPDX-License-Identifier: MIT
# lowlat.toml, reloading it, and --save.
# shellcheck source=tests/vm/lib.sh
. "$ROOT/tests/vm/lib.sh"

reload() {
    : >"$DAEMON_LOG"
    kill -HUP "$(<"$DAEMON_PID")"
    within 30 grep -qE "$1" "$DAEMON_LOG" || fail "$(<"$DAEMON_LOG")"
}

mkdir /etc/lowlat
cat >/etc/lowlat/lowlat.toml <<'TOML'
[channel.kept]
wire = "hsb"
slot_size = 32
peer = "192.0.2.2"
qpn = 2

[channel.changed]
wire = "loop"
slots = 8

[channel.dropped]
wire = "loop"

[channel.later]
wire = "hsb"
device = "rxe9"
TOML
lowlatd --check | grep >/dev/null 'valid, 4 channels'
stop_daemon
start_daemon
expect_channel later state=down qpn=null
expect_channel kept state=up peer=192.0.2.2 "device=$DEVICE"
kept=("qpn=$(value qpn show.json)" "rkey=$(value rkey show.json)")
lowlatctl channel connect kept --peer 192.0.2.3 --qpn 4
lowlatctl channel add by-hand --wire loop

echo "A reload touches only what changed"
sed -i 's/slots = 8/slots = 9/; /channel.dropped/,+1d' /etc/lowlat/lowlat.toml
reload 'read .* again'
expect_channel changed slots=9
expect_channel kept "${kept[@]}" peer=192.0.2.3
[ "$(lowlatctl channel list | cut -d' ' -f1 | xargs)" = "CHANNEL by-hand changed kept later" ]

echo "A bad file changes nothing"
sed -i 's/slots = 9/slots = 10/; s/qpn = 2/qpn = "two"/' /etc/lowlat/lowlat.toml
reload "lowlat.toml:5: qpn: 'two' is not valid"
expect_channel changed slots=9
sed -i 's/"two"/2/' /etc/lowlat/lowlat.toml

echo "Nor does a replacement that cannot be made, or the namesake of a channel added by hand"
sed -i 's/slots = 10/slots = 65536\nslot_size = "1MiB"/' /etc/lowlat/lowlat.toml
printf '[channel.by-hand]\nwire = "loop"\nslots = 3\n' >>/etc/lowlat/lowlat.toml
reload "'by-hand' was added by hand.*limit on pinned memory"
expect_channel changed slots=9
expect_channel by-hand slots=1024
sed -i '/1MiB/d; s/65536/9/; /channel.by-hand/,$d; s/slot_size = 32/slot_size = 64/' /etc/lowlat/lowlat.toml
reload 'read .* again'
expect_channel kept slot_size=64 state=up
grep -q 'needs reprogramming' show.json

echo "A saved channel comes back with the module"
lowlatctl channel add saved --wire hsb --slots 7 --turnaround-budget 4us --group lowlat --save
lowlatctl channel connect saved --peer 192.0.2.4 --qpn 6 --save
refused 1 'defined at /etc/lowlat/lowlat.toml:1' \
    lowlatctl channel connect kept --peer 192.0.2.4 --qpn 6 --save
refused 0 'will return.*conf.d/saved.toml' lowlatctl channel remove saved
for name in by-hand changed kept later; do lowlatctl channel remove $name 2>/dev/null; done
stop_daemon
rmmod lowlat
start_daemon
expect_channel saved state=up slots=7 turnaround_budget_ns=4000 peer_qpn=6
lowlatctl channel remove saved --save
[ -z "$(ls /etc/lowlat/conf.d)" ]
