/* SPDX-License-Identifier: MIT */
/* What the control plane reads while a poller runs: worst times, backlog, a route, a fault. */
#define THREADS 2
#define WORDS 9
#define DEPTH 5
#define WORST_VERSION 0
#define WORST_NS 1
#define WORST_AT 2
#define ATTACHED 3
#define CLIENT_CURSOR 4
#define RX_RELEASED 5
#define RX_SHOWN 6
#define AWAITS_ROUTE 7
#define NEEDS_CARE 8
#define WANTED PLAIN(0)
#define CARE 0
#include "memory.inc"

/* Numbers wrap, so a cleared cursor can pass for that of a client that has released a message. */
#define CLEARED 1

mtype = { worst, backlog, attach, route, fault };
mtype subject;

inline add_worst(n) {
    store(WORST_VERSION, 2 * n - 1);
    store_release(worst_write_ns, WORST_NS, n);
    store_release(worst_write_at, WORST_AT, n);
    store_release(worst_write_version, WORST_VERSION, 2 * n)
}

inline lowlat_stats_read_worst() {
    load_acquire(worst_read_version, WORST_VERSION, version);
    load_acquire(worst_read_ns, WORST_NS, ns);
    load_acquire(worst_read_at, WORST_AT, at);
    load(WORST_VERSION, version_after);
    assert(version % 2 || version != version_after || ns == at)
}

inline rx_refresh_released() { store_release(backlog_engine, RX_RELEASED, 1) }

inline lowlat_engine_attach() {
    store(CLIENT_CURSOR, CLEARED);
    store(CLIENT_CURSOR, 0);
    store_release(attached_engine, ATTACHED, 1)
}

inline read_backlog() {
    load_acquire(backlog_reader, RX_RELEASED, known);
    load_acquire(attached_reader, ATTACHED, is_attached);
    if
    :: is_attached -> load(CLIENT_CURSOR, claimed); assert(claimed != CLEARED)
    :: else
    fi;
    load(RX_SHOWN, shown);
    assert(known <= shown)
}

inline ask_for_route() {
    write_plain(WANTED, 1);
    store_release(route_engine, AWAITS_ROUTE, 1)
}

inline lowlat_engine_wanted_route() {
    load_acquire(route_reader, AWAITS_ROUTE, awaits_route);
    if
    :: awaits_route -> expect_plain(WANTED, 1)
    :: else
    fi
}

inline leaves_hot_list() {
    store(NEEDS_CARE, 1);
    signal(user_care, CARE)
}

inline tend() {
    wait_for(CARE);
    load(NEEDS_CARE, needs_care);
    assert(needs_care)
}

active proctype engine() {
    if
    :: subject = worst; add_worst(1); add_worst(2)
    :: subject = backlog; store(RX_SHOWN, 1); rx_refresh_released()
    :: subject = attach; lowlat_engine_attach()
    :: subject = route; ask_for_route()
    :: subject = fault; leaves_hot_list()
    fi
}

active proctype reader() {
    byte version, version_after, ns, at, known, is_attached, claimed, shown;
    byte awaits_route, needs_care;

    if
    :: subject == worst -> lowlat_stats_read_worst()
    :: subject == backlog || subject == attach -> read_backlog()
    :: subject == route -> lowlat_engine_wanted_route()
    :: subject == fault -> tend()
    fi
}
