#!/bin/bash
# SPDX-License-Identifier: MIT
# agent.sh ENGINE HOST, in a guest: joins the other guest, then runs the scripts that the host
# leaves in /run/job, one after another.
export ENGINE=$1
# shellcheck source=scripts/vm/guest-lib.sh
. "$ROOT/scripts/vm/guest-lib.sh"
hasten_programs

rdma link delete rxe0
ip link delete dummy0
modprobe -a virtio_net sch_netem 8021q
ip link set eth0 mtu 4200 up
ip address add "192.0.2.$2/24" dev eth0
ip address add "fd00::$2/64" dev eth0 nodad
rdma link add rxe0 type rxe netdev eth0

mkdir /tmp/work
mkfifo /run/never
for ((step = 1; ; step++)); do
    until [ -e "/run/job/$step.sh" ]; do read -r -t 0.1 <>/run/never; done
    [ -s "/run/job/$step.sh" ] || break
    (
        # shellcheck source=tests/vm/lib.sh
        . "$ROOT/tests/vm/lib.sh"
        cd /tmp/work
        # shellcheck source=/dev/null
        . "/run/job/$step.sh"
    ) >"/run/job/$step.out" 2>&1
    echo $? >"/run/job/$step.status"
done
