#!/usr/bin/env bash
# SPDX-License-Identifier: MIT
# Compiles the ring header for arm64 or for a GPU, and looks for its ordering in the result.
set -euo pipefail
cd "$(dirname "$0")/../.."

includes=(-Iinclude/uapi -Ilibclient/include -Itests/portability)
work=$(mktemp -d)
trap 'rm -r "$work"' EXIT

case $1 in
arm64)
    compiler=(aarch64-linux-gnu-gcc -O2 -Wall -Wextra -Wno-missing-field-initializers -Werror -D_GNU_SOURCE "${includes[@]}")
    for source in core/*.c core/*/*.c libclient/*.c tests/abi/pinned.c; do
        # zlib's header is the same for every architecture.
        "${compiler[@]}" -I. -Itests/fake -idirafter /usr/include -c "$source" -o "$work/object.o"
    done
    echo 'int use(void *m, uint32_t *s) { return use_ring(m, s); }' >"$work/use.c"
    "${compiler[@]}" -std=c99 -Wconversion -include ring_user.h -S "$work/use.c" -o "$work/code"
    wanted=(ldar stlr 'dmb.ishld' 'dmb.ish$')
    ;;
cuda)
    nvcc=$(PATH=$PATH:/usr/local/cuda/bin command -v nvcc) || {
        echo "skipped: nvcc is not installed"
        exit 77
    }
    echo '__global__ void use(void *m, uint32_t *s) { *s = use_ring(m, s); }' >"$work/use.cu"
    "$nvcc" -arch=sm_90 -Werror all-warnings "${includes[@]}" -include ring_user.h \
        -ptx "$work/use.cu" -o "$work/code"
    "$nvcc" -arch=sm_90 -cubin "${includes[@]}" -include ring_user.h "$work/use.cu" \
        -o "$work/use.cubin"
    wanted=(ld.acquire.sys st.release.sys fence.acq_rel.sys fence.sc.sys)
    ;;
esac

for instruction in "${wanted[@]}"; do
    grep -q "$instruction" "$work/code" || { echo "no $instruction in the $1 code" && exit 1; }
done
