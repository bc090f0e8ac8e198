#!/bin/bash
# SPDX-License-Identifier: MIT
# guest-stripes.sh RATE, in a guest: a stripe over one to four links, each shaped to RATE. Prints
# the result of lowlatctl bench.
set -euo pipefail
# shellcheck source=scripts/vm/guest-lib.sh
. "$ROOT/scripts/vm/guest-lib.sh"

for link in 1 2 3 4; do add_shaped_link $link "$1"; done
lowlatctl bench bandwidth --wire rc --device far1,far2,far3,far4 \
    --peer-device near1,near2,near3,near4 --window 8 --rounds 4 --duration 8s --timeout 30s --json
