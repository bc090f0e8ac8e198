#!/usr/bin/env bash
# SPDX-License-Identifier: MIT
# enter-root.sh TREE CHECKOUT CACHE CMD...: the inside of in_root(), in its own mount namespace.
set -euo pipefail

if [ "$(readlink /proc/self/ns/mnt)" = "$(readlink /proc/1/ns/mnt)" ]; then
    echo "This runs only under unshare -m" >&2
    exit 2
fi
tree=$1 checkout=$2 cache=$3 layer=$3/roots/layer
mkdir -p "$layer"
mount -t tmpfs layer "$layer"
mkdir "$layer"/{upper,work,root}
mount -t overlay -o "lowerdir=$tree,upperdir=$layer/upper,workdir=$layer/work" root "$layer/root"
for folder in /proc /dev /dev/pts "$checkout" "$cache"; do
    mkdir -p "$layer/root$folder"
    mount --bind "$folder" "$layer/root$folder"
done
# The tests read the list of CPUs.
mkdir -p "$layer/root/sys/devices/system"
mount --bind -o ro /sys/devices/system "$layer/root/sys/devices/system"
# No package may start a service from here.
printf '#!/bin/sh\nexit 101\n' | install -m 755 /dev/stdin "$layer/root/usr/sbin/policy-rc.d"

status=0
chroot "$layer/root" env -i -C "$checkout" PATH=/usr/sbin:/usr/bin HOME=/root LANG=C.UTF-8 \
    CCACHE_DIR="$cache/ccache-root" "${@:4}" || status=$?
[ -O "$checkout" ] || chown -R --no-dereference --reference="$checkout" "$checkout/build"
exit "$status"
