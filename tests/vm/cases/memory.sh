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

    memfd=$(find "/proc/$client/fd" -lname '*memfd:lowlat*')
    if truncate -s 0 "$memfd" 2>/dev/null; then fail "the memory is not sealed"; fi
    fallocate --punch-hole --offset 0 --length 2MiB "$memfd"
    end "$client"

    attach $name lowlat-echo-c --sleep $name
    fpga $name --frames 20
    expect_channel $name generation=2 "qpn=$qpn"
    end "$client"
done

echo "A hole in huge pages that cannot be filled again"
attach huge lowlat-echo-c --sleep huge
kill -STOP "$client"
fallocate --punch-hole --offset 0 --length 2MiB "$(find "/proc/$client/fd" -lname '*memfd:lowlat*')"
echo 0 >/proc/sys/vm/nr_hugepages
fpga_alone huge --frames 5
end "$client"
echo 8 >/proc/sys/vm/nr_hugepages
attach huge lowlat-echo-c --sleep huge
fpga huge --frames 20
expect_channel huge generation=3
end "$client"

if on_kernel_engine; then
    stop_daemon
    refused 1 'in use' rmmod lowlat
    start_daemon
fi
lowlatctl channel remove huge
[ "$(free_huge_pages)" -eq 8 ]
echo 0 >/proc/sys/vm/nr_hugepages
