# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# Guest kernels, unpacked into the cache so that the host's own boot is left alone.
# Each has: vmlinuz, release, headers (a kbuild tree) and lib/modules.

# shellcheck source=scripts/roots.sh
. "$ROOT/scripts/roots.sh"

export KERNELS="6.1 6.12 7 6.12-arm64 6.12-arm64-16k debug"

is_arm64() { [[ $1 == *-arm64* ]]; }

first_dependency() {
    apt-cache depends "$1" | awk -v pattern="$2" '$1 ~ /Depends:/ && $2 ~ pattern { print $2; exit }'
}

# Prints why this machine can have no guest, or nothing if it can.
why_no_guest() {
    local architecture known=linux-headers-6.12-amd64
    if ! command -v apt-get >/dev/null; then
        echo "guests are made with apt, which this machine lacks"
    elif architecture=$(dpkg --print-architecture) && [ "$architecture" != amd64 ]; then
        echo "guests run this machine's own programs, which must be for amd64, not $architecture"
    elif [ ! -e "$CACHE/kernels/6.1/release" ] && apt_update &&
        [ -z "$(first_dependency $known '^linux-headers-' 2>/dev/null)" ]; then
        echo "the guests' kernels come from Debian 12, and this machine's apt does not know $known"
    fi
}

# For a command that is nothing without a guest.
need_guest() {
    local reason
    reason=$(why_no_guest)
    [ -z "$reason" ] || die "no guest can run here: $reason"
    need compilers libraries vm guest
}

finish_unpacked_kernel() {
    local dir=$1 release=$2
    if [ -d "$dir/usr/lib/modules" ]; then
        rm -rf "${dir:?}/lib"
        ln -s usr/lib "$dir/lib"
    fi
    PATH=$PATH:/usr/sbin:/sbin depmod -b "$dir" "$release"
    ln -sr "$(find "$dir" -type f -name 'vmlinuz*' | sed -n 1p)" "$dir/vmlinuz"
    echo "$release" >"$dir/release"
}

fetch_debian_kernel() {
    local dir=$1 meta=$2 headers release common kbuild
    apt_update
    headers=$(first_dependency "$meta" '^linux-headers-')
    [ -n "$headers" ] || die "apt does not know $meta; the guest kernels come from Debian 12"
    release=${headers#linux-headers-}
    common=$(first_dependency "$headers" '^linux-headers-.*-common')
    kbuild=$(first_dependency "$headers" '^linux-kbuild-')
    say "Downloading Linux $release into $dir"
    download_package "$dir" "linux-image-$release" "$headers" "$common"
    # Kbuild's tools run on the host, whatever the kernel is for.
    (unset APT_CONFIG apt_updated && apt_update && download_package "$dir" "$kbuild")

    # Debian's header tree names its common half by absolute path.
    sed -i "s|/usr/src/|$dir/usr/src/|g" "$dir/usr/src/$headers/Makefile"
    ln -s "usr/src/$headers" "$dir/headers"
    finish_unpacked_kernel "$dir" "$release"
}

# Its headers need Debian 13's compiler, so they stay in that tree.
fetch_backported_kernel() {
    local dir=$1 tree deb release
    tree=$(debian13_root)
    for deb in "$tree"/linux-*.deb; do dpkg -x "$deb" "$dir"; done
    release=$(basename "$dir"/usr/lib/modules/*)
    cp "$tree/usr/lib/modules/$release"/modules.* "$dir/usr/lib/modules/$release/"
    [[ $release == 7.* ]] || die "Debian 13's backports now hold Linux $release, not 7.x"
    finish_unpacked_kernel "$dir" "$release"
}

build_debug_kernel() {
    local dir=$1 source
    need debug-kernel
    source=$(linux_source)
    say "Building a kernel with KASAN, lockdep and kmemleak in $dir (about 15 minutes, once)"
    local make=(make -C "$source" O="$dir/headers" -j"$(nproc)")
    quietly "$dir/build.log" "${make[@]}" tinyconfig
    quietly "$dir/build.log" "$source/scripts/kconfig/merge_config.sh" -m -O "$dir/headers" \
        "$dir/headers/.config" "$ROOT/scripts/vm/debug-kernel.config"
    quietly "$dir/build.log" "${make[@]}" olddefconfig
    quietly "$dir/build.log" "${make[@]}" bzImage modules
    quietly "$dir/build.log" "${make[@]}" INSTALL_MOD_PATH="$dir" modules_install
    ln -s headers/arch/x86/boot/bzImage "$dir/vmlinuz"
    cp "$dir/headers/include/config/kernel.release" "$dir/release"
}

# kernel_dir NAME: prints the folder of that guest kernel, fetching or building it first if need be.
kernel_dir() {
    local name=$1 dir=$CACHE/kernels/$1
    if [ "$name" = debug ]; then
        dir+=-$(grep -E '^(# )?CONFIG_' "$ROOT/scripts/vm/debug-kernel.config" | sort | sha256sum | cut -c1-8)
    fi
    if [ ! -e "$dir/release" ]; then
        rm -rf "$dir"
        mkdir -p "$dir"
        case $name in
        6.1) fetch_debian_kernel "$dir" linux-headers-amd64 ;;
        6.12) fetch_debian_kernel "$dir" linux-headers-6.12-amd64 ;;
        7) fetch_backported_kernel "$dir" ;;
        6.12-arm64*) (use_arm64_apt; fetch_debian_kernel "$dir" "linux-headers-$name") ;;
        debug) build_debug_kernel "$dir" ;;
        esac
    fi
    echo "$dir"
}

# build_module NAME [MAKE ARGUMENT...]: builds the modules for that guest kernel; prints lowlat.ko's path.
build_module() {
    local name=$1 kernel tree=$BUILD/kernel/$1
    shift
    kernel=$(kernel_dir "$name")
    # Kbuild writes beside the sources, so give it a tree of links to them.
    mkdir -p "$tree"
    find "$tree" -xtype l -delete
    cp -rsf "$ROOT"/{Kbuild,VERSION,core,include,kernel} "$tree"
    local make=(make -C "$kernel/headers")
    if [ "$name" = 7 ]; then
        make=(in_root "$(debian13_root)" make -C "/usr/src/linux-headers-$(<"$kernel/release")")
    elif is_arm64 "$name"; then
        need arm64
        make+=(ARCH=arm64 CROSS_COMPILE=aarch64-linux-gnu-)
    fi
    quietly "$tree/build.log" "${make[@]}" M="$tree" -j"$(nproc)" W=1 KCFLAGS=-Werror \
        CONFIG_DEBUG_INFO_BTF_MODULES= OFED_DIR= "$@" modules
    ! grep -i 'warning:' "$tree/build.log" | grep -v 'compiler differs' >&2 ||
        die "the module built with warnings for Linux $name"
    echo "$tree/lowlat.ko"
}
