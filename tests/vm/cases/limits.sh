#!/bin/bash
# SPDX-License-Identifier: MIT
# The most memory, channels and slots that an engine takes, and one more.
# On both engines.
# Slow.
# shellcheck source=tests/vm/lib.sh
. "$ROOT/tests/vm/lib.sh"

# take NAME MIB: a channel of a little more than that.
take() { add "$1" --wire loop --slots "$2" --slot-size 1MiB; }

# expect_room MIB: the limit is within 3 MiB of that.
expect_room() {
    take most $(($1 - 3))
    refused 1 'limit on pinned memory' take more 4
    lowlatctl channel remove most
}

# The debug kernel can take longer to pin that much than D-Bus waits.
on_debug_kernel || expect_room "$(awk '/^MemTotal:/ { print int($2 / 4096) }' /proc/meminfo)"
if on_kernel_engine; then
    echo 8 >/sys/module/lowlat/parameters/max_pinned_mib
    expect_room 8
    echo 0 >/sys/module/lowlat/parameters/max_pinned_mib
fi

echo "The most channels"
mkdir -p /etc/lowlat
printf "[channel.c%d]\nwire = 'loop'\nengine = '$ENGINE'\nslots = 2\nslot_size = 8\nidle = '0'\ncpu = 1\n" \
    {1..1024} >/etc/lowlat/lowlat.toml
dbus-send --system --print-reply --reply-timeout=800000 --dest=org.lowlat.Daemon1 \
    /org/lowlat/Daemon1 org.lowlat.Daemon1.Reload
refused 1 'there are already 1024 channels, which is the most' add one-more --wire loop
# They come in several replies.
[ "$(lowlatctl stats --prometheus | grep '^lowlat_channel_info' | sort -u | wc -l)" -eq 1024 ]
echo last | lowlatctl send c1024
[ "$(lowlatctl recv c1024 --count 1)" = last ]

echo "The most slots, and the largest"
lowlatctl channel remove c1
refused 2 'use a whole number from 1 to 65536' add c1 --wire loop --slots 65537
refused 2 'use 1 to' add c1 --wire loop --slots 1 --slot-size $(((64 << 20) + 1))
add c1 --wire loop --slots 65536 --slot-size 8
seq 65536 | lowlatctl send c1
expect_stats c1 backlog=65536
