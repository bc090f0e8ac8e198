/* SPDX-License-Identifier: MIT */
/* (G): a client that read an overwritten frame is told so. */
#define FRAME 1
#define NEXT_LAP 2

#define THREADS 3
#define WORDS 3
#define DEPTH 3
#define SEQUENCE 0
#define RX_INTACT 1
#define SLOT 2
#define COMPLETION 0
#include "memory.inc"

bool has_stalled;

active proctype peer() {
    byte intact;

    if
    :: has_stalled = true; store(SLOT, FRAME); store(SLOT, NEXT_LAP)
    :: store(SLOT, FRAME)
    fi;
    signal(given_completion, COMPLETION);

    /* No barrier can hold a peer back. Only overrun_margin() puts the warning first, by time. */
    load(RX_INTACT, intact);
    if
    :: intact && !has_stalled -> release_fence(given_margin); store(SLOT, NEXT_LAP)
    :: else
    fi
}

inline mark_overrun() { store(RX_INTACT, 1) }

active proctype engine() {
    wait_for(COMPLETION);
    if
    :: has_stalled -> mark_overrun(); store_release(A_engine, SEQUENCE, 1) /* show_held_back() */
    :: else -> store_release(A_engine, SEQUENCE, 1); mark_overrun()
    fi
}

inline lowlat_ring_overrun() {
    acquire_fence(G_client);
    load(RX_INTACT, is_overrun)
}

active proctype client() {
    byte sequence, payload, is_overrun;

    load_acquire(A_client, SEQUENCE, sequence);
    load(SLOT, payload);
    lowlat_ring_overrun();
    assert(!sequence || payload == FRAME || is_overrun)
}
