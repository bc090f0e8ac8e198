#!/usr/bin/env bash
# SPDX-License-Identifier: MIT
# ucx-round.sh TEST SIZE stock|roomy NEAR_CPU FAR_CPU, in a network namespace of its own: prints
# ucx_perftest's round trip in ns, or its messages a second, over shared memory.
set -euo pipefail
PATH=$PATH:/usr/sbin:/sbin

export UCX_TLS=shm,self UCX_LOG_LEVEL=error
# A ring as long as ours, whose cells hold each message whole.
[ "$3" = stock ] || export UCX_MM_FIFO_SIZE=1024 UCX_MM_FIFO_ELEM_SIZE=$((($2 + 127) / 64 * 64))

options=(-t "$1" -s "$2" -w 5000 -n 50000)
[[ $1 == *_lat ]] || options+=(-n 1000000)
if [[ $1 == am_* ]]; then
    options+=(-x posix -d memory)
    [ "$3" = roomy ] || [ "$2" -le 64 ] || options+=(-D bcopy)
fi

ip link set lo up
timeout 60 ucx_perftest -c "$5" "${options[@]}" >/dev/null &
until [ -n "$(ss -Hltn)" ]; do kill -0 $!; sleep 0.01; done
# It prints half a round trip, in microseconds.
timeout 60 ucx_perftest 127.0.0.1 -c "$4" -f -v "${options[@]}" |
    awk -F, -v test="$1" 'END { if (NF != 8) exit 1; print test ~ /_lat$/ ? $2 * 2000 : $8 }'
wait
