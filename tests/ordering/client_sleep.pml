/* SPDX-License-Identifier: MIT */
/*
 * (F): a client sleeps for a message, and then for another, for a send to finish or until the
 * channel is removed. Either engine may serve it. A lost wake-up is a deadlock.
 */
#define WAIT_RX 1
#define WAIT_TX 2

#define THREADS 2
#define WORDS 9
#define DEPTH 8
#define RX_SEQUENCE 0
#define TX_DONE 1
#define STATE 2 /* 1 is LOWLAT_STATE_REMOVED */
#define TICKET 3
#define WAIT_EVENTS 4
#define WAIT_RX_NEXT 5
#define WAIT_TX_DONE 6
#define NOTIFIED 7
#define REMOVED 8
#define GATES 3
#define NOTIFY_FD 0
#define WAIT_QUEUE 1
#define WAKE 2
#include "memory.inc"

mtype = { second_message, finished_send, removal };
mtype ending;
bool is_user_engine, is_queued;
byte rx_published, tx_done, ticket_served; /* the engine's */
byte rx_next, events, ticket; /* the client's */

inline wake_up_interruptible_poll() {
    lock(given_queue_lock_waker, WAIT_QUEUE);
    if
    :: is_queued -> signal(lease_wake, WAKE)
    :: else
    fi;
    unlock(given_queue_lock_waker, WAIT_QUEUE)
}

inline lowlat_os_notify() {
    if
    :: is_user_engine -> signal(given_notify_fd, NOTIFY_FD)
    :: else ->
        ordered_exchange(notify_exchange, NOTIFIED, 1, found);
        if
        :: !found -> wake_up_interruptible_poll()
        :: else
        fi
    fi
}

/* Fields from a newer ticket than the one in hand cost at most a needless wake-up. */
#define IS_EARNED \
    (ticket > in_hand || events == WAIT_RX && rx_next != rx_published || events == WAIT_TX && tx_done)

inline serve_waiter() {
    load_acquire(F_engine_ticket, TICKET, in_hand);
    if
    :: in_hand != ticket_served ->
        load(WAIT_EVENTS, found);
        if
        :: found == WAIT_RX -> load(WAIT_RX_NEXT, found); found = found != rx_published
        :: found == WAIT_TX -> load(WAIT_TX_DONE, found); found = found != tx_done
        :: else
        fi;
        if
        :: found -> assert(IS_EARNED); ticket_served = in_hand; lowlat_os_notify()
        :: else
        fi
    :: else
    fi;
    in_hand = 0;
    found = 0
}

inline lowlat_channel_remove() {
    if
    :: !is_user_engine -> full_fence(given_poller_stop); store(REMOVED, 1)
    :: else
    fi;
    store_release(state_engine, STATE, 1);
    lowlat_os_notify()
}

proctype engine() {
    byte in_hand, found;

    rx_published = 1;
    store(RX_SEQUENCE, 1);
    do
    :: serve_waiter() /* a turn */
    :: break
    od;
    if
    :: ending == second_message -> rx_published = 2; store(RX_SEQUENCE, 2)
    :: ending == finished_send -> tx_done = 1; store(TX_DONE, 1)
    :: ending == removal -> lowlat_channel_remove()
    fi;
    if
    :: ending != removal -> full_fence(F_engine); serve_waiter() /* lowlat_engine_park() */
    :: else
    fi;
    NO_MORE_ACCESSES
}

inline lease_read() {
    if
    :: is_user_engine ->
        if
        :: wait_for(NOTIFY_FD)
        :: !is_set[NOTIFY_FD]
        fi
    :: else ->
        load(REMOVED, is_gone);
        if
        :: is_gone -> acquire_fence(given_return_from_kernel)
        :: else -> exchange(NOTIFIED, 0, found)
        fi
    fi
}

inline lease_poll() {
    lock(given_queue_lock_sleeper, WAIT_QUEUE);
    is_queued = true;
    unlock(given_queue_lock_sleeper, WAIT_QUEUE);
    load(REMOVED, found);
    if
    :: !found -> load(NOTIFIED, found)
    :: else
    fi;
    if
    :: !found -> wait_for(WAKE)
    :: else
    fi;
    atomic { !is_set[WAIT_QUEUE] -> is_queued = false; is_set[WAKE] = false }
}

inline has_happened() {
    if
    :: events == WAIT_RX -> load(RX_SEQUENCE, found); found = found > rx_next
    :: else -> load(TX_DONE, found)
    fi
}

inline lowlat_ring_arm() {
    store(WAIT_EVENTS, events);
    store(WAIT_RX_NEXT, rx_next);
    store(WAIT_TX_DONE, 0);
    store_release(F_client_ticket, TICKET, ticket);
    full_fence(F_client);
    has_happened()
}

inline is_removed() { load_acquire(state_client, STATE, is_gone) }

inline sleep_once() {
    lease_read();
    if
    :: !is_gone -> ticket++; lowlat_ring_arm()
    :: else
    fi;
    if
    :: !is_gone && !found -> is_removed()
    :: else
    fi;
    if
    :: !is_gone && !found && is_user_engine -> poll_for(NOTIFY_FD)
    :: !is_gone && !found && !is_user_engine -> lease_poll()
    :: else
    fi
}

proctype client() {
    byte found, is_gone;

    events = WAIT_RX;
    do
    :: has_happened();
        if
        :: found && rx_next == 1 -> break
        :: found && rx_next == 0 ->
            atomic { ticket++; rx_next++; events = (ending == finished_send -> WAIT_TX : WAIT_RX) }
        /* A message from before the removal is not lost. */
        :: !found && is_gone -> assert(rx_next == 1); break
        :: !found && !is_gone ->
            is_removed();
            if
            :: !is_gone -> sleep_once()
            :: else
            fi
        fi;
        found = 0
    od
}

init {
    if
    :: ending = removal
    :: ending = second_message
    :: ending = finished_send
    fi;
    if
    :: skip
    :: is_user_engine = true
    fi;
    atomic { run engine(); run client() }
}
