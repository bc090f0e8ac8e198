#!/usr/bin/env bash
# SPDX-License-Identifier: MIT
# check.sh LIBRARY: the ABI is as pinned, nothing in it is unpinned, and the symbols are versioned.
set -euo pipefail
cd "$(dirname "$0")/../.."
pins=tests/abi/pinned.c

# With no padding, a new field cannot hide in a structure of the pinned size.
gcc -fsyntax-only -Wpadded -Werror -Iinclude/uapi -Ilibclient/include $pins

# shellcheck disable=SC2013 # they are words
for name in $(cat include/uapi/lowlat/abi/*.h | sed -nE 's/^struct (\w+) \{/\1/p; s/^\t(LOWLAT_\w+).*/\1/p'); do
    grep -qE "^(SIZE|VALUE)\($name," $pins || { echo "$name is not in $pins" && exit 1; }
done

diff <(nm -D --defined-only "$1" | awk '$2 == "T" { print $3 }' | sort) - <<'SYMBOLS'
lowlat_address_to@@LOWLAT_1
lowlat_arm@@LOWLAT_1
lowlat_check_crc@@LOWLAT_1
lowlat_claim@@LOWLAT_1
lowlat_close@@LOWLAT_1
lowlat_discard@@LOWLAT_1
lowlat_error@@LOWLAT_1
lowlat_fd@@LOWLAT_1
lowlat_flush@@LOWLAT_1
lowlat_forward@@LOWLAT_1
lowlat_get_info@@LOWLAT_1
lowlat_get_metadata@@LOWLAT_1
lowlat_memory@@LOWLAT_1
lowlat_open@@LOWLAT_1
lowlat_overrun@@LOWLAT_1
lowlat_parse_address@@LOWLAT_1
lowlat_receive@@LOWLAT_1
lowlat_release@@LOWLAT_1
lowlat_send@@LOWLAT_1
lowlat_sender@@LOWLAT_1
lowlat_stripe_arm@@LOWLAT_2
lowlat_stripe_claim@@LOWLAT_2
lowlat_stripe_close@@LOWLAT_2
lowlat_stripe_discard@@LOWLAT_2
lowlat_stripe_fd@@LOWLAT_2
lowlat_stripe_flush@@LOWLAT_2
lowlat_stripe_get_info@@LOWLAT_2
lowlat_stripe_member@@LOWLAT_2
lowlat_stripe_open@@LOWLAT_2
lowlat_stripe_receive@@LOWLAT_2
lowlat_stripe_release@@LOWLAT_2
lowlat_stripe_send@@LOWLAT_2
lowlat_unconfirmed@@LOWLAT_1
SYMBOLS
