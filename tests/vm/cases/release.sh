#!/bin/bash
# SPDX-License-Identifier: MIT
# Each earlier release's programs, files and public surface, against today's module and daemon.
# On both engines.
# Only on Soft-RoCE: what the release reported was recorded there.
# shellcheck source=tests/vm/lib.sh
. "$ROOT/tests/vm/lib.sh"
# shellcheck source=tests/release/surface.sh
. "$ROOT/tests/release/surface.sh"
# shellcheck source=tests/release/wires.sh
. "$ROOT/tests/release/wires.sh"
# shellcheck source=tests/release/guest-files.sh
. "$ROOT/tests/release/guest-files.sh"

run_users() {
    local user form
    for user in "$1"/{c,cpp,ring}; do
        for form in plain tagged; do
            echo "$user, $form"
            answers "$user" frames $form
            for name in looped messages datagrams; do "$user" $name $form >/dev/null; done
        done
    done
    answers "$1/c" camera plain
    answers "$1/cpp" camera tagged
}

add_wires
missing=
for stored in "$ROOT"/tests/release/*/stored; do
    version=$(basename "${stored%/*}")
    users=$BUILD/tests/release/users/$version-static
    [ -e "$users" ] || { missing+=" $version" && users=$BUILD/tests/release/users/rebuilt; }
    run_users "$users"
    list_engine >today
    expect_listed "$stored/surface-$ENGINE.txt" today
    check_greetings "$stored"
    # These two do not depend on the engine.
    if on_kernel_engine; then
        check_configuration "$stored"
        check_tuning "$stored"
    fi
done
[ -z "$missing" ] || skip "git lacks the commit of$missing, so its library was not tried; the rest passed"
