#!/bin/bash
# SPDX-License-Identifier: MIT
# A board that is listed, shared with hololink, silent, too old, or answers with errors or garbage.
# On both engines.
# Only on Soft-RoCE: it needs real packets.
# Slow.
# shellcheck source=tests/vm/lib.sh
. "$ROOT/tests/vm/lib.sh"
# shellcheck source=tests/vm/board.sh
. "$ROOT/tests/vm/board.sh"

lowlatctl board list --timeout 100ms | grep >/dev/null '^No board was heard'
start_board
neighbour

# troubled MANNER PATTERN: a new channel gives that reason, and works once the board does.
troubled() {
    order "$1"
    add_stream c 0 --slots 8 --slot-size 64 2>/dev/null
    expect_detail c "board $BOARD cannot be programmed: $2"
    refused 1 "timed out: channel 'c' is up, needs reprogramming: .*$2" lowlatctl channel wait c --timeout 0
    order fine
    lowlatctl channel wait c --timeout 100s
    expect_answers 0
    lowlatctl channel remove c
    expect_board on0=0
}

troubled silent 'it does not answer on UDP port 8192'
troubled garbage 'it answered a read of register 0x80 with garbage'
troubled refusing 'it refused a write to register 0x201030c with error 0x03 .a bad address'
troubled old 'its version 0x2511 is too old'
check_neighbour

echo "The list, while lowlatd listens too"
add_stream c 0 --slots 8 --slot-size 64
refused 1 "sensor 0 of board $BOARD already feeds channel 'c'" add_stream d 0
refused 1 "belongs to board $BOARD" lowlatctl channel connect c --peer 198.51.100.9 --qpn 2
expect_answers 0
requests=$(value requests seen.json)
lowlatctl board list --timeout 4s | grep >/dev/null -E "^$BOARD +1 +0102030405060a +0x2606 +rxe1 +near$"
setpriv --reuid 65534 lowlatctl board list --timeout 4s --json >boards.json
expect_in boards.json address=$BOARD version=9734 device=rxe1 reachable=true
echo "No register is polled"
expect_board "requests=$requests"

echo "hololink resets the board and sets it up; the board objects to any request meanwhile"
order hololink-resets
expect_detail c 'has rebooted and needs reprogramming'
expect_answers 0
lowlatctl channel remove c
expect_board on0=0

echo "The sensor changes while lowlatd is away, so the old stream must stop"
add_stream c 0 --slots 8 --slot-size 64 --save
expect_answers 0
stop_daemon
sed -i 's/^sensor = 0/sensor = 1/' /etc/lowlat/conf.d/c.toml
start_daemon
expect_answers 1
# Only the module keeps what an earlier lowlatd knew.
! on_kernel_engine || expect_board on0=0
lowlatctl channel remove c --save
expect_board on1=0
order reboot

echo "With no broadcast, port 0 is assumed. This board is port 1, which is put right once it is heard"
order mute
add_stream c 0 --slots 8 --slot-size 64 2>/dev/null
lowlatctl channel wait c --timeout 100s
expect_detail c 'no broadcast .* port 0 .* assumed'
expect_board on0=0
order announce
expect_answers 0
expect_channel c detail=null
