#!/bin/bash
# SPDX-License-Identifier: MIT
# In a clean guest with systemd as PID 1: install, use, reboot, purge. It runs once for each boot.
export ROOT=/mnt
# shellcheck source=tests/vm/lib.sh
. "$ROOT/tests/vm/lib.sh"

member=(setpriv --reuid member --regid member --init-groups)
stranger=(setpriv --reuid stranger --regid stranger --init-groups)

add_nic() {
    modprobe -qa crc32_generic dummy rdma_rxe || true
    ip link add roce0 mtu 4200 type dummy
    ip link set roce0 up
    ip address add 192.0.2.1/24 dev roce0
    rdma link add rxe0 type rxe netdev roce0
}

echoes() {
    attach syndromes "$@" syndromes
    fpga syndromes --frames 100
    expect_channel syndromes state=up
    kill -9 "$(value pid show.json)"
    wait "$client" 2>/dev/null || true
}

install_and_configure() {
    echo "Two commands, from packages to statistics"
    apt-get install -y /mnt/packages/*.deb
    lowlatctl stats
    dkms status | grep 'lowlat.*installed'

    add_nic
    systemctl stop lowlatd
    printf '[channel.syndromes]\nwire = "hsb"\nslot_size = 32\n' >>/etc/lowlat/lowlat.toml
    systemctl start lowlatd
    channel_holds syndromes state=ready
    lowlatctl channel add saved --wire hsb --peer 192.0.2.7 --qpn 2 --save
    lowlatctl channel add unsaved --wire loop
    grep -qx 'CapEff:.0*5000' "/proc/$(systemctl show -P MainPID lowlatd)/status"

    systemd-analyze security lowlatd | tail -n 1
    systemd-analyze security --threshold=39 lowlatd >/dev/null
}

use_as_others() {
    echo "A member attaches; a stranger only reads"
    useradd -G lowlat member
    useradd stranger
    echoes "${member[@]}" lowlat-echo
    "${member[@]}" lowlatctl stats | grep '^syndromes .* 100 '
    "${stranger[@]}" lowlatctl stats | grep '^syndromes .* 100 '
    "${stranger[@]}" lowlatctl channel show syndromes --json >show.json
    expect_in show.json rkey=null
    refused 1 'usermod -aG lowlat stranger' "${stranger[@]}" lowlat-echo syndromes
    refused 1 'only root' "${stranger[@]}" lowlatctl channel remove syndromes

    echo "Programs built outside the tree"
    for program in /mnt/echo-{pkg-config,find-package,fetch-content}; do
        ldd "$program" | grep 'liblowlat-client.so.1 => .*/x86_64-linux-gnu/'
        echoes "$program"
    done

    echo "The Python package, and the provider for CUDA-Q"
    python3 /mnt/tests/install/installed.py syndromes libcudaq-realtime-bridge-lowlat.so

    echo "A container that has only /run/lowlat"
    mkdir -p box/run/lowlat
    ldd /usr/bin/lowlat-echo | grep -oE '/[^ ]+' | xargs cp --parents -t box /usr/bin/lowlat-echo
    echoes unshare --pid --net --mount --fork sh -c \
        'mount --bind /run/lowlat box/run/lowlat && exec chroot --userspec=1234:'"$(getent group lowlat | cut -d: -f3)"' box lowlat-echo "$@"' sh
}

replace_damaged_memory() {
    echo "A damaged file is emptied from inside the sandbox"
    attach syndromes lowlat-echo syndromes
    punch 4KiB
    exec 7<"$(client_memfd)"
    end "$client"
    if is_emptied; then fail "there was nothing to keep"; fi
    echoes lowlat-echo
    within 30 is_emptied || fail "the old file still has pages"
    exec 7<&-
}

