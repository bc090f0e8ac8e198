/* SPDX-License-Identifier: MIT */
/* (C) and (D): the TX ring is handed to a new client and reused, and any send may fail. */
#define RING 2
#define END 4 /* numbers start at 1 */

#define THREADS 2
#define WORDS 6
#define DEPTH 5
#define SEQUENCE(n) ((n) % RING)
#define FAILURE_MARK(n) (2 + (n) % RING)
#define TX_DONE 4 /* 0 while the last client's sends have the ring */
#define TX_FAILED 5
#define CELL(n) PLAIN((n) % RING)
#define SLOT(n) PLAIN(2 + (n) % RING)
#include "memory.inc"

byte tx_failed, last_failed[RING];

inline tx_finish(n) {
    tx_done = n;
    store_release(D_engine, TX_DONE, tx_done)
}

inline open_tx_ring() {
    write_plain(CELL(0), 0);
    write_plain(CELL(1), 0);
    tx_finish(tx_next)
}

inline tx_mark_failed() {
    last_failed[tx_next % RING] = tx_next;
    store(FAILURE_MARK(tx_next), tx_next);
    tx_failed++;
    store(TX_FAILED, tx_failed)
}

inline tx_take() {
    load_acquire(C_engine, SEQUENCE(tx_next), sequence);
    if
    :: sequence == tx_next ->
        expect_plain(CELL(tx_next), tx_next);
        if
        :: expect_plain(SLOT(tx_next), tx_next)
        :: tx_mark_failed()
        fi;
        tx_next++
    :: else
    fi;
    sequence = 0
}

active proctype engine() {
    byte tx_next = 1, tx_done, sequence;

    open_tx_ring();
    do
    :: tx_next < END -> tx_take()
    :: tx_done < tx_next -> tx_finish(tx_next)
    :: tx_done == END -> break
    od
}

inline lowlat_ring_write(n) {
    write_plain(SLOT(n), n);
    write_plain(CELL(n), n);
    store_release(C_client, SEQUENCE(n), n)
}

inline lowlat_flush() {
    load(TX_FAILED, found);
    assert(found == tx_failed)
}

inline next_unconfirmed(n) {
    load(FAILURE_MARK(n), found);
    assert(found == last_failed[n])
}

#define HAS_ROOM(count) (tx_done > 0 && tx_next + count <= END && tx_next + count <= tx_done + RING)

active proctype client() {
    byte tx_next = 1, tx_done, found;

    load_acquire(D_client_init, TX_DONE, tx_done);
    do
    :: HAS_ROOM(1) -> lowlat_ring_write(tx_next); tx_next++
    /* lowlat_ring_send_all() publishes the first last. */
    :: HAS_ROOM(2) ->
        lowlat_ring_write(tx_next + 1); lowlat_ring_write(tx_next); tx_next = tx_next + 2
    :: tx_done < tx_next -> load_acquire(D_client, TX_DONE, tx_done)
    :: tx_done == END -> break
    od;
    lowlat_flush();
    next_unconfirmed(0);
    next_unconfirmed(1)
}
