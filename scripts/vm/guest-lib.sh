# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# For scripts that run in a guest.

# shellcheck source=scripts/vm/guest-nic.sh
. "$(dirname "${BASH_SOURCE[0]}")/guest-nic.sh"

export KERNEL_COMPLAINTS='WARNING:|BUG|Oops|Call [Tt]race|rcu.*stall|blocked for more than'
DAEMON_LOG=/run/lowlatd.log
DAEMON_PID=/run/lowlatd.pid

on_debug_kernel() { [ -e /sys/kernel/debug/kmemleak ]; }

# within SECONDS CMD...: repeats CMD until it succeeds. The debug kernel gets ten times as long.
within() {
    local deadline=$((SECONDS + $1)) pause=0.05
    ! on_debug_kernel || deadline=$((SECONDS + 10 * $1)) pause=1
    shift
    until "$@"; do
        [ "$SECONDS" -le "$deadline" ] || return 1
        sleep $pause
    done
}

# A process's first thread can be a zombie while another still holds its files.
gone() {
    local state threads=("/proc/$1"/task/*)
    read -r _ _ state _ 2>/dev/null <"/proc/$1/stat" || return 0
    [ "$state" = Z ] && [ ${#threads[@]} -eq 1 ]
}

daemon_has_started() { grep -q 'is ready$' "$DAEMON_LOG" || gone "$(<"$DAEMON_PID")"; }

start_daemon() {
    : >"$DAEMON_LOG"
    lowlatd >>"$DAEMON_LOG" 2>&1 &
    echo $! >"$DAEMON_PID"
    within 60 daemon_has_started && ! gone $! && return
    cat "$DAEMON_LOG" >&2
    return 1
}

# stop_daemon [SIGNAL]
stop_daemon() {
    kill -s "${1:-TERM}" "$(<"$DAEMON_PID")"
    within 30 gone "$(<"$DAEMON_PID")"
}

is_attached() { lowlatctl channel show "$1" | grep >/dev/null '^attached .*pid'; }

pinned_pages() {
    cat /proc/sys/vm/stat_refresh 2>/dev/null || true
    awk '/nr_foll_pin_acquired/ { n += $2 } /nr_foll_pin_released/ { n -= $2 } END { print n }' \
        /proc/vmstat
}

# For scripts that start many programs: opening a file of the host's is slow, and a locale has many.
hasten_programs() {
    local programs
    export LC_ALL=C
    programs=$(type -P bash cat grep sed awk sleep ip rdma jq wc seq timeout lowlatctl lowlatd lowlat-fpga)
    # shellcheck disable=SC2046,SC2086 # Touching a file copies it into the guest's own layer.
    touch /etc/ld.so.cache $programs $(ldd $programs | grep -oE '/[^ :]+ ' | sort -u)
}
