/* SPDX-License-Identifier: MIT */
/* Who sees a new state sees its generation, and who clears a notification sees what it was for. */
#define THREADS 2
#define WORDS 3
#define DEPTH 3
#define STATE 0
#define GENERATION 1
#define NOTIFIED 2
#include "memory.inc"

active proctype lowlat_engine_set_state() {
    byte was_notified;

    store(GENERATION, 1);
    store_release(state_engine, STATE, 1);
    ordered_exchange(notify_exchange, NOTIFIED, 1, was_notified)
}

inline lease_read() { ordered_exchange(lease_exchange, NOTIFIED, 0, was_notified) }

inline lowlat_get_info() {
    load_acquire(state_info, STATE, state);
    load(GENERATION, generation)
}

active proctype client() {
    byte was_notified, state, generation;

    lease_read();
    lowlat_get_info();
    assert(was_notified <= state && state <= generation)
}
