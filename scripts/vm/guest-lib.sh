# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# For scripts that run in a guest.

export KERNEL_COMPLAINTS='WARNING:|BUG|Oops|Call [Tt]race|rcu.*stall|blocked for more than'
DAEMON_LOG=/run/lowlatd.log
DAEMON_PID=/run/lowlatd.pid

# within SECONDS CMD...: repeats CMD until it succeeds.
within() {
    local deadline=$((SECONDS + $1))
    shift
    until "$@"; do
        [ "$SECONDS" -le "$deadline" ] || return 1
        sleep 0.05
    done
}

gone() {
    local state
    ! read -r _ _ state _ 2>/dev/null <"/proc/$1/stat" || [ "$state" = Z ]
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

is_attached() { lowlatctl channel show "$1" | grep -q '^attached .*pid'; }
