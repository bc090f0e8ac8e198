#!/bin/bash
# SPDX-License-Identifier: MIT
# The pollers' CPU is taken out of the machine in mid-traffic. It does not return, so this is no case.
# shellcheck source=tests/vm/upheavals.sh
. "$ROOT/tests/vm/upheavals.sh"

cpu=/sys/devices/system/cpu/cpu1
start_traffic kernel user
echo 1 >$cpu/firmware_node/eject
within 60 test ! -e $cpu || fail "the CPU is still there"
end_traffic
refused 2 "this host's CPUs: 0" add x --wire loop --cpu 1
