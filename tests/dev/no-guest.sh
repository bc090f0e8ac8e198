#!/usr/bin/env bash
# SPDX-License-Identifier: MIT
# no-guest.sh BUILD: ./dev demo and ./dev test on machines that can have no guest, such as Ubuntu
# 24.04 on arm64. The package tools and the build are faked; the demo's program is the real one.
set -Eeuo pipefail
root=$(realpath "$(dirname "$0")/../..")
work=$(mktemp -d)
trap 'rm -r "$work"' EXIT
trap 'echo "line $LINENO failed: $BASH_COMMAND" && cat "$work/out"' ERR
export LOWLAT_CACHE=$work/cache PATH=$work/fake:$PATH

mkdir -p "$work"/{fake,checkout/{tests/fuzz,build/tools}}
cp "$1/tools/virtual-demo" "$work/checkout/build/tools/"
cd "$work/checkout"
cp -R "$root"/{dev,scripts} .
cp -R "$root"/tests/{install,pair} tests/
touch build/build.ninja

# fake PATH SCRIPT
fake() { printf '#!/bin/sh\n%s\n' "$2" >"$1" && chmod +x "$1"; }
fake ../fake/apt-get "echo \"\$*\" >>$work/asked"
fake ../fake/apt-cache 'echo "E: No packages found" >&2; exit 100'
fake ../fake/dpkg-query true
fake ../fake/sudo 'exec "$@"'
fake ../fake/cmake true
fake ../fake/ctest 'echo "1/1 Test #1: faked ....   Passed"'
fake tests/fuzz/run.sh 'echo "passed: fuzz-faked"'

# check_machine MACHINE ARCHITECTURE REASON UNWANTED-PACKAGES
check_machine() {
    fake ../fake/uname "echo $1"
    fake ../fake/dpkg "echo $2"
    : >../asked

    ./dev demo >../out 2>&1
    grep -q "No guest can run here: .*$3" ../out
    grep -q 'leaves out the module' ../out
    grep -qx 'All 10000 frames were answered, and none was lost.' ../out

    ./dev test >../out 2>&1
    grep -q "^skipped: 6.1-quick: .*$3" ../out
    grep -qx '2 passed, 0 failed, 3 skipped' ../out

    for command in "vm -- true" "demo --nic connectx"; do
        # shellcheck disable=SC2086 # it is several words
        if ./dev $command >../out 2>&1; then false; fi
        grep -q "^dev: no guest can run here: .*$3" ../out
    done

    grep -q 'install .*catch2' ../asked
    if grep -E "$4" ../asked; then false; fi
}

check_machine aarch64 arm64 'not arm64' 'qemu|amd64|libelf1|-cross|gcc-aarch64'
check_machine x86_64 amd64 'come from Debian 12' 'qemu|amd64|libelf1'

echo "A package that another one provides is not asked for again"
fake ../fake/dpkg-query 'echo "installed libelf1t64, libelf1 (= 0.190)"'
: >../asked
bash -c '. scripts/lib.sh && need vm' >../out 2>&1
grep -q 'install .*cpio' ../asked
if grep libelf1 ../asked; then false; fi
