#!/bin/bash
# SPDX-License-Identifier: MIT
# The proof of the model: rdma-core's and perftest's own programs pass on it, and check their data.
# Only on a ConnectX.
# shellcheck source=tests/vm/lib.sh
. "$ROOT/tests/vm/lib.sh"

# pair CMD...: a server and its client.
pair() {
    "$@" >server &
    within 30 sh -c 'ss -Hltn | grep >/dev/null 18515'
    "$@" 127.0.0.1 >client || fail "$(cat server client)"
    wait $!
}

for wire in uc rc ud; do
    for size in 16 2048; do
        pair "ibv_${wire}_pingpong" -d "$DEVICE" -g "$GID_INDEX" -n 100 -s $size -e -c
        grep -q '^100 iters' client
        ! grep invalid server client || fail "$wire changed the data"
    done
done
pair ib_send_lat -d "$DEVICE" -x "$GID_INDEX" -n 100 -s 32 -F
grep -qE '^ *32 +100 ' client
