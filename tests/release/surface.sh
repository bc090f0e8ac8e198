# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# Lists the public surface of the programs on PATH, one fact a line. record.sh keeps a release's
# lists, and the tests look for each of their lines in today's. All of it needs a running lowlatd.

# expect_listed STORED TODAY. A JSON field that was null may now have any type.
expect_listed() {
    [ -s "$1" ] || fail "$1 is empty"
    sed -E 'p; s/^(json .*): \w+$/\1: null/' "$2" >allowed
    ! grep -vxFf allowed "$1" >&2 || fail "the release had those lines, and today's programs lack them"
}

# list_json FILE...: each field's path and type. Whether a benchmark has notes depends on the host.
list_json() {
    jq -r '(input_filename | sub(".*/"; "")) as $file | paths as $path |
        ($path | map(if type == "number" then "[]" else ".\(.)" end) | add) as $name |
        "json \($file) \($name): \(getpath($path) | type)"' "$@" | grep -vF ' .notes[]' | sort -u
}

# list_flags COMMAND...: and those of its subcommands.
list_flags() {
    local help word
    help=$("$@" --help)
    for word in $(grep -oE '^  -[a-z,-]+' <<<"$help" | tr , ' '); do echo "flag $* $word"; done
    for word in $(sed -n '/^Subcommands:/,/^$/ s/^  \([a-z]\+\) .*/\1/p' <<<"$help" | xargs); do
        list_flags "$@" "$word"
    done
}

on_bus() { dbus-send --system --print-reply --dest=org.lowlat.Daemon1 /org/lowlat/Daemon1 "$@"; }

list_bus() {
    local method
    # Each member with its arguments' directions and types, such as "GetStats in:s out:aa{sv}".
    on_bus org.freedesktop.DBus.Introspectable.Introspect | awk -F '"' '
        /<interface / { ours = $2 ~ /^org\.lowlat\./; interface = $2 }
        ours && /<(method|signal|property) / { split($1, tag, /[< ]+/); member = tag[2] " " interface "." $2 }
        ours && /<arg / { member = member " " (/direction="in"/ ? "in:" : "out:") $2 }
        ours && /<property / { print "bus", member, $4, $6 }
        ours && /<\/(method|signal)>/ { print "bus", member }'
    for method in GetChannel GetStats; do
        on_bus "org.lowlat.Daemon1.$method" string:listed | awk -v method=$method '
            $1 == "variant" { print "bus", method, key, $2 } $1 == "string" { key = $2 }' | sort -u
    done
    { on_bus org.lowlat.Daemon1.GetChannel string:absent 2>&1 || true; } | sed -E 's/^Error ([^:]+).*/bus error \1/'
}

holds_listed() { lowlatctl channel show listed | grep >/dev/null '^attached .*pid'; }

measure_loop() { lowlatctl bench "$@" --wire loop --engine user --timeout 60s --rounds 1 --json; }

# list_anywhere LIBRARY USERS SNAPSHOT...: what needs no module, NIC or root.
list_anywhere() {
    local program holder
    nm -D --defined-only "$1" | awk '$2 == "T" { print "symbol", $3 }'
    objdump -p "$1" | awk '$1 == "SONAME" { print "soname", $2 }'
    for program in lowlatd lowlatctl lowlat-fpga lowlat-qec-peer; do list_flags $program; done

    # With traffic, a budget and a client, few fields are null.
    lowlatctl channel add listed --wire loop --engine user --turnaround-budget 60s --json >add.json
    "$2/c" listed plain >/dev/null
    lowlatctl recv listed &
    holder=$!
    within 60 holds_listed
    list_bus
    lowlatctl channel show listed --json >show.json
    lowlatctl channel list --json >list.json
    lowlatctl stats --json >stats.json
    lowlatctl stats --watch --count 1 --json >watch.json
    lowlatctl stats --prometheus | sed -n 's/^# TYPE /metric /p'
    lowlatctl stats --prometheus | sed -E '/^#/d; s/="[^"]*"//g; s/ .*//; s/^/metric /' | sort -u
    kill $holder
    wait $holder || true
    lowlatctl channel remove listed

    measure_loop rate --duration 20ms >rate.json
    lowlatctl doctor --json "${@:3}" >doctor.json || [ $? -eq 1 ]
    list_json {add,show,list,stats,watch,rate,doctor}.json
}

# In a guest, with the channels of add_wires and after their traffic: what needs a NIC.
list_engine() {
    local name hog
    for name in frames messages datagrams; do lowlatctl channel show $name --json >"show-$name.json"; done
    list_json show-{frames,messages,datagrams}.json fpga.json
    [ "$ENGINE" = kernel ] || return 0

    "$BUILD/tests/release/netlink-fields" | grep -E '^netlink (frames|messages|datagrams) '
    # A quiet CPU may have no gap and no source with a time, so a task competes for this one.
    taskset -c 0 sh -c 'while :; do :; done' &
    hog=$!
    lowlatctl noise --time 300ms --cpus 0 --json >noise.json
    kill $hog
    wait $hog || true
    lowlatctl tune plan --json >plan.json
    list_json {noise,plan}.json
    for name in /sys/module/lowlat/parameters/*; do echo "parameter ${name##*/}"; done
}
