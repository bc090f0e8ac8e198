#!/usr/bin/env bash
# SPDX-License-Identifier: MIT
# Lint checks a source again whenever the verdict could differ, and at no other time.
set -euo pipefail
root=$(realpath "$(dirname "$0")/../..")
hash clang-tidy jq || { echo "skipped: this needs clang-tidy and jq" && exit 77; }
work=$(mktemp -d)
trap 'rm -r "$work"' EXIT
export LOWLAT_CACHE=$work/cache

# The header is in a folder that only the compile command names.
mkdir -p "$work"/first/{scripts,build/lint,source,hidden}
cd "$work/first"
cp "$root"/scripts/{lib,tidy}.sh scripts/
printf '%s\n' "Checks: 'modernize-use-nullptr,clang-analyzer-*'" "WarningsAsErrors: '*'" >.clang-tidy
echo '// empty' >hidden/switch.hpp
cat >source/a.cpp <<'END'
#include <stddef.h>
#include <switch.hpp>
#ifdef ZERO_AS_POINTER
int *pointer = 0;
#endif
#ifdef DEAD_STORE
void store(int value) { value = 1; }
#endif
int divide(int by) { return by == 0 ? 1 / by : 0; }
typedef int Number;
END

compile_with() {
    jq -n --arg root "$PWD" --arg flags "$*" '[{directory: "\($root)/build", file: "\($root)/source/a.cpp",
        command: "/usr/bin/c++ -I\($root)/hidden \($flags) -c \($root)/source/a.cpp"}]' >build/lint/compile_commands.json
}

# expect checked|cached|FINDING [OPTION]
expect() {
    local outcome=cached
    if ! scripts/tidy.sh "${@:2}" source/a.cpp >"$work/log" 2>&1; then
        outcome=$(sed -nE 's/.*error: .*\[([^],]+).*/\1/p' "$work/log")
    elif grep -q 'Running clang-tidy' "$work/log"; then
        outcome=checked
    fi
    [ "$outcome" = "$1" ] || { echo "line ${BASH_LINENO[0]}: '$outcome', not '$1'" && cat "$work/log" && exit 1; }
}

compile_with
expect checked
expect cached

echo "A clone in another folder"
cp -r "$work/first" "$work/second"
cd "$work/second"
compile_with
expect cached

echo "A changed flag; a failure is never remembered"
compile_with -DZERO_AS_POINTER
expect modernize-use-nullptr
expect modernize-use-nullptr
compile_with

echo "A changed header, and a missing one"
echo '#define ZERO_AS_POINTER' >hidden/switch.hpp
expect modernize-use-nullptr
rm hidden/switch.hpp
expect clang-diagnostic-error
echo '// empty' >hidden/switch.hpp
expect cached

echo "New settings in the source's folder"
printf '%s\n' 'InheritParentConfig: true' "Checks: 'modernize-use-using'" >source/.clang-tidy
expect modernize-use-using
rm source/.clang-tidy

echo "Of the analyzer's checks, only those that follow paths wait for --paths"
expect clang-analyzer-core.DivideZero --paths
compile_with -DDEAD_STORE
expect clang-analyzer-deadcode.DeadStores

echo "The other linters' cache notices changed words, files and contents, and forgets a failure"
# shellcheck source=/dev/null
. scripts/lib.sh
lint() { unless_passed sh -c 'echo ran >>runs; grep -q clean input' "$@" <<<"$inputs"; }
inputs=input
echo clean >input
lint
lint
lint --flag
echo dirty >input
if lint || lint; then exit 1; fi
echo clean >input
lint
inputs=$'input\n.clang-tidy'
lint
[ "$(wc -l <runs)" -eq 5 ]
