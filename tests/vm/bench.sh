# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# For the cases that run lowlatctl bench.
# shellcheck source=tests/vm/lib.sh
. "$ROOT/tests/vm/lib.sh"

bench() { lowlatctl bench "$@" --timeout 30s --json >bench.json || fail "$(<bench.json)"; }
shows() { jq -e "$1" bench.json >/dev/null || fail "not $1 in $(<bench.json)"; }
none_left() { [[ $(lowlatctl channel list) != *lowlatctl-bench* ]]; }

# For --via: it stands in for another host.
cat >elsewhere <<'END'
#!/bin/sh
echo another >boot_id
exec unshare -m sh -c 'mount --bind boot_id /proc/sys/kernel/random/boot_id && exec "$@"' sh "$@"
END
chmod +x elsewhere
