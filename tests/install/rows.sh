# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# The slow rows of ./dev test --all: packages, other systems and other architectures.

INSTALL=$BUILD/install-test

row_packages() {
    need install-test
    "$ROOT/scripts/package.sh"
    lintian --fail-on error "$BUILD"/packages/*.deb
}

row_pip() {
    need install-test
    "$ROOT/tests/install/pip.sh" "$BUILD"
}

row_prometheus() {
    local tools=$CACHE/prometheus
    # Unpacked, because installing it would start a server.
    [ -e "$tools/usr/bin/promtool" ] || { apt_update && download_package "$tools" prometheus; }
    "$tools/usr/bin/promtool" check rules "$ROOT/packaging/lowlat.rules.yml"
    "$tools/usr/bin/promtool" test rules "$ROOT/tests/install/alerts.yml"
    boot 6.1 "$ROOT/scripts/vm/with-lowlat.sh" sh -ec '
        lowlatctl channel add a --wire hsb --slot-size 32 --reflect --turnaround-budget 4us
        lowlatctl channel add b --wire loop
        lowlat-fpga a --frames 100 --window 8 --sleep >/dev/null
        lowlatctl stats --prometheus' >"$BUILD/metrics"
    grep 'lowlat_rx_messages_total{channel="a"} 100' "$BUILD/metrics"
    "$tools/usr/bin/promtool" check metrics <"$BUILD/metrics"
}

# The guest cannot leave its status, so boot always fails, and shows the console.
row_suspend() {
    local console
    console=$(LOWLAT_VM_TIMEOUT=5m boot 6.1 "$ROOT"/{scripts/vm/with-lowlat.sh,tests/vm/suspend.sh} 2>&1) || true
    echo "$console"
    [[ $console == *"Every frame was answered, across a suspend"* ]]
}

row_unplug() { boot 6.1 "$ROOT"/{scripts/vm/with-lowlat.sh,tests/vm/unplug.sh}; }

# After row_packages.
row_outside() {
    rm -rf "$INSTALL"
    DESTDIR=$INSTALL/staged cmake --install "$BUILD"
    in_root "$(systemd_root)" tests/install/build-outside.sh "$INSTALL"
}

# After row_outside.
# shellcheck disable=SC2154 # choose_machine sets them
row_systemd() {
    local tree image
    tree=$(systemd_root)
    image=$tree.img
    if [ ! -e "$image" ]; then
        as_root mke2fs -q -t ext4 -d "$tree" "$image.new" 3G
        as_root mv "$image.new" "$image"
    fi
    rm -rf "$INSTALL"/{passed,log,card}
    cp -R "$BUILD/packages" "$ROOT"/{scripts,tests} "$INSTALL/"

    # systemd runs the test itself, so the image holds nothing of ours.
    local run='mount -t 9p -o trans=virtio job /mnt; /mnt/tests/install/guest.sh >>/mnt/log 2>&1'
    # The card has no driver until the test loads one.
    mkdir "$INSTALL/card"
    guest_nic=connectx choose_machine 6.1
    start_model "$INSTALL/card"
    add_connectx 6.1 "$INSTALL/card"
    "${qemu[@]}" -serial "file:$INSTALL/console" -drive "file=$image,format=raw,if=virtio,snapshot=on" \
        -kernel "$tree/vmlinuz" -initrd "$tree/initrd.img" \
        -virtfs "local,path=$INSTALL,mount_tag=job,security_model=none" \
        -append "$boot_options root=/dev/vda rw modprobe.blacklist=mlx5_core
            systemd.run=\"sh -c '$run'\"
            systemd.run_success_action=none systemd.run_failure_action=poweroff
            systemd.wants=multi-user.target" </dev/null
    cat "$INSTALL/log" || tail -n 40 "$INSTALL/console"
    [ -e "$INSTALL/passed" ]
}

# shellcheck disable=SC2016 # the inner shell expands it
row_debian13() {
    local tree
    tree=$(debian13_root)
    in_root "$tree" sh -ec 'cmake -B build/debian13 -G Ninja -DLOWLAT_WERROR=ON -DLOWLAT_TESTS=ON \
            -DLOWLAT_UNITY=ON -DCMAKE_CXX_FLAGS_RELEASE=-O2 -DCMAKE_CXX_COMPILER_LAUNCHER=ccache
        cmake --build build/debian13 -j "$(nproc)" -- -k 0
        ctest --test-dir build/debian13 --output-on-failure -E ring-header'
}

# main_job_on KERNEL PAGE-KIB
main_job_on() {
    boot "$1" "$ROOT/scripts/vm/with-lowlat.sh" sh -ec "
        grep -qE '^KernelPageSize: +$2 kB' /proc/self/smaps
        \"\$BUILD/arm64/tools/virtual-demo\"
        exec \"\$ROOT/scripts/vm/guest-demo.sh\""
}

row_arm64() { main_job_on 6.12-arm64 4; }
row_arm64-16k() { main_job_on 6.12-arm64-16k 16; }

row_connectx-demos() {
    local kernel
    for kernel in 6.1 6.12 7 6.12-arm64; do
        "$ROOT/scripts/demo.sh" --kernel $kernel --nic connectx | tee "$BUILD/demo.out"
        grep -q '10000 came by BlueFlame' "$BUILD/demo.out"
        grep -q 'read 0 WQEs and 0 payloads' "$BUILD/demo.out"
    done
}
