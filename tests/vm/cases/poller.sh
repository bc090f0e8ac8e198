#!/bin/bash
# SPDX-License-Identifier: MIT
# A spinning poller is a good citizen, and survives CPU hot-plug and suspend.
# On both engines.
# shellcheck source=tests/vm/lib.sh
. "$ROOT/tests/vm/lib.sh"

runs_on() { [ "$(cut -d" " -f39 "/proc/$poller/task/$poller/stat")" = "$1" ]; }
is_bound() { grep -qx 'Cpus_allowed_list:.1' "/proc/$poller/status"; }

add c --wire hsb --slot-size 32 --reflect --idle never --cpu 1
add neighbour --wire loop --cpu 1
poller=$(poller_of 1)
is_bound
traffic c
expect_growth c tx_messages

echo 0 >/sys/devices/system/cpu/cpu1/online
within 30 runs_on 0
expect_growth c tx_messages
refused 1 'CPU 1 is offline' add x --wire loop --cpu 1
echo 1 >/sys/devices/system/cpu/cpu1/online
within 30 is_bound

# No deeper: the 9p device, which is this guest's root, does not come back from a suspend.
echo freezer >/sys/power/pm_test
echo 1 >/sys/module/suspend/parameters/pm_test_delay
echo freeze >/sys/power/state
expect_growth c tx_messages

stop_traffic
expect_stats c "rx_messages=$(value sent fpga.json)"
lowlatctl channel remove c
lowlatctl channel remove neighbour
within 10 gone "$poller"
