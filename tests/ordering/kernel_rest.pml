/* SPDX-License-Identifier: MIT */
/*
 * The module's poller rests while it is called to attention, through a suspend, and until it is
 * stopped. A lost wake-up is a deadlock.
 */
#define TASK_RUNNING 0
#define TASK_IDLE 1

#define THREADS 2
#define WORDS 4
#define DEPTH 12
#define TASK_STATE 0
#define ATTENTION 1
#define SUSPENDING 2
#define SHOULD_STOP 3
#define GATES 2
#define LOCK 0
#define RUN_QUEUE 1
#include "memory.inc"

bool pending, is_hot, has_turned;

/* The barrier is the scheduler's own. */
#define wake_up_process(barrier) \
    full_fence(barrier); \
    load(TASK_STATE, found); \
    if \
    :: found == TASK_IDLE -> signal(given_run_queue, RUN_QUEUE) \
    :: else \
    fi

inline set_current_state() {
    atomic { is_set[RUN_QUEUE] = false; store(TASK_STATE, TASK_IDLE) };
    full_fence(kernel_rest)
}

inline may_spin() {
    load(SUSPENDING, found);
    found = is_hot && !found
}

inline rest() {
    set_current_state();
    load(ATTENTION, found);
    if
    :: !found -> may_spin()
    :: else
    fi;
    if
    :: !found -> load(SHOULD_STOP, found)
    :: else
    fi;
    if
    :: !found -> wait_for(RUN_QUEUE)
    :: else
    fi;
    store(TASK_STATE, TASK_RUNNING);
    load(SHOULD_STOP, should_stop)
}

inline attend() {
    lock(kernel_attend_lock, LOCK);
    store(ATTENTION, 0);
    is_hot = is_hot || pending;
    pending = false;
    unlock(kernel_attend_lock, LOCK)
}

active proctype run_poller() {
    byte found, should_stop;

    do
    :: !should_stop ->
        load(ATTENTION, found);
        if
        :: found -> attend()
        :: else
        fi;
        may_spin();
        if
        :: found -> atomic { has_turned = true; is_hot = false } /* the channel parks */
        :: else -> rest()
        fi
    :: else -> break
    od
}

inline call_attention() {
    lock(kernel_request_lock, LOCK);
    pending = true;
    store(ATTENTION, 1);
    wake_up_process(kernel_attention_wake);
    unlock(kernel_request_lock, LOCK)
}

inline follow_suspend(begins) {
    store(SUSPENDING, begins);
    wake_up_process(kernel_suspend_wake)
}

active proctype control() {
    byte found;

    if
    :: call_attention(); has_turned; has_turned = false; call_attention()
    :: follow_suspend(1); call_attention(); follow_suspend(0)
    fi;
    has_turned;
    store(SHOULD_STOP, 1);
    wake_up_process(given_kthread_stop)
}
