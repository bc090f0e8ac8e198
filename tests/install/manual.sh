#!/usr/bin/env bash
# SPDX-License-Identifier: MIT
# manual.sh BIN: the man pages, the completion and the example configuration match the programs.
set -eu
cd "$(dirname "$0")/../../packaging"
PATH=$1:$PATH

documents() {
    local page=$1 flag
    for flag in $("${@:2}" --help | grep -oE -e '^ +--[a-z-]+' | grep -v version); do
        tr -d '\134' <"man/$page" | grep >/dev/null -F -e "$flag" || { echo "$page lacks $flag" && exit 1; }
    done
}
documents lowlatd.8 lowlatd
documents lowlat-fpga.1 lowlat-fpga
for command in stats send recv misses record plot desk; do documents lowlatctl.1 lowlatctl $command; done
documents lowlatctl.1 lowlatctl board list
for command in add connect set list show remove wait lend reclaim; do documents lowlatctl.1 lowlatctl channel $command; done

# shellcheck source=packaging/lowlatctl.bash
. ./lowlatctl.bash
completes() {
    read -ra COMP_WORDS <<<"$1"
    [[ $1 != *' ' ]] || COMP_WORDS+=("")
    COMP_CWORD=$((${#COMP_WORDS[@]} - 1))
    _lowlatctl
    [ "${COMPREPLY[*]}" = "$2" ] || { echo "'$1' gave '${COMPREPLY[*]}', not '$2'" && exit 1; }
}
completes 'lowlatctl s' 'stats send'
completes 'lowlatctl channel c' 'connect'
completes 'lowlatctl channel add x --sl' '--slots --slot-size'
completes 'lowlatctl channel add x --wire ' 'hsb rc ud loop'
completes 'lowlatctl stats --p' '--prometheus'

# The example is valid as shipped, and with its settings switched on.
lowlatd --check --config lowlat.toml | grep >/dev/null '0 channels'
lowlatd --check --config <(sed -E 's/^#([[a-z])/\1/; /^(group|cpu)/d' lowlat.toml) | grep >/dev/null '2 channels'
