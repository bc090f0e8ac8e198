/* SPDX-License-Identifier: MIT */
/* (A) and (B): two laps of the RX ring, with releases in any order. */
#define RING 2
#define END 5 /* numbers start at 1 */

#define THREADS 2
#define WORDS 5
#define DEPTH 5
#define SEQUENCE(n) ((n) % RING)
#define MARK(n) (2 + (n) % RING)
#define RX_RELEASED 4
#define CELL(n) PLAIN((n) % RING)
#define SLOT(n) PLAIN(2 + (n) % RING)
#include "memory.inc"

inline rx_refresh_released() { load_acquire(B_engine_cursor, RX_RELEASED, released) }

inline rx_fill() {
    write_plain(SLOT(rx_head), rx_head);
    write_plain(CELL(rx_head), rx_head)
}

inline rx_publish_next() {
    store_release(A_engine, SEQUENCE(rx_head), rx_head);
    rx_head++
}

/* A mark alone frees a slot, but not its descriptor. */
inline keep_unreleased() {
    load_acquire(B_engine_mark, MARK(rx_head - 1), mark);
    if
    :: mark == rx_head - 1 -> write_plain(SLOT(mark), 0)
    :: else
    fi
}

active proctype engine() {
    byte rx_head = 1, released, mark;

    do
    :: rx_head < END && rx_head - released <= RING -> rx_fill(); rx_publish_next()
    :: rx_head < END -> rx_refresh_released()
    :: rx_head == END -> keep_unreleased(); break
    od
}

inline lowlat_ring_receive() {
    load_acquire(A_client, SEQUENCE(rx_next), sequence);
    if
    :: sequence == rx_next -> expect_plain(CELL(rx_next), rx_next); held[rx_next] = true; rx_next++
    :: else
    fi;
    sequence = 0
}

inline lowlat_ring_release(n) {
    held[n] = false;
    store_release(B_client_mark, MARK(n), n);
    if
    :: n == cursor ->
        do
        :: cursor < rx_next && !held[cursor] -> expect_plain(CELL(cursor), cursor); cursor++
        :: else -> break
        od;
        store_release(B_client_cursor, RX_RELEASED, cursor - 1)
    :: else
    fi
}

active proctype client() {
    byte rx_next = 1, cursor = 1, sequence, chosen;
    bool held[END];

    do
    :: rx_next < END -> lowlat_ring_receive()
    :: cursor < rx_next ->
        if
        :: chosen = cursor
        :: held[rx_next - 1] -> chosen = rx_next - 1
        fi;
        expect_plain(SLOT(chosen), chosen);
        lowlat_ring_release(chosen);
        chosen = 0
    :: cursor == END -> break
    od
}
