# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# What a guest needs for the modelled ConnectX: see docs/connectx-model.md.

# new_qemu ARCHITECTURE: prints, a word to a line, the start of a command that runs a QEMU with
# vfio-user. It has its own C library, so its own loader starts it.
new_qemu() {
    local tree libraries
    tree=$(new_qemu_root "qemu-system-$([ "$1" = aarch64 ] && echo arm || echo x86)")
    libraries=$tree/usr/lib/$(uname -m)-linux-gnu
    printf '%s\n' env "QEMU_MODULE_DIR=$libraries/qemu" "$libraries"/ld-linux-*.so.? \
        --library-path "$libraries" "$tree/usr/bin/qemu-system-$1" \
        -L "$tree/usr/share/qemu" -L "$tree/usr/share/seabios"
}

# start_model JOB: sets $model to its process id. It ends when its QEMU does.
start_model() {
    mkdir "$1/connectx"
    "$BUILD/tests/connectx-model" "$1/connectx" &
    model=$!
    until [ -S "$1/connectx/socket" ]; do
        kill -0 "$model" 2>/dev/null || die "the ConnectX model did not start"
        sleep 0.02
    done
}

# add_connectx KERNEL JOB: extends $qemu and $boot_options. The card is behind an IOMMU that forgets
# a page as soon as a driver unmaps it, so that the model sees any DMA to freed memory.
add_connectx() {
    local card
    if is_arm64 "$1"; then
        qemu+=(-device virtio-iommu-pci)
    else
        qemu+=(-device 'intel-iommu,caching-mode=on,intremap=off')
        boot_options+=" intel_iommu=on"
    fi
    # Otherwise the driver starts by making thousands of memory keys.
    boot_options+=" iommu.strict=1 iommu.passthrough=0 mlx5_core.prof_sel=0"
    # The guest waits for each write to a register, so the model sees memory as it was just then.
    card=$(jq -cn --arg path "$2/connectx/socket" '{driver: "vfio-user-pci", bus: "card-port",
        socket: {type: "unix", $path}, "x-no-posted-writes": true, "x-msg-timeout": 60000}')
    qemu+=(-machine memory-backend=ram -object 'memory-backend-memfd,id=ram,size=2G,share=on'
        -device 'pcie-root-port,id=card-port,chassis=1' -device "$card")
}
