#!/bin/bash
# SPDX-License-Identifier: MIT
# Past the memory limit of lowlatd's cgroup, a channel is refused and nothing is killed.
# Slow.
# shellcheck source=tests/vm/lib.sh
. "$ROOT/tests/vm/lib.sh"

cgroups=/sys/fs/cgroup
[ -d $cgroups ] || skip "this kernel has no cgroups"
mountpoint -q $cgroups || mount -t cgroup2 none $cgroups
echo +memory >$cgroups/cgroup.subtree_control
mkdir -p $cgroups/small
echo 100M >$cgroups/small/memory.max
cat "$DAEMON_PID" >$cgroups/small/cgroup.procs
for ENGINE in kernel user; do
    refused 1 "cgroup has only .* left" add big --wire loop --slots 120 --slot-size 1MiB
    add fits --wire loop --slots 20 --slot-size 1MiB --idle 0
    lowlatctl channel remove fits
done
cat "$DAEMON_PID" >$cgroups/cgroup.procs
rmdir $cgroups/small
