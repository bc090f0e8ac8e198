# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# The guest's NIC, which has 192.0.2.1: Soft-RoCE on a dummy link, or the modelled ConnectX.

MODEL=/run/job/connectx
on_connectx() { [ -d $MODEL ]; }

# GID_INDEX is that of the address, for RoCEv2.
if on_connectx; then
    export DEVICE=mlx5_0 LINK=eth0 GID_INDEX=3
else
    export DEVICE=rxe0 LINK=dummy0 GID_INDEX=1
fi

connectx_function() { dirname "$(grep -lx 0x15b3 /sys/bus/pci/devices/*/vendor)"; }

# connectx REQUEST...: asks the model, which takes a write to this byte of the card as its cue.
connectx() {
    : "${connectx_config:=$(connectx_function)/config}"
    echo "$*" >$MODEL/request
    : >$MODEL/reply
    dd if=/dev/zero of="$connectx_config" bs=1 seek=240 count=1 conv=notrunc status=none
    cat $MODEL/reply
}

has_gid() { grep -qs ffff:c000:0201 "/sys/class/infiniband/$DEVICE/ports/1/gids/$GID_INDEX"; }

# Without ARP, a case can name peers that do not exist.
configure_link() {
    within 20 ip link set "$LINK" mtu 4200 arp off up 2>/dev/null
    ip address replace 192.0.2.1/24 dev "$LINK"
}

add_device() {
    if on_connectx; then
        modprobe mlx5_ib
    else
        rdma link add rxe0 type rxe netdev dummy0
    fi
    within 20 has_gid
}

remove_device() { if on_connectx; then rmmod mlx5_ib; else rdma link delete rxe0; fi; }

# The whole of a ConnectX's driver, and lowlat's module that depends on it.
unload_driver() {
    remove_device
    [ ! -d /sys/module/lowlat_mlx5 ] || rmmod lowlat_mlx5
    rmmod mlx5_core
}

# add_shaped_link N RATE: a cable between the devices nearN, at 198.18.N.1, and farN, at 198.18.N.2.
add_shaped_link() {
    local end link
    echo 1 >/proc/sys/net/ipv4/conf/all/accept_local
    ip link add "near$1" mtu 4200 type veth peer name "far$1" mtu 4200
    for end in near=1 far=2; do
        link=${end%=*}$1
        ip address add "198.18.$1.${end#*=}/24" dev "$link"
        ip link set "$link" up
        tc qdisc add dev "$link" root tbf rate "$2" burst 9000 limit 1000000
        rdma link add "$link" type rxe netdev "$link"
    done
}

set_up_nic() {
    if on_connectx; then
        modprobe mlx5_core
        ip -4 address flush dev "$LINK"
    else
        ip link add dummy0 type dummy 2>/dev/null
    fi
    configure_link && add_device
}
