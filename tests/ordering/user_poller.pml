/* SPDX-License-Identifier: MIT */
/*
 * The user engine's poller parks a channel while work comes, and while the control plane takes the
 * engine and gives it back. A lost wake-up is a deadlock.
 */
#define RUN 1
#define LEAVE 2

#define THREADS 3
#define WORDS 5
#define DEPTH 12
#define WORK 0
#define ARMED 1
#define PARKED 2
#define REQUESTS 3
#define PENDING 4
#define ENGINE PLAIN(0)
#define NEXT_PENDING PLAIN(1)
#define STARTED PLAIN(2)
#define GATES 3
#define ASKERS 0
#define ATTENTION 1
#define LEFT 2
#include "memory.inc"
#include "channel.inc"

bool started = true; /* STARTED */
bool stop_requested;

inline call_attention() {
    atomic { use_plain(NEXT_PENDING); ordered_exchange(user_push, PENDING, 1, found) };
    assert(!found);
    signal(user_attention, ATTENTION)
}

inline request(what) {
    atomic { exchange(PARKED, 0, found); found = 0 };
    ordered_fetch_or(user_request, REQUESTS, what, found);
    if
    :: !found -> call_attention()
    :: else
    fi;
    found = 0
}

inline attend() {
    ordered_exchange(user_pop, PENDING, 0, found);
    if
    :: found ->
        atomic {
            use_plain(NEXT_PENDING);
            ordered_exchange(user_take_requests, REQUESTS, 0, found)
        };
        atomic { store(PARKED, 0); use_plain(ENGINE) };
        if
        :: needs_resume -> lowlat_engine_resume(); needs_resume = false
        :: else
        fi;
        is_hot = !(found & LEAVE);
        found = 0;
        if
        :: !is_hot -> signal(user_left, LEFT)
        :: else
        fi
    :: else
    fi
}

inline leaves_hot_list() {
    store(PARKED, 1);
    lowlat_engine_park();
    if
    :: found -> found = 0; store(PARKED, 0); lowlat_engine_resume()
    :: else -> needs_resume = true; is_hot = false
    fi
}

inline spin() {
    do
    :: is_hot ->
        load(PENDING, found);
        if
        :: found -> break
        :: else -> lowlat_engine_poll()
        fi;
        if
        :: leaves_hot_list()
        :: skip
        fi
    :: else -> break
    od
}

active proctype poller() {
    bool is_hot = true, needs_resume;
    byte found;

    do
    :: spin();
        if
        :: stop_requested -> break
        :: else -> attend()
        fi;
        if
        :: !is_hot -> wait_for(ATTENTION)
        :: else
        fi
    od
}

inline wake() {
    atomic { lock(user_wake_lock, ASKERS); use_plain(STARTED) };
    load(PARKED, found);
    if
    :: started && found -> request(RUN)
    :: else
    fi;
    unlock(user_wake_lock, ASKERS)
}

/* With the thread that waits for kicks and events. */
active proctype client_or_nic() {
    byte found;

    give_work();
    if
    :: found -> wake()
    :: else
    fi;
    NO_MORE_ACCESSES
}

inline stop() {
    atomic { lock(user_stop_lock, ASKERS); use_plain(STARTED); started = false };
    request(LEAVE);
    unlock(user_stop_lock, ASKERS);
    wait_for(LEFT)
}

inline start() {
    atomic { lock(user_start_lock, ASKERS); use_plain(STARTED); started = true };
    request(RUN);
    unlock(user_start_lock, ASKERS)
}

active proctype control() {
    byte found;

    if
    :: stop(); use_plain(ENGINE); start()
    :: skip
    fi;
    NO_MORE_ACCESSES;
    is_served;
    stop_requested = true;
    signal(user_end, ATTENTION)
}
