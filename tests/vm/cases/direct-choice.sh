#!/bin/bash
# SPDX-License-Identifier: MIT
# When a channel takes the direct path, and what lowlatctl says when it does not.
# On both engines.
# Only on a ConnectX.
# shellcheck source=tests/vm/lib.sh
. "$ROOT/tests/vm/lib.sh"

hsb=(--wire hsb --slot-size 32 --slots 16 --reflect --idle 0)
trap 'connectx cable in; connectx sends-to-self on; connectx combining on' EXIT

# stays_on_verbs PATTERN: "auto" works and gives that reason, and "on" is refused with it.
stays_on_verbs() {
    refused 1 "cannot take the direct path on '$DEVICE': .*$1" add c "${hsb[@]}" --direct on
    add c "${hsb[@]}"
    expect_channel c state=ready datapath=verbs blueflame=null
    lowlatctl channel show c | grep >/dev/null "^datapath *verbs, since .*$1"
    { lowlatctl doctor || true; } | grep >/dev/null "Channel c uses verbs, since"
    fpga c --frames 10
    lowlatctl channel remove c
}

echo "The proof fails"
connectx sends-to-self off
stays_on_verbs 'did not come back whole'
connectx sends-to-self on

echo "Without a link it shows nothing, so the channel waits for one"
connectx cable out
add c "${hsb[@]}"
expect_channel c state=down qpn=null "detail=the link of $DEVICE is down; see: rdma link"
connectx cable in
expect_channel c state=ready datapath=direct generation=1
lowlatctl channel remove c

if on_kernel_engine; then
    echo "The module parameter"
    echo 0 >/sys/module/lowlat/parameters/direct
    stays_on_verbs 'module parameter is off'
    echo 1 >/sys/module/lowlat/parameters/direct

    echo "lowlat.ko serves without the second module"
    rmmod lowlat_mlx5
    mkdir -p /etc/modprobe.d
    echo 'install lowlat_mlx5 /bin/false' >/etc/modprobe.d/absent.conf
    stays_on_verbs 'lowlat_mlx5 .*is not available'
    rm -r /etc/modprobe.d
fi

reload_driver() {
    unload_driver
    set_up_nic
}

# works_without_blueflame FIELD=VALUE...
works_without_blueflame() {
    add c "${hsb[@]}" --direct on
    expect_channel c datapath=direct blueflame=false blueflame_arrived=0 "$@"
    fpga c --frames 10
    expect_counts c blueflames=0 wqe_reads=10
    { lowlatctl doctor || true; } | grep >/dev/null "Channel c is direct, without BlueFlame"
    lowlatctl channel remove c
}

echo "A CPU that does not combine the stores is slower, still right, and reported"
connectx combining off
# So that the path is proved again.
remove_device
add_device
works_without_blueflame

echo "The same if the driver's own test finds that, and so gives processes no BlueFlame register"
reload_driver
if on_kernel_engine; then works_without_blueflame; else works_without_blueflame blueflame_tried=0; fi
connectx combining on
reload_driver

if on_kernel_engine; then
    echo "The benchmark sets each engine against itself on verbs"
    lowlatctl bench latency --compare --reflect --rounds 1 --count 10 --json >bench.json
    jq -e '.points[0].contenders | map([.name, .datapath, .blueflame]) == [
        ["kernel", "direct", true], ["kernel-verbs", "verbs", null],
        ["user", "direct", true], ["user-verbs", "verbs", null],
        ["plain", "verbs", null], ["control", "verbs", null]]' bench.json || fail "$(<bench.json)"
fi
