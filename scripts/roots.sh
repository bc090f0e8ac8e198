# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# Other systems' file trees, kept in the cache: Debian 12 with systemd, Debian 13, and arm64.

# root_path NAME GROUP...: a tree is made anew when its list of packages changes.
root_path() { echo "$CACHE/roots/$1-$(packages_of "${@:2}" | sort -u | sha256sum | cut -c1-8)"; }

debian_mirror() {
    apt_update
    # shellcheck disable=SC2016 # apt expands it
    apt-get indextargets --format '$(REPO_URI)' 'Origin: Debian' 'Label: Debian' | sed -n 1p
}

# bootstrap DIR SUITE MMDEBSTRAP-ARGUMENT...
bootstrap() {
    [ ! -e "$1.ready" ] || return 0
    need roots
    say "Making a Debian $2 tree in $1 (a few minutes, once)"
    as_root rm -rf "$1"
    quietly "$1.log" as_root unshare -m mmdebstrap --mode=root --variant=apt \
        --dpkgopt=force-unsafe-io "$2" "$1" "deb $(debian_mirror) $2 main" "${@:3}"
    touch "$1.ready"
}

systemd_root() {
    local dir
    dir=$(root_path systemd systemd-root)
    bootstrap "$dir" bookworm --include="$(packages_of systemd-root | xargs)"
    echo "$dir"
}

# It has the headers of the backported kernel, and that kernel's package in /.
debian13_root() {
    local dir
    dir=$(root_path debian13 compilers libraries debian13-root)
    # shellcheck disable=SC2016 # mmdebstrap expands it
    bootstrap "$dir" trixie "deb $(debian_mirror) trixie-backports main" \
        --include="$(packages_of compilers libraries debian13-root | xargs)" \
        --customize-hook='chroot "$1" sh -ec "
            apt-get install -y --no-install-recommends -t trixie-backports linux-headers-amd64
            release=\$(basename /usr/src/linux-headers-*-amd64 | cut -d- -f3-)
            for part in image binary modules; do apt-get download linux-\$part-\$release || true; done"'
    echo "$dir"
}

# in_root DIR CMD...: as root, in a throwaway layer over that tree, with this checkout in place.
in_root() {
    as_root unshare -m "$ROOT/scripts/enter-root.sh" "$1" "$ROOT" "$CACHE" "${@:2}"
}

# use_private_apt FOLDER SETTING...: from here on, apt keeps its state in FOLDER and takes nothing
# to be installed. The host's own state is untouched.
use_private_apt() {
    local state=$1
    mkdir -p "$state"/{lists,archives}/partial
    touch "$state/status"
    printf '%s\n' "${@:2}" "Dir::State::Lists \"$state/lists\";" "Dir::State::status \"$state/status\";" \
        "Dir::Cache \"$state\";" 'Debug::NoLocking "true";' >"$state/apt.conf"
    export APT_CONFIG=$state/apt.conf
    quietly "$CACHE/apt.log" apt-get update
    # shellcheck disable=SC2034 # apt_update reads it
    apt_updated=yes
}

use_arm64_apt() {
    use_private_apt "$CACHE/apt-arm64" 'APT::Architecture "arm64";' 'APT::Architectures { "arm64"; };'
}

use_debian13_apt() {
    local keyring=/usr/share/keyrings/debian-archive-keyring.gpg mirror
    mirror=$(debian_mirror)
    mkdir -p "$1/sources"
    printf "deb [signed-by=$keyring] %s %s main\n" "$mirror" trixie "$mirror" trixie-backports \
        >"$1/sources/debian13.list"
    use_private_apt "$1" 'Dir::Etc::SourceList "/dev/null";' "Dir::Etc::SourceParts \"$1/sources\";"
}

# Prints the folder of Catch2 3's headers. Debian 12 has only version 2.
catch2_3_headers() (
    local dir=$CACHE/roots/catch2-3
    if [ ! -e "$dir.ready" ]; then
        say "Downloading Catch2 3 into $dir"
        rm -rf "$dir"
        use_debian13_apt "$dir/apt"
        download_package "$dir" libcatch2-dev
        rm -r "$dir/apt"
        touch "$dir.ready"
    fi
    echo "$dir/usr/include"
)

# Unpacked, not installed: it is both the cross compiler's sysroot and the guest's root.
arm64_root() (
    local dir deb link packages
    dir=$(root_path arm64 libraries guest arm64-root)
    if [ ! -e "$dir.ready" ]; then
        say "Downloading an arm64 system into $dir"
        use_arm64_apt
        mapfile -t packages < <(packages_of libraries guest arm64-root)
        rm -rf "$dir" "$CACHE"/apt-arm64/archives/*.deb
        quietly "$dir.log" apt-get install -y --download-only --no-install-recommends "${packages[@]}"
        for deb in "$CACHE"/apt-arm64/archives/*.deb; do dpkg -x "$deb" "$dir"; done
        rm "$CACHE"/apt-arm64/archives/*.deb

        # The linker would follow an absolute link out into the host.
        while read -r link; do
            ln -sfnr "$dir$(readlink "$link")" "$link"
        done < <(find "$dir/usr/lib/aarch64-linux-gnu" -lname '/*')
        # What the packages' own scripts would have done.
        ln -s mawk "$dir/usr/bin/awk"
        mkdir -p "$dir"/usr/local/{bin,lib}
        printf '%s\n' root:x:0:0::/root:/bin/bash messagebus:x:100:100::/:/bin/false \
            nobody:x:65534:65534::/:/bin/false >"$dir/etc/passwd"
        printf '%s\n' root:x:0: messagebus:x:100: >"$dir/etc/group"
        touch "$dir.ready"
    fi
    echo "$dir"
)

# Debian 12's QEMU cannot host a device of another process (vfio-user), which came in 10.1.
# new_qemu_root PACKAGE: that QEMU from Debian 13's backports, unpacked with its own C library.
new_qemu_root() (
    local dir=$CACHE/roots/$1 deb
    if [ ! -e "$dir.ready" ]; then
        say "Downloading a newer $1 into $dir"
        rm -rf "$dir"
        use_debian13_apt "$dir/apt"
        quietly "$dir.log" apt-get install -y --download-only --no-install-recommends \
            -t trixie-backports "$1"
        for deb in "$dir"/apt/archives/*.deb; do dpkg -x "$deb" "$dir"; done
        rm -r "$dir/apt"
        touch "$dir.ready"
    fi
    echo "$dir"
)
