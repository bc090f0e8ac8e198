# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# Boots a throwaway guest that sees the host's files, and has no network.

# shellcheck source=scripts/vm/kernel.sh
. "$ROOT/scripts/vm/kernel.sh"
# shellcheck source=scripts/vm/connectx.sh
. "$ROOT/scripts/vm/connectx.sh"

guest_nic=rxe
PATH=$PATH:/usr/sbin:/sbin

# Lets lowlatd find the modules by name. The guest lays the current build over these copies.
index_module() {
    local kernel=$1 module=$2 release modules
    release=$(<"$kernel/release")
    modules=$kernel/lib/modules/$release
    ! grep -qs '^updates/lowlat_mlx5.ko' "$modules/modules.dep" || return 0
    mkdir -p "$modules/updates"
    cp "${module%.ko}"{,_mlx5}.ko "$modules/updates/"
    depmod -b "$kernel" "$release"
}

make_initramfs() {
    local kernel=$1 system=$2 tree=$3 count=10 path
    local drivers=(virtio_pci virtio_console 9pnet_virtio 9p overlay)
    ! is_arm64 "${kernel##*/}" || drivers+=(virtio_iommu)
    mkdir -p "$tree"/{bin,modules}
    # Unpacked, because installing it would replace the host's own busybox.
    local busybox=${system:-$CACHE/busybox}
    [ -e "$busybox/bin/busybox" ] || { apt_update && download_package "$busybox" busybox-static; }
    cp "$busybox/bin/busybox" "$tree/bin/"
    echo "$system" >"$tree/system"
    install -m 755 "$ROOT/scripts/vm/initramfs-init.sh" "$tree/init"
    while read -r path; do
        count=$((count + 1))
        xzcat -f "$path" >"$tree/modules/$count.ko"
    done < <(modprobe -d "$kernel" -S "$(<"$kernel/release")" -C /dev/null --show-depends \
        -a "${drivers[@]}" |
        awk '$1 == "insmod" && !seen[$2]++ { print $2 }')
    (cd "$tree" && find . | cpio -o -H newc --quiet)
}

# Sets $qemu to the start of a command for that kernel, and $boot_options to its command line.
choose_machine() {
    local architecture=x86_64 words
    ! is_arm64 "$1" || architecture=aarch64
    words=qemu-system-$architecture
    [ "$guest_nic" = rxe ] || words=$(new_qemu $architecture)
    mapfile -t qemu <<<"$words"
    qemu=(timeout --foreground "${LOWLAT_VM_TIMEOUT:-0}" "${qemu[@]}")
    # QEMU can run stale code on one CPU while another patches it, as a booting kernel often does.
    boot_options="quiet panic=-1 oops=panic softlockup_panic=1 mitigations=off cryptomgr.notests maxcpus=1"
    # It translates a program anew at each new address.
    boot_options+=" norandmaps"
    # Zeroing each allocation takes time, and would hide memory that the module forgot to clear.
    boot_options+=" init_on_alloc=0"
    if is_arm64 "$1"; then
        qemu+=(-M virt -accel 'tcg,thread=multi' -cpu 'max,pauth-impdef=on')
        boot_options+=" console=ttyAMA0"
    else
        qemu+=(-M q35)
        if [ "${LOWLAT_KVM:-}" = 1 ]; then
            qemu+=(-accel kvm -cpu host)
        else
            # With ERMS the guest copies by "rep movsb", which QEMU runs a byte at a time.
            # Linux 6.1 does not boot on a CPU that has FSRM without ERMS.
            qemu+=(-accel 'tcg,thread=multi' -cpu 'max,la57=off,erms=off,fsrm=off')
        fi
        # An unstable clock source would turn every clock read into a system call.
        boot_options+=" console=ttyS0 tsc=reliable"
    fi
    qemu+=(-smp 2 -m 2G -nodefaults -display none)
}

run_qemu() {
    local name=$1 kernel=$2 job=$3 share=security_model=none,multidevs=remap
    choose_machine "$name"
    [ "$guest_nic" = rxe ] || add_connectx "$name" "$job"
    [ -z "${boot_link:-}" ] || qemu+=(-netdev "socket,id=link,$boot_link"
        -device "virtio-net-pci,netdev=link,mac=${boot_mac:-},host_mtu=4200,romfile=")
    exec "${qemu[@]}" -no-reboot -pidfile "$job/qemu.pid" -serial "file:$job/console" \
        -kernel "$kernel/vmlinuz" -initrd "$job/initramfs" -append "$boot_options" \
        -virtfs "local,path=/,mount_tag=host,readonly=on,$share" \
        -virtfs "local,path=$job,mount_tag=job,$share" \
        -device virtio-serial-pci \
        -chardev "file,id=out,path=$job/stdout" -device virtserialport,chardev=out,name=stdout \
        -chardev "file,id=err,path=$job/stderr" -device virtserialport,chardev=err,name=stderr
}

