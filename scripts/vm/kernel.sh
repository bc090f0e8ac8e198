# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# Guest kernels, unpacked into the cache so that the host's own boot is left alone.
# Each has: vmlinuz, release, headers (a kbuild tree) and lib/modules.

export KERNELS="6.1 6.12 debug"

first_dependency() {
    apt-cache depends "$1" | awk -v pattern="$2" '$1 ~ /Depends:/ && $2 ~ pattern { print $2; exit }'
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
    download_package "$dir" "linux-image-$release" "$headers" "$common" "$kbuild"

    if [ -d "$dir/usr/lib/modules" ]; then
        rm -rf "${dir:?}/lib"
        ln -s usr/lib "$dir/lib"
    fi
    PATH=$PATH:/usr/sbin:/sbin depmod -b "$dir" "$release"
    # Debian's header tree names its common half by absolute path.
    sed -i "s|/usr/src/|$dir/usr/src/|g" "$dir/usr/src/$headers/Makefile"
    ln -s "usr/src/$headers" "$dir/headers"
    ln -s "boot/vmlinuz-$release" "$dir/vmlinuz"
    echo "$release" >"$dir/release"
}

build_debug_kernel() {
    local dir=$1 source
    need kernel
    source=$(linux_source)
    say "Building a kernel with KASAN, lockdep and kmemleak in $dir (about ten minutes, once)"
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
        case $name in
        6.1) fetch_debian_kernel "$dir" linux-headers-amd64 ;;
        6.12) fetch_debian_kernel "$dir" linux-headers-6.12-amd64 ;;
        debug) build_debug_kernel "$dir" ;;
        esac
    fi
    echo "$dir"
}

# build_module NAME [MAKE ARGUMENT...]: builds lowlat.ko for that guest kernel; prints its path.
build_module() {
    local name=$1 kernel tree=$BUILD/kernel/$1
    shift
    kernel=$(kernel_dir "$name")
    # Kbuild writes beside the sources, so give it a tree of links to them.
    mkdir -p "$tree"
    find "$tree" -xtype l -delete
    cp -rsf "$ROOT"/{Kbuild,VERSION,core,include,kernel} "$tree"
    quietly "$tree/build.log" make -C "$kernel/headers" M="$tree" -j"$(nproc)" W=1 \
        KCFLAGS=-Werror CONFIG_DEBUG_INFO_BTF_MODULES= "$@" modules
    echo "$tree/lowlat.ko"
}
