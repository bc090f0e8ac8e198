/* SPDX-License-Identifier: MIT */
/*
 * The control plane asks a running poller to detach a worker. If it loses patience, it takes the
 * engine and does so itself. The worker is detached exactly once, with no race on the engine.
 */
#define THREADS 2
#define WORDS 1
#define DEPTH 4
#define DEPARTING 0
#define HAS_STANDBY PLAIN(0)
#define WORKER PLAIN(1)
#define LEFT 0
#include "memory.inc"

bool must_leave;
byte detaches;

inline lowlat_engine_detach() {
    expect_plain(HAS_STANDBY, 1);
    write_plain(WORKER, 1);
    detaches++
}

active proctype poller() {
    byte departing;

    do
    :: load_acquire(depart_hear, DEPARTING, departing);
        if
        :: departing -> lowlat_engine_detach(); store_release(depart_done, DEPARTING, 0)
        :: skip /* there is none, or its sends have not settled */
        fi;
        departing = 0
    :: must_leave -> signal(given_poller_left, LEFT); break
    od
}

active proctype control_plane() {
    byte departing;

    write_plain(HAS_STANDBY, 1);
    store_release(depart_ask, DEPARTING, 1);
    load_acquire(depart_see_done, DEPARTING, departing);
    if
    :: departing ->
        must_leave = true;
        wait_for(LEFT);
        if
        :: !detaches -> lowlat_engine_detach()
        :: else
        fi
    :: else -> expect_plain(WORKER, 1); must_leave = true
    fi;
    assert(detaches == 1)
}