# One oops tends to cause others, and only the first tells why.
show_console() { grep -a -m 1 -B 10 -A 70 -E 'Unable to handle|Internal error|BUG|Oops' "$1" || tail -n 80 "$1"; }

# boot KERNEL CMD...: runs CMD as root in the current folder, and gives its output and status.
# $guest_nic is rxe or connectx.
# For a pair of guests, $boot_link and $boot_mac make an eth0, and $boot_job is their /run/job.
boot() (
    local name=$1 system='' programs=$BUILD kernel module job guest='' model='' folder=$PWD
    local command=("${@:2}")
    if [ "$guest_nic" = connectx ]; then
        build_programs connectx-model
        choose_machine "$name"
    fi
    if is_arm64 "$name"; then
        need arm64
        system=$(arm64_root)
        programs=$BUILD/arm64
        # shellcheck disable=SC2034 # build_programs reads it
        cmake_options=(--toolchain "$ROOT/scripts/arm64.cmake" -DCMAKE_SYSROOT="$system"
            -DLOWLAT_TESTS=OFF)
    fi
    BUILD=$programs build_programs
    [ "$programs" = "$BUILD" ] || BUILD=$programs build_programs virtual-demo
    kernel=$(kernel_dir "$name")
    module=$(build_module "$name")
    index_module "$kernel" "$module"

    job=${boot_job:-$(mktemp -d)}
    trap 'kill $guest $model 2>/dev/null || true; rm -rf "$job"' EXIT
    make_initramfs "$kernel" "$system" "$job/tree" >"$job/initramfs"
    cp "$ROOT/scripts/vm/guest-init.sh" "$job/"
    printf '%s\n' "$ROOT" "$kernel" "$folder" >"$job/host-folders"
    # shellcheck disable=SC2034 # the guest reads it
    local host_path=$PATH
    declare -p ROOT BUILD programs host_path kernel module folder command >"$job/job"
    mkfifo "$job/stdout" "$job/stderr"

    [ "$guest_nic" = rxe ] || start_model "$job"
    run_qemu "$name" "$kernel" "$job" </dev/null &
    guest=$!
    # Opened for writing too, so that the readers end even if QEMU never starts.
    # shellcheck disable=SC2094
    exec 3<>"$job/stdout" 4<>"$job/stderr" 5<"$job/stdout" 6<"$job/stderr"
    cat <&5 3>&- 4>&- &
    cat <&6 >&2 3>&- 4>&- &
    wait "$guest" || true
    [ -z "$model" ] || kill "$model" 2>/dev/null || true
    guest='' model=''
    exec 3>&- 4>&-
    wait

    ! grep -s . "$job/connectx/faults" >&2 || die "the ConnectX model found the faults above" 125
    if [ ! -s "$job/status" ]; then
        [ ! -e "$job/console" ] || show_console "$job/console" >&2
        die "the guest stopped before the command ended; its console is above" 125
    fi
    exit "$(<"$job/status")"
)

# Takes "--kernel V" and "--nic N" off the front of "$@" into $guest_kernel and $guest_nic, leaving
# the rest in $arguments.
# shellcheck disable=SC2034 # the caller reads them
take_guest_options() {
    guest_kernel=6.1
    while true; do
        case ${1:-} in
        --kernel | --nic) printf -v "guest_${1#--}" %s "${2:-}" && shift $(($# > 1 ? 2 : 1)) ;;
        --kernel=* | --nic=*) set -- "${1%%=*}" "${1#*=}" "${@:2}" ;;
        *) break ;;
        esac
    done
    [[ " $KERNELS " == *" $guest_kernel "* ]] ||
        die "--kernel: '$guest_kernel' is not valid; use one of: $KERNELS" 2
    [[ $guest_nic == @(rxe|connectx) ]] || die "--nic: '$guest_nic' is not valid; use rxe or connectx" 2
    arguments=("$@")
}
