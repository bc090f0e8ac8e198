#!/bin/bash
# SPDX-License-Identifier: MIT
# Unmodified ibv_rc_pingpong and ibv_ud_pingpong against reflecting channels.
# On both engines.
# shellcheck source=tests/vm/lib.sh
. "$ROOT/tests/vm/lib.sh"

# Their greeting is "lid:qpn:psn:gid" and a NUL each way, then "done".
cat >greet <<'GREET'
#!/bin/bash
IFS=: read -r -d '' _ qpn psn _
[ "$1" = ud ] || lowlatctl channel connect "$1" --peer 192.0.2.1 --qpn "0x$qpn" --psn "0x$psn" --mtu 1024
printf '0000:%06x:000000:00000000000000000000ffffc0000201\0' "$2"
read -r -d '' _
GREET
chmod +x greet

rounds=$(scaled 1000)
for wire in rc ud; do
    add $wire --wire $wire --reflect --slots 64 --cpu 1
    channel_holds $wire
    /run/busybox nc -l -p 18515 -e ./greet $wire "$(value qpn show.json)" &
    within 30 sh -c 'ss -Hltn | grep >/dev/null 18515'
    ibv_${wire}_pingpong -d "$DEVICE" -g "$GID_INDEX" -n "$rounds" -e 127.0.0.1 >pingpong
    grep -q "^$rounds iters" pingpong
    wait
    expect_stats $wire "rx_messages=$rounds" "tx_messages=$rounds" rx_dropped=0 tx_failed=0
done
expect_stats rc rx_lost=0
expect_stats ud rx_lost=null
