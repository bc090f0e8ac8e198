# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# Boots a throwaway guest that sees the host's files, and has no network.

# shellcheck source=scripts/vm/kernel.sh
. "$ROOT/scripts/vm/kernel.sh"

PATH=$PATH:/usr/sbin:/sbin

# Lets lowlatd find the module by name. The guest lays the current build over this copy.
index_module() {
    local kernel=$1 module=$2 release modules
    release=$(<"$kernel/release")
    modules=$kernel/lib/modules/$release
    ! grep -qs '^updates/lowlat.ko' "$modules/modules.dep" || return 0
    mkdir -p "$modules/updates"
    cp "$module" "$modules/updates/"
    depmod -b "$kernel" "$release"
}

make_initramfs() {
    local kernel=$1 tree=$2 count=10 path
    mkdir -p "$tree"/{bin,modules}
    cp "$(command -v busybox)" "$tree/bin/"
    install -m 755 "$ROOT/scripts/vm/initramfs-init.sh" "$tree/init"
    while read -r path; do
        count=$((count + 1))
        xzcat -f "$path" >"$tree/modules/$count.ko"
    done < <(modprobe -d "$kernel" -S "$(<"$kernel/release")" -C /dev/null --show-depends \
        -a virtio_pci virtio_console 9pnet_virtio 9p overlay |
        awk '$1 == "insmod" && !seen[$2]++ { print $2 }')
    (cd "$tree" && find . | cpio -o -H newc --quiet)
}

run_qemu() {
    local kernel=$1 job=$2 share=security_model=none,multidevs=remap
    local machine=(-M q35 -accel 'tcg,thread=multi' -cpu 'max,la57=off')
    [ "${LOWLAT_KVM:-}" != 1 ] || machine=(-M q35 -accel kvm -cpu host)
    local options="console=ttyS0 quiet panic=-1 mitigations=off cryptomgr.notests"
    # An unstable clock source would turn every clock read into a system call.
    options+=" tsc=reliable"
    # QEMU can run stale code on one CPU while another patches it, as a booting kernel often does.
    options+=" maxcpus=1"

    exec timeout --foreground "${LOWLAT_VM_TIMEOUT:-0}" \
        qemu-system-x86_64 "${machine[@]}" -smp 2 -m 2G -nodefaults -display none -no-reboot \
        -kernel "$kernel/vmlinuz" -initrd "$job/initramfs" -append "$options" \
        -serial "file:$job/console" \
        -virtfs "local,path=/,mount_tag=host,readonly=on,$share" \
        -virtfs "local,path=$job,mount_tag=job,$share" \
        -device virtio-serial-pci \
        -chardev "file,id=out,path=$job/stdout" -device virtserialport,chardev=out,name=stdout \
        -chardev "file,id=err,path=$job/stderr" -device virtserialport,chardev=err,name=stderr
}

# boot KERNEL CMD...: runs CMD as root in the current folder, and gives its output and status.
boot() (
    local name=$1 kernel module job qemu='' folder=$PWD command=("${@:2}")
    kernel=$(kernel_dir "$name")
    module=$(build_module "$name")
    index_module "$kernel" "$module"

    job=$(mktemp -d)
    trap '[ -z "$qemu" ] || kill "$qemu" 2>/dev/null; rm -rf "$job"' EXIT
    make_initramfs "$kernel" "$job/tree" >"$job/initramfs"
    cp "$ROOT/scripts/vm/guest-init.sh" "$job/"
    declare -p ROOT BUILD kernel module folder command >"$job/job"
    mkfifo "$job/stdout" "$job/stderr"

    run_qemu "$kernel" "$job" </dev/null &
    qemu=$!
    # Opened for writing too, so that the readers end even if QEMU never starts.
    # shellcheck disable=SC2094
    exec 3<>"$job/stdout" 4<>"$job/stderr" 5<"$job/stdout" 6<"$job/stderr"
    cat <&5 3>&- 4>&- &
    cat <&6 >&2 3>&- 4>&- &
    wait "$qemu" || true
    qemu=
    exec 3>&- 4>&-
    wait

    if [ ! -s "$job/status" ]; then
        [ ! -e "$job/console" ] || tail -n 80 "$job/console" >&2
        die "the guest stopped before the command ended; its console is above" 125
    fi
    exit "$(<"$job/status")"
)

# Takes "--kernel V" off the front of "$@" into $guest_kernel, leaving the rest in $arguments.
# shellcheck disable=SC2034 # the caller reads both
take_kernel_option() {
    guest_kernel=6.1
    case ${1:-} in
    --kernel) guest_kernel=${2:-} && shift $(($# > 1 ? 2 : 1)) ;;
    --kernel=*) guest_kernel=${1#*=} && shift ;;
    esac
    [[ " $KERNELS " == *" $guest_kernel "* ]] ||
        die "--kernel: '$guest_kernel' is not valid; use one of: $KERNELS" 2
    arguments=("$@")
}
