#!/usr/bin/env bash
# SPDX-License-Identifier: MIT
# shellcheck source=scripts/lib.sh
. "$(dirname "$0")/lib.sh"
# shellcheck source=scripts/vm/boot.sh
. "$ROOT/scripts/vm/boot.sh"

take_kernel_option "$@"
[ ${#arguments[@]} -eq 0 ] || die "usage: ./dev demo [--kernel V]" 2
need compilers libraries vm guest
say "The guest is Linux $guest_kernel in QEMU, with Soft-RoCE for a NIC"
boot "$guest_kernel" "$ROOT/scripts/vm/with-lowlat.sh" "$ROOT/scripts/vm/guest-demo.sh"
