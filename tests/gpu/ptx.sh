#!/usr/bin/env bash
# SPDX-License-Identifier: MIT
# ptx.sh [NVCC]: compiles probes.cu, and checks the scopes and the trips that docs/gpu.md promises.
set -euo pipefail
cd "$(dirname "$0")/../.."

[ $# -eq 1 ] || { echo "skipped: built without nvcc" && exit 77; }
work=$(mktemp -d)
trap 'rm -r "$work"' EXIT

fail() { echo "$arch: $*" && exit 1; }

# A kernel's fences and accesses, but for those to its own memory, with "branch" for each branch.
steps_of() {
    sed -n "/\.entry $1(/,/^}/p" "$work/probes.ptx" | sed -E 's/^\s*(@!?%p[0-9]+ )?//; s/^bra.*/branch/' |
        grep -oE '^((ld|ldu|st|atom|red|fence|membar|call)\b[a-z0-9_.:]*|branch)' |
        grep -vE '\.(param|shared)\b'
}

# expect KERNEL STEPS: it takes those and no others. Steps are counted together only with no branch
# between them, which lets loads be in flight at once.
expect() {
    local found
    found=$(steps_of "$1" | uniq -c | grep -v branch | xargs)
    [ "$found" = "$2" ] || fail "$1 has '$found', not '$2'"
}

for arch in sm_90 sm_121; do
    "$1" -std=c++20 -arch=$arch -Werror all-warnings -Iinclude/uapi -Ilibclient/include \
        -ptx tests/gpu/probes.cu -o "$work/probes.ptx"
    "$1" -arch=$arch -cubin "$work/probes.ptx" -o "$work/cubin"

    expect thread_narrow "4 ld.relaxed.sys.v2.u64 4 st.relaxed.sys.v2.u64"
    expect thread_wide "8 ld.relaxed.sys.v2.u64 8 st.relaxed.sys.v2.u64"
    expect warp_narrow "1 ld.relaxed.sys.u64 1 st.relaxed.sys.u64"
    expect warp_wide "1 ld.relaxed.sys.u64 1 st.relaxed.sys.u64"
    expect thread_release "2 st.relaxed.sys.u32"
    expect warp_release "2 st.relaxed.sys.u32"
    for kernel in thread_all warp_all; do
        steps=$(steps_of $kernel | grep -vx branch | sort -u)
        ! grep -vE '\.sys\b' <<<"$steps" || fail "those steps of $kernel lack system scope"
        for step in ld.acquire.sys st.release.sys fence.acq_rel.sys; do
            grep -qF $step <<<"$steps" || fail "$kernel has no $step"
        done
    done
    echo "$arch: every access has system scope, and a small message takes one trip each way"
done