change_under_traffic() {
    echo "Restart, reload and upgrade in mid-traffic"
    attach syndromes lowlat-echo syndromes
    expect_channel syndromes state=up
    local identity=("qpn=$(value qpn show.json)" "rkey=$(value rkey show.json)" "pid=$client")
    lowlat-fpga syndromes --frames 1000000 --interval 5ms --timeout 30s --sleep --json >fpga.json &
    traffic_pid=$!
    expect_growth syndromes tx_messages

    systemctl restart lowlatd
    printf '[channel.added]\nwire = "loop"\n' >/etc/lowlat/conf.d/added.toml
    systemctl reload lowlatd
    channel_holds added state=up
    echo 'slots = 0' >>/etc/lowlat/conf.d/added.toml
    if systemctl reload lowlatd; then fail "a bad file was accepted"; fi
    within 30 sh -c "journalctl -u lowlatd | grep 'added.toml:3: slots'"
    rm /etc/lowlat/conf.d/added.toml
    dpkg -i /mnt/packages/lowlatd_*.deb
    # What an upgrade of lowlat-dkms does before it builds; the files are kept for the next boot.
    tar -cf dkms.tar -C / var/lib/dkms "usr/lib/modules/$(uname -r)/updates"
    /var/lib/dpkg/info/lowlat-dkms.prerm upgrade
    systemctl restart lowlatd
    tar -xf dkms.tar -C /
    depmod

    expect_growth syndromes tx_messages
    stop_traffic
    grep -E '"(sent|answered)"' fpga.json
    expect_stats syndromes rx_lost=0 rx_dropped=0
    expect_channel syndromes "${identity[@]}"
    end "$client"

    echo "The watchdog is fed"
    local fed
    fed=$(systemctl show -P WatchdogTimestampMonotonic lowlatd)
    within 60 sh -c "[ \$(systemctl show -P WatchdogTimestampMonotonic lowlatd) -gt $fed ]"
}

# As on a GB10 when the cable goes in: the card appears as mlx5_0, and rdma-core's udev rule renames it.
plug_in_connectx() {
    echo "A ConnectX that appears late gets the channel that waits for its lasting name"
    local engine link
    for engine in kernel user; do
        printf '[channel.late-%s]\nwire = "hsb"\nengine = "%s"\ndevice = "rocep1s0"\nslot_size = 32\n' $engine $engine
        printf 'slots = 16\nreflect = true\nidle = "0"\n'
    done >/etc/lowlat/conf.d/late.toml
    systemctl reload lowlatd
    channel_holds late-kernel state=down

    # The rule runs only once lowlatd has seen the first name.
    udevadm control --stop-exec-queue
    modprobe -a mlx5_core mlx5_ib
    within 60 sh -c 'lowlatctl channel show late-kernel | grep >/dev/null "shows: mlx5_0"'
    udevadm control --start-exec-queue
    udevadm settle
    link=$(ls /sys/class/infiniband/rocep1s0/device/net)
    ip link set "$link" mtu 4200 arp off up
    ip address add 198.51.100.1/24 dev "$link"

    for engine in kernel user; do
        expect_channel late-$engine state=ready device=rocep1s0 datapath=direct
        fpga late-$engine --frames 20
    done
    rm /etc/lowlat/conf.d/late.toml
    systemctl reload lowlatd
}

return_and_purge() {
    echo "Channels return after a reboot, and wait for their NIC"
    within 120 systemctl -q is-active lowlatd
    channel_holds syndromes state=down
    lowlatctl tune apply --cpus 1 --huge-pages 0 >/dev/null
    echo 3 >/proc/irq/default_smp_affinity
    add_nic
    expect_channel saved state=up peer=192.0.2.7
    within 60 grep -qx '0*1' /proc/irq/default_smp_affinity || fail "the new NIC did not bring the tuning back"
    # It holds the journal's lock until it ends.
    within 60 sh -c 'systemctl show -P ActiveState lowlat-retune | grep >/dev/null -x inactive'
    lowlatctl tune revert
    [ "$(lowlatctl channel list | cut -d' ' -f1 | xargs)" = "CHANNEL saved syndromes" ]
    echoes "${member[@]}" lowlat-echo

    plug_in_connectx

    echo "Unloading and loading by hand"
    systemctl stop lowlatd
    lowlatd --unload
    lowlatd --load
    systemctl start lowlatd
    expect_channel saved state=up
    echo 1 >/sys/module/module/parameters/sig_enforce
    cp /usr/sbin/lowlatd /tmp/daemon

    echo "Purging, with live channels"
    tar -cf module.tar -C / "usr/lib/modules/$(uname -r)"/{updates,modules.dep.bin}
    apt-get purge -y 'lowlat*' 'liblowlat*' python3-lowlat
    [ ! -d /sys/module/lowlat ]
    if getent group lowlat || find / /run -xdev -iname '*lowlat*' | grep .; then
        fail "that was left behind"
    fi

    echo "A signature that the kernel will not take"
    tar -xf module.tar -C /
    refused 1 'Secure Boot.*mokutil --import /var/lib/dkms/mok.pub' /tmp/daemon --load
}

echo 1 >/sys/devices/system/cpu/cpu1/online
if [ ! -e /root/rebooted ]; then
    install_and_configure
    use_as_others
    replace_damaged_memory
    change_under_traffic
else
    return_and_purge
fi
if dmesg | grep -E "$KERNEL_COMPLAINTS"; then fail "the kernel warned"; fi

if [ -e /root/rebooted ]; then
    touch /mnt/passed
    systemctl poweroff
else
    touch /root/rebooted
    systemctl reboot
fi
