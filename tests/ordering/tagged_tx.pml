/* SPDX-License-Identifier: MIT */
/* Tagged words, from a GPU. Three laps of one descriptor bring the first tag back. */
#define END 4 /* numbers start at 1; a word holds its message's, whose low bit is the tag */
#define TAG(n) ((n) % 2)

#define THREADS 2
#define WORDS 4
#define DEPTH 4
#define SEQUENCE 0
#define WORD(i) (i)
#define TX_DONE 3
#define SLOT PLAIN(0)
#include "memory.inc"

bool is_inline;

inline phase_is_whole() {
    load(WORD(1), word);
    is_whole = TAG(word) == TAG(tx_next);
    load(WORD(2), word);
    is_whole = is_whole && TAG(word) == TAG(tx_next)
}

inline tx_read() {
    load_late(WORD(1), word);
    assert(word == tx_next);
    load_late(WORD(2), word);
    assert(word == tx_next);
    if
    :: is_inline -> write_plain(SLOT, tx_next)
    :: else
    fi;
    expect_plain(SLOT, tx_next)
}

active proctype engine() {
    byte tx_next = 1, word;
    bool is_whole;

    do
    :: tx_next < END ->
        load_acquire(C_engine, SEQUENCE, word);
        if
        :: word == tx_next -> phase_is_whole()
        :: else -> is_whole = false
        fi;
        if
        :: is_whole -> tx_read(); store_release(D_engine, TX_DONE, tx_next); tx_next++
        :: else
        fi
    :: else -> break
    od
}

inline send_buffer() {
    write_plain(SLOT, tx_next);
    release_fence(C_gpu_send)
}

inline discard() {
    write_plain(SLOT, 0);
    release_fence(C_gpu_discard)
}

/* The payload passes through the slot, which the engine then fills again. */
inline lowlat_ring_write_tagged() {
    write_plain(SLOT, tx_next);
    release_fence(C_write_tagged)
}

inline lowlat_words_store() {
    store(WORD(2), tx_next);
    store(SEQUENCE, tx_next);
    store(WORD(1), tx_next)
}

active proctype gpu() {
    byte tx_next = 1, tx_done;

    do
    :: tx_next < END && tx_done + 1 == tx_next ->
        if
        :: is_inline = true
        :: is_inline = true; discard()
        :: is_inline = true; lowlat_ring_write_tagged()
        :: is_inline = false; send_buffer()
        fi;
        lowlat_words_store();
        tx_next++
    :: tx_next < END && tx_done + 1 < tx_next -> load_acquire(D_client, TX_DONE, tx_done)
    :: tx_next == END -> break
    od
}
