#!/bin/bash
# SPDX-License-Identifier: MIT
# record-in-guest.sh VERSION: prints a tar file for record.sh. $ROOT is the release's tree, and
# $HELPERS is today's build folder.
here=$(dirname "$0")
# shellcheck source=tests/vm/lib.sh
. "$ROOT/tests/vm/lib.sh"
# shellcheck source=tests/release/surface.sh
. "$here/surface.sh"
# shellcheck source=tests/release/wires.sh
. "$here/wires.sh"

export LC_ALL=C
BUILD=$HELPERS
users=$BUILD/tests/release/users/$1-static
exec 3>&1 >&2
mkdir stored

remove_channels() {
    lowlatctl channel list | awk 'NR > 1 { print $1 }' | xargs -n 1 lowlatctl channel remove --save
}

# Between them, these have every setting.
record_configuration() {
    local save=(--idle 0 --save)
    lowlatctl channel add saved-hsb --wire hsb --device rxe0 --slots 12 --slot-size 300 --cpu 0 --batch 3 \
        --turnaround-budget 4.5us --metadata --traffic-class 0x68 --user nobody --group lowlat --save
    lowlatctl channel connect saved-hsb --peer 192.0.2.2 --qpn 6 --save
    lowlatctl channel add saved-rc --wire rc --slots 4 --peer 192.0.2.3 --qpn 7 --psn 8 --mtu 1024 "${save[@]}"
    lowlatctl channel add saved-listener --wire rc --slots 4 --listen 192.0.2.1:7490 --reflect \
        --allow 192.0.2.0/24,fd00::/64 "${save[@]}"
    lowlatctl channel add saved-dialler --wire rc --slots 4 --dial 192.0.2.1:7490 --engine user "${save[@]}"
    lowlatctl channel add saved-ud --wire ud --slots 4 --qkey 0x1234 --multicast 239.1.1.1 --idle 2ms --save
    cp -r /etc/lowlat/conf.d "$ROOT/packaging/lowlat.toml" stored/
    lowlatctl channel list --json | jq '.channels | map({key: .name, value: ({wire, engine, device, slots,
        slot_size, batch, idle_ns, turnaround_budget_ns, reflect, metadata, user, group, traffic_class,
        listen, dial, allow, qkey, multicast, file} + if .name == "saved-hsb" then {cpu, peer, peer_qpn}
        elif .name == "saved-rc" then {peer, peer_qpn, mtu} else {} end)}) | from_entries' >stored/settings.json
    remove_channels
}

# The guest has no GPU, so one snapshot is of a made-up topology.
record_snapshots() {
    lowlatctl channel add spinning --wire loop --idle never
    lowlatctl doctor --save >stored/snapshot-live.json
    remove_channels
    lowlatctl doctor - --save >stored/snapshot-topology.json <<'XML'
<system><cpu numaid="0"><pci busid="0000:10:00.0" class="0x060400" link_speed="32.0 GT/s PCIe" link_width="16">
<pci busid="0000:12:00.0" class="0x030200" vendor="0x10de" device="0x2330" link_speed="32.0 GT/s PCIe"
 link_width="16"><gpu dev="0" gdr="1"/></pci>
<pci busid="0000:13:00.0" class="0x020000" vendor="0x15b3" device="0x1021" link_speed="16.0 GT/s PCIe"
 link_width="8"><nic><net name="mlx5_0" port="1" speed="400000" gdr="0"/></nic></pci>
</pci></cpu></system>
XML
}

record_tuning() {
    lowlatctl tune apply --cpus 1 --huge-pages 3 --persist
    cp /etc/lowlat/tune.conf /run/lowlat-tune/journal stored/
    lowlatctl tune revert --persist
}

# Each daemon's first two lines, as a relay between them saw them.
record_greetings() {
    /run/busybox nc -l -p 7491 -e sh -c 'tee dialler | /run/busybox nc 192.0.2.1 7490 | tee listener' &
    lowlatctl channel add listener --wire rc --slots 4 --listen 192.0.2.1:7490
    lowlatctl channel add dialler --wire rc --slots 4 --dial 192.0.2.1:7491
    within 30 grep -q join listener
    head -n 2 dialler >stored/greeting-dialler.json
    head -n 2 listener >stored/greeting-listener.json
    remove_channels
}

# The bytes of "é" have their top bits set, which the tagged form has to move.
record_rings() {
    printf '%s\n' one 'éééééééééééééééé' "$(printf 'too long for a descriptor; %.0s' 1 2 3 4)" >stored/ring.txt
    lowlatctl channel add ring --wire loop --slots 4 --slot-size 128
    lowlatctl send ring <stored/ring.txt
    for form in plain tagged; do "$BUILD/tests/release/ring-image" ring $form | gzip -n >stored/ring-$form.gz; done
    remove_channels
}

record_surface() {
    list_anywhere /usr/local/lib/liblowlat-client.so "$users" stored/snapshot-*.json >stored/surface.txt
    measure_loop latency --count 50 --budget 60s >stored/bench.json
    for ENGINE in kernel user; do
        add_wires
        answers "$users/c" frames plain
        "$users/c" messages plain
        "$users/c" datagrams plain
        list_engine >stored/surface-$ENGINE.txt
        remove_channels
        rm attached
    done
}

for part in configuration snapshots tuning greetings rings surface; do "record_$part"; done
tar -c stored >&3
