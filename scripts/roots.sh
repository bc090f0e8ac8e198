# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# Other systems' file trees, kept in the cache: Debian 12 with systemd, Debian 13, and arm64.

# root_path NAME GROUP...: a tree is made anew when its list of packages changes.
root_path() { echo "$CACHE/roots/$1-$(packages_of "${@:2}" | sort -u | sha256sum | cut -c1-8)"; }

debian_mirror() {
    apt_update
    # shellcheck disable=SC2016 # apt expands it
    apt-get indextargets --format '$(REPO_URI)' 'Origin: Debian' 'Label: Debian' | head -n 1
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
    dir=$(root_path debian13 compilers libraries)
    # shellcheck disable=SC2016 # mmdebstrap expands it
    bootstrap "$dir" trixie "deb $(debian_mirror) trixie-backports main" \
        --include="$(packages_of compilers libraries | xargs)" \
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

# use_arm64_apt: from here on, apt shows Debian's arm64 packages. The host's own state is untouched.
use_arm64_apt() {
    local state=$CACHE/apt-arm64
    mkdir -p "$state"/{lists,archives}/partial
    touch "$state/status"
    cat >"$state/apt.conf" <<CONF
APT::Architecture "arm64";
APT::Architectures { "arm64"; };
Dir::State::Lists "$state/lists";
Dir::State::status "$state/status";
Dir::Cache "$state";
Debug::NoLocking "true";
CONF
    export APT_CONFIG=$state/apt.conf
    quietly "$CACHE/apt.log" apt-get update
    # shellcheck disable=SC2034 # apt_update reads it
    apt_updated=yes
}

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
