#!/usr/bin/env bash
# SPDX-License-Identifier: MIT
# shellcheck source=scripts/lib.sh
. "$(dirname "$0")/lib.sh"
# shellcheck source=scripts/vm/kernel.sh
. "$ROOT/scripts/vm/kernel.sh"
cd "$ROOT"

[ $# -eq 0 ] || die "lint takes no arguments" 2
need compilers libraries vm guest lint

kernel_style='^(kernel|core|include/uapi)/'
files() { git ls-files --cached --others --exclude-standard "$@"; }
kernel_files() { files '*.c' '*.h' | grep -E "$kernel_style"; }
user_files() { files "$@" | grep -vE "$kernel_style"; }

check_licences() {
    local file licence status=0
    while read -r file; do
        case $file in
        kernel/* | Kbuild) licence='GPL-2.0' ;;
        core/* | include/uapi/*) licence='GPL-2.0 OR MIT' ;;
        *) licence=MIT ;;
        esac
        head -n 3 "$file" | grep -qE "SPDX-License-Identifier: $licence( \*/| -->)?$" ||
            { echo "$file: no SPDX line for $licence" && status=1; }
    done < <(files | grep -vE '^(LICENSES/|VERSION$|packaging/debian/source/format$)')
    return $status
}

check_format() { user_files '*.c' '*.h' '*.cpp' '*.hpp' '*.cu' '*.cuh' | xargs clang-format --dry-run -Werror; }

check_shell() { files '*.sh' '*.bash' '*.prerm' '*.postrm' dev .ci/run | xargs shellcheck -x; }

check_kernel_style() {
    # core/ and the ABI are built in user space too, without the kernel's types and macros.
    local ignore=PREFER_KERNEL_TYPES,BIT_MACRO,PREFER_DEFINED_ATTRIBUTE_MACRO
    kernel_files | xargs "$(linux_source)/scripts/checkpatch.pl" --no-tree --strict --terse --quiet \
        --show-types --ignore "$ignore" --no-summary --file
}

check_sparse() {
    build_module 6.1 C=2 CF=-D__CHECK_ENDIAN__ >/dev/null
    ! grep -E "^$BUILD/kernel/.*(warning|error):" "$BUILD/kernel/6.1/build.log"
}

check_tidy() {
    build_programs all
    # A file that several targets compile is checked once, and without GCC's own flags.
    mkdir -p "$BUILD/tidy"
    jq 'unique_by(.file) | map(.command |= gsub("-Wno-tsan|-fno-store-merging"; ""))' "$BUILD/compile_commands.json" \
        >"$BUILD/tidy/compile_commands.json"
    user_files '*.c' '*.cpp' | xargs -P "$(nproc)" -n 1 scripts/tidy-file.sh
}

failed=()
for check in licences format shell kernel_style sparse tidy; do
    say "Checking $check"
    "check_$check" || failed+=("$check")
done
[ ${#failed[@]} -eq 0 ] || die "these checks failed: ${failed[*]}"
say "Lint is clean"
