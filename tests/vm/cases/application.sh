#!/bin/bash
# SPDX-License-Identifier: MIT
# The application engine: the programs that run on a poller's engine, with no poller.
# Slow.
# shellcheck source=tests/vm/lib.sh
. "$ROOT/tests/vm/lib.sh"

add_own c --slot-size 32 --user nobody
expect_channel c state=down qpn=null
grep -q 'waiting for an application' show.json

echo "What needs a poller is refused"
refused 1 'no poller.*standby' lowlat-echo --standby c
refused 1 'no poller.*GPU client' lowlat-qec --like-gpu c
refused 1 'no poller to tap' lowlatctl record c record
refused 2 'deadline: it needs a poller' lowlatctl channel set c --deadline 1s
for old in "$BUILD"/tests/release/users/*-static/c; do
    [ ! -e "$old" ] || { "$old" c plain 2>&1 || true; } | grep >/dev/null 'never runs a turn'
done

echo "It answers whether it spins or sleeps, and each start is a new generation"
attach c lowlat-echo c
# The application holds the channel before it has made its queue pair.
expect_channel c state=ready
fpga c --frames 20
! on_connectx || expect_counts c blueflames=20 wqe_reads=0 payload_reads=0
expect_stats c rx_messages=20 tx_messages=20 count=20 backlog=0
end "$client"
expect_channel c state=down attached=null
chmod 666 /dev/infiniband/uverbs*
attach c setpriv --reuid nobody --regid nogroup --clear-groups lowlat-echo-c --sleep c
expect_channel c state=up generation=2 needs_reprogramming=true
fpga c --frames 20
expect_stats c rx_messages=40 tx_messages=40

echo "A frozen application holds nobody up, and catches up with its orders"
kill -STOP "$client"
lowlatctl channel set c --turnaround-budget 1ns
lowlatctl channel reclaim c
kill -CONT "$client"
fpga c --frames 5
expect_stats c misses_decoder=5 misses_poller=0

echo "Its device goes and returns"
remove_device
expect_channel c state=down qpn=null
add_device
chmod 666 /dev/infiniband/uverbs*
expect_channel c state=up generation=3 "pid=$client"
fpga c --frames 5

echo "It learns that its channel, or lowlatd, has gone"
lowlatctl channel remove c
if wait "$client"; then fail "the client did not notice"; fi
add_own c --slot-size 32
attach c lowlat-echo c
stop_daemon KILL
if wait "$client"; then fail "the client did not notice"; fi
start_daemon
