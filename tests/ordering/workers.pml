/* SPDX-License-Identifier: MIT */
/*
 * Two workers, of which a turn looks only at those that it watches. Either both send unasked, or
 * the first sleeps for a frame and answers it. Every send must leave, whenever the engine parks. A
 * lost wake-up is a deadlock.
 */
#define THREADS 3
#define WORDS 6
#define DEPTH 5
#define TX_SEQUENCE(worker) (0 + worker)
#define KICK_WANTED(worker) (2 + worker)
#define RX_SEQUENCE 4
#define TICKET 5
#define GATES 2
#define KICK 0
#define NOTIFY_FD 1
#include "memory.inc"

#define EVERYONE 3
#define IS_COMING (story == one_frame && !is_delivered)

mtype = { two_sends, one_frame };
mtype story;
byte watched = EVERYONE, in_hand, sent; /* sets of workers */
bool is_delivered, is_served;

inline serve_worker(worker) {
    if
    :: watched >> worker & 1 ->
        load(TX_SEQUENCE(worker), found);
        atomic { sent = sent | found << worker; in_hand = in_hand & ~sent; found = 0 }
    :: else
    fi
}

inline hand_out_frame() {
    store(RX_SEQUENCE, 1);
    atomic { is_delivered = true; in_hand = 1; watched = watched | 1 }
}

inline serve_waiter() {
    load(TICKET, found);
    if
    :: found && is_delivered && !is_served -> is_served = true; signal(given_notify_fd, NOTIFY_FD)
    :: else
    fi;
    found = 0
}

inline lowlat_engine_poll() {
    assert((watched & in_hand) == in_hand);
    serve_worker(0);
    serve_worker(1);
    if
    :: IS_COMING -> hand_out_frame()
    :: skip
    fi;
    if
    :: watched & 1 -> serve_waiter()
    :: else
    fi;
    /* lowlat_narrow_watch() */
    atomic { watched = in_hand | 1 << rover; rover = !rover }
}

inline client_gave_work(worker) {
    load(TX_SEQUENCE(worker), found);
    atomic { has_work = has_work || found && !(sent >> worker & 1); found = 0 }
}

/* One barrier serves all the workers. */
inline lowlat_engine_park() {
    store(KICK_WANTED(0), 1);
    store(KICK_WANTED(1), 1);
    full_fence(E_engine);
    serve_waiter();
    client_gave_work(0);
    client_gave_work(1)
}

inline lowlat_engine_resume() {
    store(KICK_WANTED(0), 0);
    store(KICK_WANTED(1), 0);
    atomic { watched = EVERYONE; has_work = false }
}

active proctype engine() {
    byte found;
    bool has_work, has_parked, rover;

    if
    :: story = two_sends
    :: atomic { sent = 2; story = one_frame }
    fi;
    do
    :: sent == EVERYONE -> break
    :: else ->
        lowlat_engine_poll();
        if
        :: sent != EVERYONE && !has_parked ->
            has_parked = true;
            lowlat_engine_park();
            if
            :: has_work
            :: !has_work ->
                if
                :: wait_for(KICK)
                :: IS_COMING -> hand_out_frame() /* the completion's event */
                fi
            fi;
            lowlat_engine_resume()
        :: skip
        fi
    od
}

inline send_and_kick(worker) {
    store(TX_SEQUENCE(worker), 1);
    full_fence(E_client_send);
    load(KICK_WANTED(worker), found);
    if
    :: found -> signal(given_kick, KICK)
    :: else
    fi;
    atomic { found = 0; NO_MORE_ACCESSES }
}

inline sleep_for_frame() {
    store(TICKET, 1);
    full_fence(F_client);
    load(RX_SEQUENCE, found);
    if
    :: !found -> poll_for(NOTIFY_FD)
    :: else -> found = 0
    fi
}

active proctype first_worker() {
    byte found;

    if
    :: story == one_frame -> sleep_for_frame()
    :: story == two_sends
    fi;
    send_and_kick(0)
}

active proctype second_worker() {
    byte found;

    if
    :: story == two_sends -> send_and_kick(1)
    :: story == one_frame -> NO_MORE_ACCESSES
    fi
}
