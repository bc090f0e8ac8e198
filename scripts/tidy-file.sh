#!/usr/bin/env bash
# SPDX-License-Identifier: MIT
# Runs clang-tidy on one file, unless it has passed with these very inputs before.
# shellcheck source=scripts/lib.sh
. "$(dirname "$0")/lib.sh"
cd "$ROOT"

includes=(-I"$(dirname "$1")" -I. -Iinclude/uapi -Ilibclient/include -Itests/fake)
mapfile -t inputs < <(g++ -std=c++20 -x c++ -MM -MG "${includes[@]}" "$1" 2>/dev/null |
    tr ' ' '\n' | grep -E '\.(c|h|cpp|hpp)$' | grep -v '^netlink/')
key=$({ clang-tidy --version && cat .clang-tidy ./*/.clang-tidy "$1" "${inputs[@]}"; } | sha256sum)
stamp=$CACHE/tidy/${key%% *}
[ ! -e "$stamp" ] || exit 0

if ! output=$(clang-tidy --quiet -p "$BUILD/tidy" "$1" 2>&1); then
    echo "$output"
    exit 1
fi
mkdir -p "$CACHE/tidy"
touch "$stamp"
