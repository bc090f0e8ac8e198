/* SPDX-License-Identifier: MIT */
/* The classic tests, for memory.inc itself. Each forbidden outcome shows once a barrier goes. */
#define THREADS 3
#define WORDS 2
#define DEPTH 3
#define X 0
#define Y 1
#define DATA PLAIN(0)
#include "memory.inc"

mtype = {
    message_passing, fenced_message_passing, store_buffering, load_buffering, plain_load_buffering,
    two_plus_two_writes, write_to_read_causality, coherence, atomicity
};
mtype test;
byte a, b, c, finished;

proctype first() {
    if
    :: test == message_passing -> store(X, 1); store_release(mp_writer, Y, 1)
    :: test == fenced_message_passing -> store(X, 1); release_fence(fenced_mp_writer); store(Y, 1)
    /* Release and acquire are not enough. */
    :: test == store_buffering -> STORE(X, 1, RELEASES); full_fence(sb_first); LOAD(Y, a, ACQUIRES)
    :: test == load_buffering -> load_late(X, a); store_release(lb_first, Y, 1)
    :: test == plain_load_buffering -> expect_plain(DATA, 0); store_release(plain_lb_first, Y, 1)
    :: test == two_plus_two_writes -> store(X, 1); full_fence(two_writes_first); store(Y, 2)
    :: test == write_to_read_causality -> store(X, 1)
    :: test == coherence -> store(X, 1); store(X, 2)
    :: test == atomicity -> exchange(X, 1, a)
    fi;
    FENCE(TOTAL);
    finished++
}

proctype second() {
    if
    :: test == message_passing -> load_acquire(mp_reader, Y, a); load(X, b)
    :: test == fenced_message_passing -> load(Y, a); acquire_fence(fenced_mp_reader); load(X, b)
    :: test == store_buffering -> STORE(Y, 1, RELEASES); full_fence(sb_second); LOAD(X, b, ACQUIRES)
    :: test == load_buffering -> load_acquire(lb_second, Y, b); if :: b -> store(X, 1) :: else fi
    :: test == plain_load_buffering ->
        load_acquire(plain_lb_second, Y, b); if :: b -> write_plain(DATA, 1) :: else fi
    :: test == two_plus_two_writes -> store(Y, 1); full_fence(two_writes_second); store(X, 2)
    :: test == write_to_read_causality -> load(X, c); store_release(wrc_relay, Y, c)
    :: test == coherence -> load(X, a); load(X, b)
    :: test == atomicity -> exchange(X, 1, b)
    fi;
    FENCE(TOTAL);
    finished++
}

init {
    if
    :: test = message_passing
    :: test = fenced_message_passing
    :: test = store_buffering
    :: test = load_buffering
    :: test = plain_load_buffering
    :: test = two_plus_two_writes
    :: test = write_to_read_causality
    :: test = coherence
    :: test = atomicity
    fi;
    atomic { run first(); run second() };
    if
    :: test == write_to_read_causality -> load_acquire(wrc_reader, Y, a); load(X, b)
    :: else
    fi;

    finished == 2;
    FENCE(TOTAL);
    if
    :: test == store_buffering -> assert(a || b)
    :: test == two_plus_two_writes -> load(X, a); load(Y, b); assert(a == 2 || b == 2)
    :: test == atomicity -> assert(a != b)
    :: test == load_buffering || test == plain_load_buffering /* the store would have failed */
    :: else -> assert(b >= a)
    fi
}
