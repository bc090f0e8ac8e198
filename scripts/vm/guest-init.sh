#!/bin/bash
# SPDX-License-Identifier: MIT
# PID 1 of a guest: makes a small system out of the host's files, runs the job and powers off.

# The job sets these.
declare ROOT BUILD programs host_path kernel module folder command
# shellcheck source=/dev/null
. /run/job/job
export PATH=/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin:$host_path HOME=/root LANG=C.UTF-8 ROOT BUILD

set_up() {
    mount -t proc proc /proc
    mount -t sysfs sys /sys
    mount -t devtmpfs dev /dev
    mount -t debugfs debug /sys/kernel/debug
    mkdir -p /dev/shm /dev/pts /{run,var/lib}/dbus "$modules" /etc/dbus-1/system.d
    mount -t tmpfs shm /dev/shm
    mount -t devpts pts /dev/pts
    ln -s /proc/self/fd /dev/fd
    ln -s fd/0 /dev/stdin && ln -s fd/1 /dev/stdout && ln -s fd/2 /dev/stderr
    ip link set lo up

    mount --bind "$kernel/$modules" "$modules"
    mount --bind "$module" "$modules/updates/lowlat.ko"
    mount --bind "${module%.ko}_mlx5.ko" "$modules/updates/lowlat_mlx5.ko"
    cp "$programs"/bin/* /usr/local/bin/
    cp -P "$programs"/lib/* /usr/local/lib/
    cp "$ROOT/packaging/org.lowlat.Daemon1.conf" /etc/dbus-1/system.d/
    grep -q '^lowlat:' /etc/group || echo 'lowlat:x:64790:' >>/etc/group
    # The host's own set-up must not leak in.
    rm -rf /etc/lowlat /etc/modprobe.d
    dbus-uuidgen --ensure
    dbus-daemon --system --nosyslog --nopidfile

    modprobe -qa crc32_generic dummy ib_uverbs rdma_rxe || true
    echo 1 >/sys/devices/system/cpu/cpu1/online
}

port() { echo "/dev/$(basename "$(dirname "$(grep -lx "$1" /sys/class/virtio-ports/*/name)")")"; }

modules=/lib/modules/$(uname -r)
(set -e && set_up)
# shellcheck disable=SC2181 # "set -e" has no effect inside a condition
if [ $? -eq 0 ] && cd "$folder"; then
    # Through pipes, because a port can be opened only once, and commands open /dev/stderr.
    mkfifo /run/stdout /run/stderr
    cat /run/stdout >"$(port stdout)" &
    out=$!
    cat /run/stderr >"$(port stderr)" &
    err=$!
    "${command[@]}" >/run/stdout 2>/run/stderr </dev/null
    echo $? >/run/job/status
    wait "$out" "$err"
fi
exec /run/busybox poweroff -f
