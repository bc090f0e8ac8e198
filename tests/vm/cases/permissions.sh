#!/bin/bash
# SPDX-License-Identifier: MIT
# Anyone reads; the channel's user and group attach; root configures.
# On both engines.
# shellcheck source=tests/vm/lib.sh
. "$ROOT/tests/vm/lib.sh"

# The bus admits only users that have a name.
printf '%s\n' stranger:x:1500:1500::/:/bin/sh member:x:1501:1501::/:/bin/sh >>/etc/passwd
stranger=(setpriv --reuid 1500 --regid 1500 --clear-groups)
member=(setpriv --reuid 1501 --regid 1501 --groups lowlat)

add shared --wire hsb --slot-size 32
add private --wire loop --user stranger

"${stranger[@]}" lowlatctl stats | grep >/dev/null '^shared '
"${stranger[@]}" lowlatctl channel show shared --json >show.json
expect_in show.json rkey=null 'qpn>0'
"${stranger[@]}" lowlatctl channel list --json >show.json
[ "$(grep -c '"rkey": null' show.json)" -eq 2 ]
refused 1 'sudo usermod -aG lowlat stranger' "${stranger[@]}" lowlat-echo shared
echo mine | "${stranger[@]}" lowlatctl send private

"${member[@]}" lowlatctl channel show shared --json >show.json
expect_in show.json 'rkey>0'
refused 1 'is for user stranger' "${member[@]}" lowlatctl recv private
refused 1 'only root.*sudo' "${member[@]}" lowlatctl channel add x --wire loop
refused 1 'only root.*sudo' "${member[@]}" lowlatctl channel remove shared
refused 1 'only root.*sudo' "${member[@]}" lowlatctl channel connect shared --peer 192.0.2.9 --qpn 2
attach shared "${member[@]}" lowlat-echo shared
fpga shared --frames 20
expect_stats shared uid=1501
