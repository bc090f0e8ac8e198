/* SPDX-License-Identifier: MIT */
/* Tagged words, to a GPU. Three laps of one descriptor bring the first tag back. */
#define END 4 /* numbers start at 1; a word holds its message's, whose low bit is the tag */
#define TAG(n) ((n) % 2)

#define THREADS 2
#define WORDS 4
#define DEPTH 4
#define SEQUENCE 0
#define WORD(i) (i)
#define RX_RELEASED 3
#define SLOT PLAIN(0)
#include "memory.inc"

inline phase_write() {
    store(WORD(1), rx_head);
    store(WORD(2), rx_head)
}

active proctype engine() {
    byte rx_head = 1, released;

    do
    :: rx_head < END && released + 1 == rx_head ->
        write_plain(SLOT, rx_head);
        phase_write();
        store_release(A_engine, SEQUENCE, rx_head);
        rx_head++
    :: rx_head < END && released + 1 < rx_head ->
        load_acquire(B_engine_cursor, RX_RELEASED, released)
    :: rx_head == END -> break
    od
}

inline lowlat_words_load() {
    load(WORD(2), words[2]);
    load(SEQUENCE, words[0]);
    load(WORD(1), words[1])
}

#define lowlat_words_are_whole \
    (words[0] == rx_next && TAG(words[1]) == TAG(rx_next) && TAG(words[2]) == TAG(rx_next))

inline bytes() {
    acquire_fence(A_gpu);
    expect_plain(SLOT, rx_next)
}

inline lowlat_ring_release_oldest() { store(RX_RELEASED, rx_next) }

active proctype gpu() {
    byte rx_next = 1, words[3];

    do
    :: rx_next < END ->
        lowlat_words_load();
        if
        :: lowlat_words_are_whole ->
            assert(words[1] == rx_next && words[2] == rx_next);
            if
            :: bytes(); release_fence(B_gpu)
            :: skip
            fi;
            lowlat_ring_release_oldest();
            rx_next++
        :: else
        fi
    :: else -> break
    od
}
