#!/bin/busybox sh
# SPDX-License-Identifier: MIT
# shellcheck shell=sh
# Mounts the host's root under a throwaway writable layer, and hands over to guest-init.sh.
set -e
/bin/busybox --install -s /bin

for module in /modules/*.ko; do
    [ ! -e "$module" ] || insmod "$module"
done

# Behind a virtio IOMMU, the two shared folders appear only some time after its driver has loaded.
mkdir /sys
mount -t sysfs sysfs /sys
for _ in $(seq 400); do
    set -- /sys/bus/virtio/devices/*/mount_tag
    [ $# -lt 2 ] || break
    sleep 0.05
done
umount /sys

ninep=trans=virtio,version=9p2000.L,msize=512000
mkdir /host /scratch /new
mount -t 9p -o "$ninep,ro,cache=loose" host /host
mount -t tmpfs scratch /scratch
mkdir /scratch/upper /scratch/work
system=$(cat /system)
mount -t overlay -o "lowerdir=/host$system,upperdir=/scratch/upper,workdir=/scratch/work" root /new

mount -t tmpfs -o mode=755 run /new/run
mkdir /new/run/job
cp /bin/busybox /new/run/
mount -t 9p -o "$ninep" job /new/run/job

# A guest of another architecture has a root of its own, and needs these of the host's.
[ -z "$system" ] || while read -r folder; do
    mkdir -p "/new$folder"
    mount --bind "/host$folder" "/new$folder"
done </new/run/job/host-folders
exec switch_root /new /bin/bash /run/job/guest-init.sh
