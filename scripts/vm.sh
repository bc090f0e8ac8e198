#!/usr/bin/env bash
# SPDX-License-Identifier: MIT
# shellcheck source=scripts/lib.sh
. "$(dirname "$0")/lib.sh"
# shellcheck source=scripts/vm/boot.sh
. "$ROOT/scripts/vm/boot.sh"

take_guest_options "$@"
if [ "${arguments[0]:-}" != -- ] || [ ${#arguments[@]} -lt 2 ]; then
    die "usage: ./dev vm [--kernel V] [--nic rxe|connectx] -- CMD [ARGUMENT...]" 2
fi
need_guest
boot "$guest_kernel" "$ROOT/scripts/vm/with-lowlat.sh" "${arguments[@]:1}"
