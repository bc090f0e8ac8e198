#!/bin/bash
# SPDX-License-Identifier: MIT
# Malformed attach, D-Bus, ioctl and netlink requests, beside a channel that must not notice.
# On both engines.
# shellcheck source=tests/vm/lib.sh
. "$ROOT/tests/vm/lib.sh"

add c --wire loop --slots 4
neighbour
figures "$faults" bad-attach 1 300 c
figures "$faults" bad-bus 1 300
if on_kernel_engine; then
    figures "$faults" bad-ioctl 1 2000
    figures "$faults" bad-netlink 1 1000
fi
check_neighbour
[ "$(lowlatctl stats --json | grep -c '"name"')" -eq 2 ]
