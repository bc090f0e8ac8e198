#!/usr/bin/env bash
# SPDX-License-Identifier: MIT
# native.sh BUILD VERSION programs|surface|files: what needs no guest of the promises to that release.
build=$(realpath "$1")
version=$2
part=$3
set -- "$build/bin"
# shellcheck source=tests/tools/host/lib.sh
. "$(dirname "$0")/../tools/host/lib.sh"
# shellcheck source=scripts/vm/guest-lib.sh
. "$ROOT/scripts/vm/guest-lib.sh"
# shellcheck source=tests/release/surface.sh
. "$ROOT/tests/release/surface.sh"

export LC_ALL=C
stored=$ROOT/tests/release/$version/stored
users=$build/tests/release/users
hash jq dbus-daemon dbus-send || { echo "skipped: this needs jq and D-Bus" && exit 77; }

# On a bus of its own, with no module.
start_own_daemon() {
    export DBUS_SYSTEM_BUS_ADDRESS=unix:path=$PWD/bus LOWLAT_RUN_DIR=$PWD/run
    trap 'kill $(jobs -p) || true; wait; rm -r "$scratch"' EXIT
    dbus-daemon --session --nosyslog --address "$DBUS_SYSTEM_BUS_ADDRESS" --print-address >address &
    within 60 test -s address
    lowlatd --no-module --config /dev/null 2>log &
    within 60 grep -qs 'is ready$' log || fail "$(<log)"
}

# Slots of 33 to 96 bytes have the wide descriptor.
check_programs() {
    local size user form
    start_own_daemon
    for size in 32 96 200; do
        lowlatctl channel add "c$size" --wire loop --engine user --slots 4 --slot-size $size --idle 0
        for user in "$users"/{rebuilt,"$version"-*}/{c,cpp,ring}; do
            for form in plain tagged; do
                [ ! -e "${user%/*}" ] || "$user" "c$size" $form >/dev/null || fail "$user c$size $form"
            done
        done
    done
    [ -e "$users/$version-static" ] || { echo "skipped: git lacks the commit of $version" && exit 77; }
    check_workers
}

# The release's programs are the second of two workers, to which all 40 frames are steered.
check_workers() {
    local user
    lowlatctl channel add w --wire hsb --device virtual --slots 64 --slot-size 64 --idle 0 --workers 2 --steer 0:1
    if "$users/$version-static/c" w plain 2>complaint; then fail "a static client took a worker"; fi
    grep -q "has 2 workers.*Link it with a newer libclient" complaint || fail "$(<complaint)"
    lowlat-echo --sleep w &
    within 60 is_attached w
    head -c $((40 * 64)) /dev/zero | tr '\0' '\1' >frames
    for user in "$users/$version-shared"/{c,cpp}; do
        "$user" w plain >"${user##*/}.out" &
        within 60 test -s "${user##*/}.out"
        lowlat-fpga w --input frames --expect frames --window 8 --interval 0 --timeout 60s --sleep >/dev/null
        wait $! || fail "$user as a worker"
    done
}

check_surface() {
    start_own_daemon
    list_anywhere "$build/lib/liblowlat-client.so" "$users/rebuilt" "$stored"/snapshot-*.json >today
    expect_listed "$stored/surface.txt" today
}

# expect_values STORED TODAY: each value of one JSON file is in the same place in the other.
expect_values() {
    jq -r --slurpfile today "$2" 'paths(type | IN("object", "array") | not) as $path |
        select(getpath($path) != ($today[0] | getpath($path))) | $path | join(".")' "$1" >changed
    [ ! -s changed ] || fail "these values of $1 did not come back: $(xargs <changed)"
}

check_files() {
    local file form
    export DBUS_SYSTEM_BUS_ADDRESS=unix:path=$PWD/no-bus

    echo "Configuration; the guest compares each setting"
    # Only a host with the packages has their group.
    cp -r "$stored"/{lowlat.toml,conf.d} .
    sed -i 's/^group = "lowlat"/group = "root"/' conf.d/*
    lowlatd --check --config lowlat.toml >out
    grep -q "valid, $(jq length "$stored/settings.json") channels" out

    echo "Snapshots"
    for file in "$stored"/snapshot-*.json; do
        lowlatctl doctor "$file" --save >again.json
        expect_values "$file" again.json
    done

    echo "The benchmark's JSON"
    measure_loop latency --count 50 --budget 60s >bench.json
    list_json "$stored/bench.json" >stored-fields
    list_json bench.json >fields
    expect_listed stored-fields fields
    [ "$(jq .version bench.json)" = "$(jq .version "$stored/bench.json")" ]

    echo "A channel's memory"
    for form in plain tagged; do
        gunzip <"$stored/ring-$form.gz" >image
        "$build/tests/release/ring-image" image | cmp - "$stored/ring.txt"
    done
}

"check_$part"
