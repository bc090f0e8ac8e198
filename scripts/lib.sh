# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# Paths, messages and package installation, shared by every ./dev command.

set -euo pipefail
shopt -s inherit_errexit

ROOT=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
BUILD=$ROOT/build
CACHE=${LOWLAT_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/lowlat}
export ROOT BUILD CACHE
export CCACHE_DIR=$CACHE/ccache CCACHE_BASEDIR=$ROOT CCACHE_NOHASHDIR=1

say() { printf '==> %s\n' "$*" >&2; }

die() {
    printf 'dev: %s\n' "$1" >&2
    exit "${2:-1}"
}

as_root() {
    if [ "$(id -u)" -eq 0 ]; then
        "$@"
    elif command -v sudo >/dev/null; then
        sudo "$@"
    else
        die "this needs root and sudo is missing; as root, run: $*"
    fi
}

# quietly LOG CMD...: shows CMD's output only if it fails.
quietly() {
    local log=$1
    shift
    mkdir -p "$(dirname "$log")"
    "$@" >"$log" 2>&1 </dev/null && return
    tail -n 60 "$log" >&2
    die "failed: $* (all output is in $log)"
}

# unless_passed CMD...: runs that check, unless it has passed with the same words and the same contents
# of the files that standard input names.
unless_passed() {
    local key stamps=$CACHE/passed
    key=$({ printf '%s\n' "$@"; xargs -d '\n' sha256sum 2>&1 || true; } | sha256sum)
    [ ! -e "$stamps/${key%% *}" ] || return 0
    "$@" </dev/null && mkdir -p "$stamps" && touch "$stamps/${key%% *}"
}

apt_update() {
    [ -z "${apt_updated:-}" ] || return 0
    quietly "$CACHE/apt.log" as_root apt-get update
    apt_updated=yes
}

packages_of() {
    awk -v groups=" $* " 'index(groups, " " $1 " ") { for (i = 2; i <= NF; i++) print $i }' \
        "$ROOT/scripts/packages.txt"
}

# need GROUP...: installs what is missing from those groups of scripts/packages.txt.
need() {
    local package missing=() installed
    if ! command -v apt-get >/dev/null; then
        say "No apt-get here: install the equivalents of '$*' in scripts/packages.txt yourself"
        return
    fi
    # With what each provides: Ubuntu 24.04 has libelf1 as libelf1t64.
    installed=$(dpkg-query -W -f '${db:Status-Status} ${Package}, ${Provides}\n' | sed -n 's/^installed //p' |
        tr , '\n' | awk '{ print $1 }')
    while read -r package; do
        grep -qxF "$package" <<<"$installed" || missing+=("$package")
    done < <(packages_of "$@")
    [ ${#missing[@]} -gt 0 ] || return 0
    say "Installing with apt-get: ${missing[*]}"
    apt_update
    quietly "$CACHE/apt.log" as_root env DEBIAN_FRONTEND=noninteractive \
        apt-get install -y --no-install-recommends "${missing[@]}"
}

# download_package DIR PACKAGE...: unpacks packages into DIR without installing them.
download_package() {
    local dir=$1 debs deb
    shift
    debs=$(mktemp -d)
    chmod 755 "$debs"
    (cd "$debs" && quietly "$CACHE/apt.log" apt-get download "$@")
    mkdir -p "$dir"
    for deb in "$debs"/*.deb; do dpkg -x "$deb" "$dir"; done
    rm -r "$debs"
}

# unpack_linux DIR [PATH...]: those files of the Linux 6.12 source, or all; prints the tree's path.
unpack_linux() {
    local dir=$1 paths=("${@:2}") name=linux-source-6.12
    if [ ! -e "$dir/ready" ]; then
        say "Downloading the Linux 6.12 source into $dir"
        rm -rf "$dir"
        apt_update
        download_package "$dir" $name
        tar -C "$dir" -I 'xz -T0' -xf "$dir/usr/src/$name.tar.xz" "${paths[@]/#/$name/}"
        rm -r "${dir:?}/usr"
        touch "$dir/ready"
    fi
    echo "$dir/$name"
}

linux_source() { unpack_linux "$CACHE/linux-source"; }

cmake_options=()

# Configures $BUILD, or brings its configuration up to date.
configure() {
    if [ ! -e "$BUILD/build.ninja" ]; then
        say "Building in $BUILD"
        local launcher
        launcher=$(command -v ccache || true)
        quietly "$BUILD/build.log" cmake -S "$ROOT" -B "$BUILD" -G Ninja -DLOWLAT_WERROR=ON \
            -DLOWLAT_TESTS=ON -DLOWLAT_UNITY=ON -DCMAKE_{C,CXX}_COMPILER_LAUNCHER="$launcher" \
            -DCMAKE_{C,CXX}_FLAGS_RELEASE=-O2 "${cmake_options[@]}"
    fi
    quietly "$BUILD/build.log" cmake --build "$BUILD" --target build.ninja
}

# build_programs [TARGET...]: builds those targets in $BUILD, or the shipped programs.
build_programs() {
    local targets=("$@")
    [ $# -gt 0 ] || targets=(lowlatd lowlatctl lowlat-fpga lowlat-engine examples bindings)
    [ -e "$BUILD/build.ninja" ] || configure
    quietly "$BUILD/build.log" cmake --build "$BUILD" -j "$(nproc)" --target "${targets[@]}"
}
