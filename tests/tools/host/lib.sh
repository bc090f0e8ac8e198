# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# For the scripts here, whose first argument is the folder of the programs.
set -euo pipefail
ROOT=$(cd "$(dirname "${BASH_SOURCE[0]}")/../../.." && pwd)
export ROOT
PATH=$(realpath "${1:?give the folder of the programs}"):$PATH
scratch=$(mktemp -d)
trap 'rm -r "$scratch"' EXIT
trap 'echo "line $LINENO failed: $BASH_COMMAND" >&2' ERR
cd "$scratch"

fail() {
    echo "line ${BASH_LINENO[-2]}: $*" >&2
    exit 1
}

program=lowlatctl

# gives STATUS ARGUMENT...: the program ends so, leaving what it printed in out and err.
gives() {
    local status=0
    timeout 120 "$program" "${@:2}" >out 2>err || status=$?
    [ "$status" -eq "$1" ] || fail "'${*:2}' gave $status, not $1: $(cat err)"
}

# refuses PATTERN ARGUMENT...: it says that in one line, and nothing else.
refuses() {
    gives 2 "${@:2}"
    { [ "$(wc -l <err)" -eq 1 ] && [ ! -s out ] && grep -q -e "$1" err; } || fail "$(cat err)"
}

holds() { jq -e "$@" out >/dev/null || fail "not $* in $(jq -c .findings out)"; }
