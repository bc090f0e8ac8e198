/* SPDX-License-Identifier: MIT */
/* A port with no NIC behind it, as core/engine.h describes one. A test works its other end. */
#ifndef LOWLAT_PORT_H
#define LOWLAT_PORT_H

#include "core/port_types.h"
#include "user/barriers.h"

#include <stdlib.h>
#include <sys/eventfd.h>

enum {
    LOWLAT_PORT_REPOST = 16,
    LOWLAT_PORT_SENDS = 256,
    FAKE_RECEIVES = 1024,
    FAKE_INLINE = 128,
};

struct fake_arrival {
    int kind;
    __u32 immediate;
    __u32 length;
};

/* On rc and ud, an arrival's kind is 1 with an immediate, 0 without, or a negative fault. */
struct fake_receive {
    struct lowlat_landing landing;
    __u32 sender_qpn;
};

struct fake_send {
    const __u8 *payload;
    __u32 length;
    bool borrowed;
    bool signalled;
    __u64 token;
    void *route;
    __u32 qpn;
    __u32 immediate;
    __u8 copy[FAKE_INLINE];
};

/* Counts run free, and index the arrays modulo their sizes. */
struct lowlat_port {
    __u8 *memory;
    __u64 memory_size;
    __u64 now;
    __u32 max_inline;
    bool refuse_posts;
    bool send_failed;
    int notify_fd;
    __u32 notifications;

    __u32 receives_posted, arrived, polled, batch_start;
    struct fake_arrival arrivals[FAKE_RECEIVES];
    struct fake_receive receives[FAKE_RECEIVES];

    __u32 posted, transmitted, reaped;
    struct fake_send sends[LOWLAT_PORT_SENDS];
};

/* What a real NIC would refuse, or suffer. */
static inline void fake_require(bool condition) {
    if (!condition)
        abort();
}

static inline __u64 lowlat_port_clock(const struct lowlat_port *port) {
    return lowlat_load(&port->now);
}

static inline __u32 lowlat_port_poll(struct lowlat_port *port, __u32 most) {
    __u32 waiting = port->arrived - port->polled;

    port->batch_start = port->polled;
    port->polled += waiting < most ? waiting : most;
    return port->polled - port->batch_start;
}

static inline int lowlat_port_completion(const struct lowlat_port *port, __u32 index,
                                         __u32 *immediate, __u32 *length) {
    const struct fake_arrival *arrival =
        &port->arrivals[(port->batch_start + index) % FAKE_RECEIVES];

    *immediate = arrival->immediate;
    *length = arrival->length;
    return arrival->kind;
}

static inline enum lowlat_fault lowlat_port_message(const struct lowlat_port *port, __u32 index,
                                                    struct lowlat_arrival *arrival) {
    int kind = lowlat_port_completion(port, index, &arrival->immediate, &arrival->length);

    arrival->qpn = port->receives[(port->batch_start + index) % FAKE_RECEIVES].sender_qpn;
    arrival->has_immediate = kind > 0;
    return kind < 0 ? (enum lowlat_fault) - kind : LOWLAT_FAULT_NONE;
}

static inline void lowlat_port_stage_receive(struct lowlat_port *port, __u32 index,
                                             const struct lowlat_landing *landing) {
    fake_require(index < LOWLAT_PORT_REPOST);
    fake_require(landing->payload + landing->size <= port->memory + port->memory_size);
    port->receives[(port->receives_posted + index) % FAKE_RECEIVES].landing = *landing;
}

static inline bool lowlat_port_post_receives(struct lowlat_port *port, __u32 count) {
    port->receives_posted += count;
    fake_require(port->receives_posted - port->polled <= FAKE_RECEIVES);
    return true;
}

static inline void lowlat_port_address(struct lowlat_port *port, __u32 index, void *route,
                                       __u32 qpn, __u32 immediate) {
    struct fake_send *send = &port->sends[(port->posted + index) % LOWLAT_PORT_SENDS];

    send->route = route;
    send->qpn = qpn;
    send->immediate = immediate;
}

static inline __u32 lowlat_port_depth(const struct lowlat_port *port) {
    return sizeof(port->arrivals) / sizeof(port->arrivals[0]);
}

static inline bool lowlat_port_repost(struct lowlat_port *port) {
    return lowlat_port_post_receives(port, LOWLAT_PORT_REPOST);
}

static inline bool lowlat_port_stage(struct lowlat_port *port, __u32 index, const __u8 *payload,
                                     __u32 length) {
    struct fake_send *send = &port->sends[(port->posted + index) % LOWLAT_PORT_SENDS];

    fake_require(port->posted + index - port->reaped < LOWLAT_PORT_SENDS);
    fake_require(payload >= port->memory && payload + length <= port->memory + port->memory_size);
    send->payload = payload;
    send->length = length;
    send->signalled = false;
    send->borrowed = length > port->max_inline;
    if (!send->borrowed)
        memcpy(send->copy, payload, length);
    return send->borrowed;
}

static inline void lowlat_port_signal(struct lowlat_port *port, __u32 index, __u64 token) {
    struct fake_send *send = &port->sends[(port->posted + index) % LOWLAT_PORT_SENDS];

    send->signalled = true;
    send->token = token;
}

static inline __u32 lowlat_port_most_inline(const struct lowlat_port *port) {
    return port->max_inline;
}

static inline bool lowlat_port_post(struct lowlat_port *port, __u32 count, bool signal,
                                    __u64 token) {
    struct fake_send *last = &port->sends[(port->posted + count - 1) % LOWLAT_PORT_SENDS];

    if (port->refuse_posts)
        return false;
    last->signalled = signal;
    last->token = token;
    port->posted += count;
    return true;
}

/* As on a NIC, an unsignalled send leaves the queue only with a later signalled one. */
static inline int lowlat_port_reap(struct lowlat_port *port, __u64 *token) {
    if (port->send_failed)
        return -1;
    for (__u32 next = port->reaped; next != port->transmitted; next++) {
        if (port->sends[next % LOWLAT_PORT_SENDS].signalled) {
            *token = port->sends[next % LOWLAT_PORT_SENDS].token;
            port->reaped = next + 1;
            return 1;
        }
    }
    return 0;
}

static inline bool lowlat_port_arm(const struct lowlat_port *port) {
    for (__u32 next = port->reaped; next != port->transmitted; next++)
        if (port->sends[next % LOWLAT_PORT_SENDS].signalled)
            return false;
    return port->arrived == port->polled;
}

static inline void lowlat_port_notify(struct lowlat_port *port) {
    port->notifications++;
    eventfd_write(port->notify_fd, 1);
}

#endif
