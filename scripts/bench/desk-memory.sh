#!/usr/bin/env bash
# SPDX-License-Identifier: MIT
# Inside `lowlatctl desk`: prints the most KiB that the recorder held for a large record and for one
# of a tenth of its size, then the same for lowlat-fpga as it replays them.
set -euo pipefail
cd "$LOWLAT_RUN_DIR"

lowlatctl channel add c --wire hsb --device virtual --slot-size 64
lowlat-echo --sleep c 2>/dev/null &
until lowlatctl channel show c | grep >/dev/null '^attached .*pid'; do sleep 0.1; done
pace=(--window 256 --interval 0 --timeout 20s --sleep)
for frames in 500000 50000; do
    lowlatctl record c $frames.pcapng 2>/dev/null &
    until [ -s $frames.pcapng ]; do sleep 0.1; done
    lowlat-fpga c --frames $frames "${pace[@]}" >/dev/null
    recorded+=("$(awk '/^VmHWM/ { print $2 }' /proc/$!/status)")
    kill $!
    wait $!
    command time -o peak -f %M lowlat-fpga c --input $frames.pcapng "${pace[@]}" >/dev/null
    replayed+=("$(<peak)")
done
echo "${recorded[@]}" "${replayed[@]}"
