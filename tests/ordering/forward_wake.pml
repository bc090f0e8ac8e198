/* SPDX-License-Identifier: MIT */
/*
 * An event loop that is armed for messages forwards one, and must wake when that send is done. It
 * arms again without looking at the cursor, so it is (E) that shows a parking engine the ticket.
 * A lost wake-up is a deadlock.
 */
#define WAIT_RX 1
#define WAIT_TX 2

#define THREADS 2
#define WORDS 4
#define DEPTH 12
#define TX_SEQUENCE 0
#define TICKET 1
#define WAIT_EVENTS 2
#define KICK_WANTED 3
#define GATES 2
#define KICK 0
#define NOTIFY_FD 1
#include "memory.inc"

bool is_posted, is_done;
byte ticket_served;

inline serve_waiter() {
    load(TICKET, in_hand);
    load(WAIT_EVENTS, found);
    if
    :: in_hand != ticket_served && found & WAIT_TX && is_done ->
        ticket_served = in_hand;
        signal(given_notify_fd, NOTIFY_FD)
    :: else
    fi;
    in_hand = 0;
    found = 0
}

/* Sets found if there is work. */
inline tx_is_waiting() {
    load(TX_SEQUENCE, found);
    found = found && !is_posted
}

inline lowlat_engine_poll() {
    tx_is_waiting();
    is_posted = is_posted || found;
    if
    :: is_posted -> is_done = true
    :: skip
    fi;
    serve_waiter()
}

inline lowlat_engine_park() {
    store(KICK_WANTED, 1);
    full_fence(F_engine);
    serve_waiter();
    tx_is_waiting()
}

active proctype engine() {
    byte in_hand, found;

    do
    :: lowlat_engine_poll();
        lowlat_engine_park();
        if
        :: ticket_served -> break
        :: !ticket_served && found
        :: !ticket_served && !found ->
            if
            :: wait_for(KICK)
            :: is_posted && !is_done -> is_done = true /* the completion's event */
            fi
        fi;
        store(KICK_WANTED, 0)
    od
}

inline lowlat_ring_arm(events, ticket) {
    store(WAIT_EVENTS, events);
    store(TICKET, ticket)
}

active proctype client() {
    byte found;

    lowlat_ring_arm(WAIT_RX, 1);
    store(TX_SEQUENCE, 1);
    lowlat_ring_arm(WAIT_RX | WAIT_TX, 2); /* wake_loop_for_forward() */
    full_fence(E_client_send);
    load(KICK_WANTED, found);
    if
    :: found -> signal(given_kick, KICK)
    :: else
    fi;
    poll_for(NOTIFY_FD)
}
