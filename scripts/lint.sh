#!/usr/bin/env bash
# SPDX-License-Identifier: MIT
# shellcheck source=scripts/lib.sh
. "$(dirname "$0")/lib.sh"
# shellcheck source=scripts/vm/kernel.sh
. "$ROOT/scripts/vm/kernel.sh"

tidy_options=()
paths=()
for word; do
    if [ "$word" = --all ]; then
        tidy_options=(--paths)
    elif [ -e "$word" ]; then
        paths+=("$(realpath -s "$word")")
    else
        die "'$word' is not valid; use --all, or the files and folders to check" 2
    fi
done
cd "$ROOT"
need compilers libraries python vm guest lint

all_files=$(git ls-files --cached --others --exclude-standard "${paths[@]}" | sort -u |
    grep -vxFf <(git ls-files --deleted)) || die "git knows no file in: $*" 2
kernel_style='^(kernel|core|include/uapi)/'
files() { grep -E "$1" <<<"$all_files" || true; }
kernel_files() { files "$kernel_style.*\.[ch]$"; }
user_files() { files "$1" | grep -vE "$kernel_style" || true; }

check_licences() {
    local file licence status=0
    while read -r file; do
        case $file in
        LICENSES/* | VERSION | packaging/debian/source/format) continue ;;
        # Another program wrote these, and a line added to them would spoil the test.
        tests/release/*/stored/*) continue ;;
        kernel/* | Kbuild) licence='GPL-2.0' ;;
        core/* | include/uapi/*) licence='GPL-2.0 OR MIT' ;;
        *) licence=MIT ;;
        esac
        grep -qE "SPDX-License-Identifier: $licence( \*/| -->)?$" <(head -n 3 "$file") ||
            { echo "$file: no SPDX line for $licence" && status=1; }
    done <<<"$all_files"
    return $status
}

check_format() { user_files '\.(c|h|cpp|hpp|cu|cuh)$' | xargs -r clang-format --dry-run -Werror; }

shell_files() { files '\.(sh|bash|prerm|postrm)$|^dev$|^\.ci/run$'; }

# It follows what a script sources, so it depends on every script.
check_shell() {
    local scripts
    mapfile -t scripts < <(shell_files)
    [ ${#scripts[@]} -gt 0 ] || return 0
    { git ls-files --cached --others --exclude-standard '*.sh' .shellcheckrc && shell_files && type -P shellcheck; } |
        unless_passed shellcheck -x "${scripts[@]}"
}

# A reader that stops at its first match can kill the writer with SIGPIPE, which fails the pipeline now
# and then. With its output sent to /dev/null, grep reads to the end.
check_pipes() { ! shell_files | xargs -r grep -HnE '[^|][|] *(head |grep -[a-zA-Z]*[qm])' | grep .; }

python_files() { files '\.pyi?$'; }

# find_tool NAME VERSION PACKAGE...: prints the path of that program in that version, which comes from
# those packages of conda-forge unless it is on PATH.
find_tool() {
    local name=$1 version=$2 tools=$CACHE/$1-$2
    if [[ $("$name" --version 2>/dev/null) == *" $version."* ]]; then
        command -v "$name"
        return
    fi
    if [ ! -x "$tools/bin/$name" ]; then
        command -v micromamba >/dev/null || die "install $name $version, or micromamba to fetch it"
        say "Installing $name $version from conda-forge into $tools"
        quietly "$tools.log" micromamba create -y -p "$tools" -c conda-forge "${@:3}"
    fi
    echo "$tools/bin/$name"
}

check_python() {
    [ -n "$(python_files)" ] || return 0
    local status=0
    python_files | xargs "$ruff" format --no-cache --diff --quiet || status=1
    python_files | xargs "$ruff" check --no-cache --quiet || status=1
    python_files | xargs /usr/bin/python3 -m mypy --cache-dir "$CACHE/mypy" --no-error-summary || status=1
    return $status
}

check_kernel_style() {
    # core/ and the ABI are built in user space too, without the kernel's types and macros.
    local ignore=PREFER_KERNEL_TYPES,BIT_MACRO,PREFER_DEFINED_ATTRIBUTE_MACRO sources
    mapfile -t sources < <(kernel_files)
    [ ${#sources[@]} -gt 0 ] || return 0
    printf '%s\n' "${sources[@]}" "$linux"/scripts/* | unless_passed "$linux/scripts/checkpatch.pl" \
        --no-tree --strict --terse --quiet --show-types --ignore "$ignore" --no-summary --file "${sources[@]}"
}

# GCC before 14 does not align a cold function or its callees, and arm64's ftrace then crashes the kernel
# as the module loads. The kernel's own __cold knows when the attribute is safe.
check_cold() { ! kernel_files | xargs -r grep -HnE '__attribute__.*cold' | grep .; }

check_sparse() {
    [ -n "$(kernel_files)" ] || return 0
    build_module 6.1 C=2 CF=-D__CHECK_ENDIAN__ >/dev/null
    ! grep -E "^$BUILD/kernel/.*(warning|error):" "$BUILD/kernel/6.1/build.log"
}

tidy_sources() { user_files '\.(c|cpp)$'; }

# It needs a compile command for each source, which a build in batches does not have.
check_tidy() {
    [ -n "$(tidy_sources)" ] || return 0
    # shellcheck disable=SC2034 # configure reads it
    local cmake_options=(-DLOWLAT_UNITY=OFF)
    BUILD=$BUILD/lint configure
    tidy_sources | PATH=${clang_tidy%/*}:$PATH xargs scripts/tidy.sh "${tidy_options[@]}"
}

# The downloads come first, since apt serves one caller at a time. The tests are built with Catch2 2,
# so clang-tidy reads them with version 3, which Ubuntu has.
if [ -n "$(tidy_sources)" ]; then
    TIDY_HEADERS=$(catch2_3_headers)
    export TIDY_HEADERS
    # Before version 22 it runs its checks over the system's headers too, which takes most of its time.
    # With --all most of the time goes on the analyzer instead, so the system's version is used.
    clang_tidy=$(command -v clang-tidy)
    [ ${#tidy_options[@]} -gt 0 ] || clang_tidy=$(find_tool clang-tidy 22 clang-tools=22 clang-22)
fi
# Each version formats a little differently.
[ -z "$(python_files)" ] || ruff=$(find_tool ruff 0.16 --no-deps ruff=0.16)
linux=
if [ -n "$(kernel_files)" ]; then
    linux=$(unpack_linux "$CACHE/checkpatch" scripts/{checkpatch.pl,spelling.txt,const_structs.checkpatch})
    kernel_dir 6.1 >/dev/null
fi

# The checks run side by side, and each one's output is shown whole.
checks=(licences format shell pipes python kernel_style cold sparse tidy)
logs=$(mktemp -d)
trap 'rm -r "$logs"' EXIT
declare -A pids
for check in "${checks[@]}"; do
    "check_$check" >"$logs/$check" 2>&1 &
    pids[$check]=$!
done

failed=()
for check in "${checks[@]}"; do
    say "Checking $check"
    wait "${pids[$check]}" || failed+=("$check")
    cat "$logs/$check"
done
[ ${#failed[@]} -eq 0 ] || die "these checks failed: ${failed[*]}"
say "Lint is clean"
