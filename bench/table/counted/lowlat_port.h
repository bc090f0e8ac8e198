/* SPDX-License-Identifier: MIT */
/* A port that stands where a driver would and does no work, so that core/ can be counted alone. */
#ifndef LOWLAT_PORT_H
#define LOWLAT_PORT_H

#include "core/port_types.h"
#include "user/barriers.h"

enum { LOWLAT_PORT_REPOST = 16, LOWLAT_PORT_SENDS = 256, COUNTED_INLINE = 128 };

struct lowlat_port {
    __u64 now;
    __u32 arrived; /* 0 or 1 */
    int kind;
    __u32 immediate, length;
    const __u8 *sent;
    __u32 sent_length;
    __u32 reposts;
    int completed; /* 0 or 1 */
    __u64 token;
};

static inline __u64 lowlat_port_clock(const struct lowlat_port *port) {
    return lowlat_load(&port->now);
}

static inline __u32 lowlat_port_poll(struct lowlat_port *port, __u32 most) {
    __u32 count = port->arrived;

    (void)most;
    if (count)
        port->arrived = 0;
    return count;
}

static inline int lowlat_port_completion(const struct lowlat_port *port, __u32 index,
                                         __u32 *immediate, __u32 *length) {
    (void)index;
    *immediate = port->immediate;
    *length = port->length;
    return port->kind;
}

static inline __u32 lowlat_port_depth(const struct lowlat_port *port) {
    (void)port;
    return 2048;
}

static inline bool lowlat_port_repost(struct lowlat_port *port) {
    port->reposts++;
    return true;
}

static inline bool lowlat_port_stage(struct lowlat_port *port, __u32 index, const __u8 *payload,
                                     __u32 length) {
    (void)index;
    port->sent = payload;
    port->sent_length = length;
    return length > COUNTED_INLINE;
}

static inline __u32 lowlat_port_most_inline(const struct lowlat_port *port) {
    (void)port;
    return COUNTED_INLINE;
}

static inline bool lowlat_port_post(struct lowlat_port *port, __u32 count, bool signal,
                                    __u64 token) {
    (void)count;
    if (signal) {
        port->token = token;
        port->completed = 1;
    }
    return true;
}

static inline int lowlat_port_reap(struct lowlat_port *port, __u64 *token) {
    int count = port->completed;

    *token = port->token;
    port->completed = 0;
    return count;
}

static inline bool lowlat_port_arm(const struct lowlat_port *port) { return !port->arrived; }

static inline void lowlat_port_notify(const struct lowlat_port *port) { (void)port; }

/* Only hsb is counted. */
#define lowlat_port_message(port, index, arrival)                                                  \
    (memset(arrival, 0, sizeof(*(arrival))), LOWLAT_FAULT_OTHER)
#define lowlat_port_stage_receive(port, index, landing) ((void)(landing))
#define lowlat_port_post_receives(port, count) false
#define lowlat_port_address(port, index, route, qpn, immediate) ((void)0)
#define lowlat_port_signal(port, index, token) ((void)0)

#endif
