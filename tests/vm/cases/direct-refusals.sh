#!/bin/bash
# SPDX-License-Identifier: MIT
# The firmware refuses each command of a direct channel's life in turn.
# On both engines.
# Only on a ConnectX.
# Slow.
# shellcheck source=tests/vm/lib.sh
. "$ROOT/tests/vm/lib.sh"

trap 'connectx fail-command 0; connectx spare-command 0' EXIT

# For a process, mlx5_ib ignores a refused DESTROY_QP. Linux then leaks the CQs and their pinned pages
# whatever the process does, so only the module's own queues are tested with it.
commands=(0x400 0x401 0x500 0x502 0x503 0x504 0x50a)
if on_kernel_engine; then commands+=(0x501); else connectx spare-command 0x501; fi

# Returns whether the Nth command came. A refusal may cost the channel, but nothing else.
live_with_refusal() {
    connectx fail-command "$1"
    if add c --wire hsb --slot-size 32 --slots 16 --reflect --idle 0 --direct on \
        --peer 192.0.2.1 --qpn 2 2>complaint; then
        lowlatctl channel remove c
    else
        grep -q "channel 'c'\|$DEVICE" complaint || fail "$(<complaint)"
    fi
    connectx failed-command | tee -a refused | grep >/dev/null .
}

# The first pass meets the proof's commands, until one attempt gets through them.
for pass in first second; do
    for ((nth = 1; ; nth++)); do live_with_refusal $nth || break; done
    connectx fail-command 0
    connectx objects >$pass
done
figures echo "$(wc -l <refused) commands refused: $(sort -u refused | xargs)"
for command in "${commands[@]}"; do grep -qx "$command" refused; done

# A process's objects go when it closes the device, which the user engine does with its last channel.
holds second "qps=$(value qps first)" "cqs=$(value cqs first)" || fail "queues leaked: $(paste first second)"
add c --wire hsb --slot-size 32 --reflect --idle 0 --direct on
fpga c --frames 10
