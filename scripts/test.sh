#!/usr/bin/env bash
# SPDX-License-Identifier: MIT
# shellcheck source=scripts/lib.sh
. "$(dirname "$0")/lib.sh"
# shellcheck source=scripts/vm/boot.sh
. "$ROOT/scripts/vm/boot.sh"

kernels=(6.1 6.12)
native=yes
cases=()
while [ $# -gt 0 ]; do
    case $1 in
    --all) kernels+=(debug) ;;
    --kernel*)
        take_kernel_option "$@"
        set -- "" "${arguments[@]}"
        kernels=("$guest_kernel")
        native=
        ;;
    native) kernels=() ;;
    *)
        [ "$1" = guards ] || [ -e "$ROOT/tests/vm/cases/$1.sh" ] ||
            die "'$1' is not valid; use --all, --kernel V, native, or a name in tests/vm/cases" 2
        cases+=("$1")
        native=
        ;;
    esac
    shift
done

export LOWLAT_VM_TIMEOUT=${LOWLAT_VM_TIMEOUT:-1h}
need build vm test
build_programs all
results=$BUILD/test-results
: >"$results"

if [ -n "$native" ]; then
    say "Native tests"
    ctest --test-dir "$BUILD" --output-on-failure --timeout 600 --no-tests=error |
        tee "$BUILD/ctest.log" || echo "failed: ctest" >>"$results"
    sed -nE 's/.*Test +#[0-9]+: ([^ ]+) .*(Passed|Skipped).*/\L\2: \1/p' "$BUILD/ctest.log" >>"$results"
fi

for name in "${kernels[@]}"; do
    say "Tests in a guest: Linux $name"
    boot "$name" "$ROOT/tests/vm/run.sh" "${cases[@]}" | tee -a "$results" ||
        echo "failed: the guest with Linux $name" | tee -a "$results"
done

count() { grep -c "^$1: " "$results" || true; }
echo "$(count passed) passed, $(count failed) failed, $(count skipped) skipped"
[ "$(count failed)" -eq 0 ] && [ "$(count passed)" -gt 0 ]
