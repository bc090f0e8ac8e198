#!/bin/bash
# SPDX-License-Identifier: MIT
# In a guest: starts lowlatd with the NIC at 192.0.2.1, runs a command, and takes it all down again.
# It fails with status 125 on a kernel warning, a leak, a module that will not unload, or a fault
# that the ConnectX model found.

[ -e /run/job/job ] || { echo "This runs only inside ./dev vm" >&2 && exit 2; }
# shellcheck source=scripts/vm/guest-lib.sh
. "$(dirname "$0")/guest-lib.sh"

faults=0
fault() {
    echo "vm: $*" >&2
    faults=1
}

user_processes() { pgrep -v -P 0,2 | sort; }

end_new_processes() {
    local pid
    for pid in $(comm -13 <(echo "$processes_before") <(user_processes)); do
        kill -9 "$pid" 2>/dev/null && within 10 gone "$pid"
    done
}

take_down() {
    local name
    end_new_processes
    rm -rf /etc/lowlat
    lowlatd --unload || fault "the module cannot be unloaded"
    ! rdma resource show qp | grep lowlat >&2 || fault "a queue pair leaked"
    for name in /sys/class/infiniband/*; do
        # Only Soft-RoCE's devices have this.
        [ ! -e "$name/parent" ] || rdma link delete "${name##*/}"
    done
    ip -all netns delete
    for name in /sys/class/net/*; do
        # Loopback, a ConnectX and the link between two guests are not ours.
        [[ $name == */@(lo|eth*) ]] || ip link delete "${name##*/}" 2>/dev/null
    done
    [ "$(pinned_pages)" -eq "$pinned_before" ] || fault "pinned pages leaked"
}

check_kernel() {
    local scanner=/sys/kernel/debug/kmemleak
    if [ -e $scanner ] && [ -z "${SCAN_LATER:-}" ]; then
        { echo scan >$scanner && echo scan >$scanner; } || fault "kmemleak has given up"
        ! grep . $scanner >&2 || fault "kernel memory leaked"
        echo clear >$scanner
    fi
    dmesg --read-clear >/run/dmesg
    if grep -qE "$KERNEL_COMPLAINTS" /run/dmesg; then
        cat /run/dmesg >&2
        fault "the kernel warned"
    fi
}

processes_before=$(user_processes)
pinned_before=$(pinned_pages)

set_up_nic || fault "the NIC did not come up"

status=125
if start_daemon; then
    # Otherwise bash would announce it when the command kills the daemon.
    disown -a
    "$@"
    status=$?
fi
take_down
check_kernel
if [ -s $MODEL/faults ]; then
    fault "the ConnectX model found: $(head $MODEL/faults)"
    : >$MODEL/faults
fi
[ "$faults" -eq 0 ] || exit 125
exit "$status"
