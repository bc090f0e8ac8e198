/* SPDX-License-Identifier: MIT */
/*
 * The module's poller parks a channel while work comes, and while the control plane takes the
 * engine and gives it back. A lost wake-up is a deadlock. kernel_rest.pml has the sleep itself.
 */
#define THREADS 3
#define WORDS 2
#define DEPTH 9
#define WORK 0
#define ARMED 1
#define ENGINE PLAIN(0)
#define MEMBER PLAIN(1)
#define GATES 3
#define LOCK 0
#define ATTENTION 1
#define LEFT 2
#include "memory.inc"
#include "channel.inc"

bool parked, leaving; /* MEMBER */
bool has_left_for_good;

inline call_attention() {
    parked = false;
    is_set[ATTENTION] = true
}

inline lowlat_poller_wake() {
    lock(kernel_wake_lock, LOCK);
    atomic {
        use_plain(MEMBER);
        if
        :: parked -> call_attention()
        :: else
        fi
    };
    unlock(kernel_wake_lock, LOCK)
}

inline request(to_leave) {
    lock(kernel_request_lock, LOCK);
    atomic { use_plain(MEMBER); leaving = to_leave; call_attention() };
    unlock(kernel_request_lock, LOCK)
}

inline attend() {
    lock(kernel_attend_lock, LOCK);
    atomic { use_plain(MEMBER); is_set[ATTENTION] = false; parked = false };
    use_plain(ENGINE);
    if
    :: needs_resume -> lowlat_engine_resume(); needs_resume = false
    :: else
    fi;
    is_hot = !leaving;
    if
    :: leaving -> signal(kernel_left, LEFT)
    :: else
    fi;
    unlock(kernel_attend_lock, LOCK)
}

inline park() {
    is_hot = false;
    needs_resume = true;
    lock(kernel_park_lock, LOCK);
    atomic { use_plain(MEMBER); parked = true };
    unlock(kernel_park_lock, LOCK);
    lowlat_engine_park();
    if
    :: found -> found = 0; lowlat_poller_wake()
    :: else
    fi
}

active proctype run_poller() {
    bool is_hot = true, needs_resume;
    byte found;

    do
    :: is_set[ATTENTION] -> attend()
    :: is_hot ->
        lowlat_engine_poll();
        if
        :: park()
        :: skip
        fi
    :: has_left_for_good -> break
    od
}

active proctype client_or_nic() {
    byte found;

    give_work();
    if
    :: found -> lowlat_poller_wake()
    :: else
    fi
}

inline lowlat_poller_stop() {
    request(true);
    wait_for(LEFT)
}

active proctype control() {
    if
    :: lowlat_poller_stop(); use_plain(ENGINE); request(false)
    :: skip
    fi;
    is_served;
    lowlat_poller_stop();
    use_plain(ENGINE);
    has_left_for_good = true
}
