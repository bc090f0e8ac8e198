#!/usr/bin/env bash
# SPDX-License-Identifier: MIT
# shellcheck source=scripts/lib.sh
. "$(dirname "$0")/lib.sh"
# shellcheck source=scripts/vm/boot.sh
. "$ROOT/scripts/vm/boot.sh"

take_guest_options "$@"
[ ${#arguments[@]} -eq 0 ] || die "usage: ./dev demo [--kernel V] [--nic rxe|connectx]" 2

if [ $# -eq 0 ]; then
    reason=$(why_no_guest)
    if [ -n "$reason" ]; then
        say "No guest can run here: $reason"
        say "So this runs the user engine on the virtual NIC, and leaves out the module, lowlatd and any driver"
        need compilers libraries
        build_programs virtual-demo
        exec "$BUILD/tools/virtual-demo"
    fi
fi

need_guest
nic="Soft-RoCE for a NIC"
[ "$guest_nic" = rxe ] || nic="a model of a ConnectX under the stock mlx5 driver"
say "The guest is Linux $guest_kernel in QEMU, with $nic"
boot "$guest_kernel" "$ROOT/scripts/vm/with-lowlat.sh" "$ROOT/scripts/vm/guest-demo.sh"
