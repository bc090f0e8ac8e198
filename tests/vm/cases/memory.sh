#!/bin/bash
# SPDX-License-Identifier: MIT
# Huge pages, and a client that damages its channel's memory.
# On both engines.
# shellcheck source=tests/vm/lib.sh
. "$ROOT/tests/vm/lib.sh"

free_huge_pages() { awk '/HugePages_Free/ { print $2 }' /proc/meminfo; }

echo 5 >/proc/sys/vm/nr_hugepages
add huge --wire hsb --slots 256
[ "$(free_huge_pages)" -eq 3 ]
add small --wire hsb --slot-size 32

for name in huge small; do
    attach $name lowlat-echo-c --sleep $name
    fpga $name --frames 20
    expect_channel $name generation=1
    qpn=$(value qpn show.json)

    if truncate -s 0 "$(client_memfd)" 2>/dev/null; then fail "the memory is not sealed"; fi
    punch 2MiB
    end "$client"

    attach $name lowlat-echo-c --sleep $name
    fpga $name --frames 20
    expect_channel $name generation=2 "qpn=$qpn"
    end "$client"
done

echo "A hole in huge pages that cannot be filled again"
attach huge lowlat-echo-c --sleep huge
kill -STOP "$client"
punch 2MiB
echo 0 >/proc/sys/vm/nr_hugepages
fpga_alone huge --frames 5
end "$client"
echo 8 >/proc/sys/vm/nr_hugepages
attach huge lowlat-echo-c --sleep huge
fpga huge --frames 20
expect_channel huge generation=3
end "$client"

echo "A client that keeps the damaged file keeps none of its pages"
attach huge lowlat-echo-c --sleep huge
punch 2MiB
exec 7<"$(client_memfd)"
end "$client"
if is_emptied; then fail "there was nothing to keep"; fi
attach huge lowlat-echo-c --sleep huge
within 30 is_emptied || fail "the old file still has pages"
exec 7<&-

echo "But an attached one keeps them, even if its device returns and wants fresh memory"
add held --wire hsb --slot-size 32
first_client=$client
attach held lowlat-echo-c --sleep held
punch 4KiB
exec 7<"$(client_memfd)"
remove_device
expect_channel held state=down qpn=null
add_device
is_refused() { channel_holds held && grep -q busy show.json; }
within 30 is_refused || fail "$(<show.json)"
if is_emptied; then fail "memory in use was emptied"; fi
end "$client"
within 30 is_emptied
expect_channel held state=ready
exec 7<&-
client=$first_client

if on_kernel_engine; then
    echo "Fresh memory needs no room under the limit"
    echo 1 >/sys/module/lowlat/parameters/max_pinned_mib
    punch 2MiB
    end "$client"
    attach huge lowlat-echo-c --sleep huge
    fpga huge --frames 20
    expect_channel huge generation=6
    echo 0 >/sys/module/lowlat/parameters/max_pinned_mib
fi
end "$client"

if on_kernel_engine; then
    stop_daemon
    refused 1 'in use' rmmod lowlat
    start_daemon
fi
lowlatctl channel remove huge
are_all_free() { [ "$(free_huge_pages)" -eq 8 ]; }
within 30 are_all_free
echo 0 >/proc/sys/vm/nr_hugepages
