/* SPDX-License-Identifier: MIT */
/*
 * (E): on a loop channel with room for one message, every send comes back, whenever the engine
 * parks. A lost wake-up is a deadlock. The pollers' models have the way from a kick to a turn.
 */
#define SENDS 2
#define KICK_ON_SEND 1
#define KICK_ON_RELEASE 2

#define THREADS 2
#define WORDS 4
#define DEPTH 12
#define TX_SEQUENCE 0
#define RX_SEQUENCE 1
#define RX_RELEASED 2
#define KICK_WANTED 3
#define KICK 0
#include "memory.inc"

byte returned;

inline tx_is_waiting(result) {
    load(TX_SEQUENCE, result);
    result = result > returned
}

inline rx_has_room(result) {
    load(RX_RELEASED, result);
    result = result == returned
}

inline lowlat_loop_turn() {
    tx_is_waiting(has_work);
    if
    :: has_work -> rx_has_room(has_work)
    :: else
    fi;
    if
    :: has_work -> returned++; store(RX_SEQUENCE, returned)
    :: else
    fi
}

inline client_gave_work() {
    tx_is_waiting(has_work);
    if
    :: has_work && on_release -> rx_has_room(has_work)
    :: else
    fi
}

inline lowlat_engine_park() {
    tx_is_waiting(on_release);
    store(KICK_WANTED, KICK_ON_SEND | on_release * KICK_ON_RELEASE);
    full_fence(E_engine);
    client_gave_work();
    on_release = false
}

inline lowlat_engine_resume() { store(KICK_WANTED, 0) }

active proctype engine() {
    byte has_work, on_release;

    do
    :: returned < SENDS ->
        lowlat_loop_turn();
        if
        :: !has_work ->
            lowlat_engine_park();
            if
            :: !has_work -> wait_for(KICK)
            :: else
            fi;
            lowlat_engine_resume()
        :: skip
        fi
    :: else -> break
    od
}

inline kick_if_wanted(done) {
    load(KICK_WANTED, found);
    if
    :: found & done -> signal(given_kick, KICK)
    :: else
    fi;
    found = 0
}

active proctype client() {
    byte sent, released, found;

    do
    :: sent < SENDS ->
        sent++;
        store(TX_SEQUENCE, sent);
        full_fence(E_client_send);
        kick_if_wanted(KICK_ON_SEND)
    /* It blocks, since a spin would hide a deadlock. */
    :: released < returned ->
        load(RX_SEQUENCE, found);
        if
        :: found > released ->
            released++;
            store(RX_RELEASED, released);
            full_fence(E_client_release);
            kick_if_wanted(KICK_ON_RELEASE)
        :: else
        fi
    :: released == SENDS -> break
    od
}
