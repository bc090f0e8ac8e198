# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# In a guest: the stored files that only a daemon with a NIC, or root, can open. Each function takes
# a release's folder of them.

check_configuration() {
    local file
    mkdir -p /etc/lowlat
    cp -r "$1"/{conf.d,lowlat.toml} /etc/lowlat/
    on_bus org.lowlat.Daemon1.Reload >/dev/null
    within 30 has_settings "$1" || fail "these settings did not come back: $(<changed)"

    # lowlatd deletes only a file that it takes for its own.
    for file in /etc/lowlat/conf.d/*; do lowlatctl channel remove "$(basename "$file" .toml)" --save; done
    rmdir /etc/lowlat/conf.d
}

has_settings() {
    lowlatctl channel list --json | jq -r --slurpfile stored "$1/settings.json" '
        INDEX(.channels[]; .name) as $today | $stored[0] | to_entries[] | .key as $name | .value |
        to_entries[] | select(.value != $today[$name][.key]) | "\($name).\(.key)"' >changed && [ ! -s changed ]
}

# qpn_in FILE: of the end that wrote those greetings.
qpn_in() { grep -m 1 -oP '"qpn":\K\d+' "$1"; }

# Today's lowlatd plays each end in turn, and the release's own lines play the other.
check_greetings() {
    local line
    add listener --wire rc --slots 4 --idle 0 --listen 192.0.2.1:7492
    exec {line}<>/dev/tcp/192.0.2.1/7492
    cat "$1/greeting-dialler.json" >&"$line"
    head -n 2 <&"$line" >greeting-listener.json
    expect_channel listener state=up "peer_qpn=$(qpn_in "$1/greeting-dialler.json")"
    exec {line}>&-
    lowlatctl channel remove listener

    # shellcheck disable=SC2016 # the inner shell expands it
    /run/busybox nc -l -p 7493 -e bash -c 'while read -r answer <&3 && read -r; do
        echo "$REPLY" >>greeting-dialler.json && echo "$answer"; done 3<"$0"; cat >/dev/null' "$1/greeting-listener.json" &
    add dialler --wire rc --slots 4 --idle 0 --dial 192.0.2.1:7493
    expect_channel dialler state=up "peer_qpn=$(qpn_in "$1/greeting-listener.json")"
    lowlatctl channel remove dialler
    wait $!

    # The release needs each of its fields, and refuses any other version.
    list_json "$1"/greeting-*.json >stored-fields
    list_json greeting-*.json >fields
    expect_listed stored-fields fields
    [ "$(grep -ohP '"lowlat":\d+' {"$1",.}/greeting-*.json | sort -u | wc -l)" -eq 1 ]
    rm greeting-*.json
}

check_tuning() {
    local path old new changed=() task started
    lowlatctl tune plan --from "$1/tune.conf" --json >plan.json
    jq -e '.cpus == [1] and .huge_pages == 3' plan.json >/dev/null

    # Put the guest as the release left it. Its tasks have gone, so a new one takes the first's line.
    while read -r _ path old new; do
        if [ "$old" != "$new" ] && echo "$new" 2>/dev/null >"$path"; then changed+=("$path" "$old"); fi
    done < <(grep '^file ' "$1/journal")
    [ ${#changed[@]} -ge 6 ]
    taskset -c 0 sleep 1000 &
    task=$!
    within 30 grep -qx 'Cpus_allowed_list:.0' "/proc/$task/status"
    started=$(cut -d' ' -f22 "/proc/$task/stat")
    mkdir -p /run/lowlat-tune
    sed -E "0,/^task .* 0-1 0$/ s//task $task $started 0-1 0/" "$1/journal" >/run/lowlat-tune/journal

    lowlatctl tune revert
    grep -qx 'Cpus_allowed_list:.0-1' "/proc/$task/status"
    end $task
    set -- "${changed[@]}"
    while [ $# -gt 0 ]; do
        [ "$(<"$1")" = "$2" ] || fail "revert left $1 at $(<"$1"), not $2"
        shift 2
    done
}
