#!/bin/bash
# SPDX-License-Identifier: MIT
# Each mistake gets one message that says what to do, and changes nothing.
# On both engines.
# shellcheck source=tests/vm/lib.sh
. "$ROOT/tests/vm/lib.sh"

add=(add c --wire hsb)
refused 2 "--slots: '0' is not valid; use a whole number from 1 to 4096" "${add[@]}" --slots 0
refused 2 "--slot-size: '1GiB' is not valid; use 1 to" "${add[@]}" --slot-size 1GiB
refused 2 "--cpu: '99' is not valid; use one of this host's CPUs: 0-1" "${add[@]}" --cpu 99
refused 2 "--user: 'nemo' is not valid" "${add[@]}" --user nemo
refused 2 "--qpn: it is missing" "${add[@]}" --peer 192.0.2.2
refused 2 "'--slotz' is not valid here; add takes: .*--slots, " "${add[@]}" --slotz 1
refused 2 "--wire: 'tcp' is not valid; use hsb, rc, ud or loop" lowlatctl channel add c --wire tcp
refused 2 "'a/b' is not a valid channel name" lowlatctl channel add a/b --wire loop
refused 2 "'stat' is not valid here; lowlatctl takes: stats, " lowlatctl stat
refused 1 "no RDMA device 'mlx5_9'.*rdma link.*$DEVICE" "${add[@]}" --device mlx5_9
refused 1 "limit on pinned memory" "${add[@]}" --slots 4096 --slot-size 1MiB
refused 1 "no channel 'c'; see: lowlatctl channel list" lowlatctl stats c
refused 1 "no channel 'c'" lowlat-echo c
refused 1 "already running" lowlatd
refused 1 "already running" lowlatd --unload
[ "$(lowlatctl channel list | wc -l)" -eq 1 ]

"${add[@]}"
refused 1 "already exists" "${add[@]}"
refused 1 "is ready, not up" lowlatctl send c
attach c lowlat-echo-c --sleep c
refused 1 "held by lowlat-echo-c \(pid $client, user root\)" lowlatctl recv c
end "$client"
lowlatctl channel remove c

remove_device
refused 1 "no RDMA device; .*sudo rdma link add" "${add[@]}"

stop_daemon
refused 1 "lowlatd is not running.*sudo systemctl start lowlatd" lowlatctl stats
refused 1 "lowlatd is not running.*sudo systemctl start lowlatd" lowlat-echo c
refused 1 "only root.*sudo systemctl start lowlatd" setpriv --reuid 65534 lowlatd

rmmod lowlat
printf '[channel.a]\nwire = "loop"\nbatch = 100\n' >bad.toml
refused 2 "bad.toml:3: batch: '100' is not valid; use .* 1 to 64" lowlatd --config bad.toml
[ ! -d /sys/module/lowlat ]
refused 1 "module is not installed.*sudo dkms" \
    unshare -m sh -c 'mount -t tmpfs none /lib/modules && exec lowlatd'

echo "A host with no module runs the user engine"
mkdir /etc/lowlat
printf '[channel.a]\nwire = "hsb"\nengine = "user"\nreflect = true\n' >/etc/lowlat/lowlat.toml
mount -t tmpfs none /lib/modules
lowlatd --load 2>/dev/null && start_daemon
umount /lib/modules
refused 1 "set engine to user; .*module is not installed" lowlatctl channel add b --wire loop
add_device
expect_channel a state=ready engine=user
fpga a --frames 20
[ ! -d /sys/module/lowlat ]
