#!/bin/bash
# SPDX-License-Identifier: MIT
# doctor finds a device that a container cannot open, and two ports in one subnet.
# Only on Soft-RoCE: it adds a second device.
# Slow.
# shellcheck source=tests/vm/lib.sh
. "$ROOT/tests/vm/lib.sh"

# without FOLDER TEXT: with that folder emptied, doctor says so.
without() {
    # shellcheck disable=SC2016 # the inner shell expands it
    unshare -m sh -c 'mount -t tmpfs none "$0" && lowlatctl doctor' "$1" >report || true
    grep -A 1 '^error: verbs-unusable' report | grep >/dev/null "$2" || fail "$(<report)"
}

without /dev/infiniband 'device node /dev/infiniband/uverbs'
without /etc/libibverbs.d 'no provider'

ip link add dummy1 mtu 4200 up type dummy
ip address add 192.0.2.11/24 dev dummy1
rdma link add rxe1 type rxe netdev dummy1
finds_same_subnet() {
    lowlatctl doctor >report || true
    grep -q '^warning: same-subnet' report
}
within 30 finds_same_subnet || fail "$(<report)"

# The settings are as printed.
sysctl -a -r 'conf.all.(arp_ignore|arp_announce|rp_filter)$' >before.conf
eval "$(grep -o "printf 'net.ipv4[^|]*" report)" >cure.conf
sysctl -qp cure.conf
! finds_same_subnet || fail "$(<report)"
sysctl -qp before.conf
rdma link del rxe1
ip link del dummy1
