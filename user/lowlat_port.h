/* SPDX-License-Identifier: MIT */
/* The user engine's port, as core/engine.h describes one. verbs_queue.cpp sets it up. */
#ifndef LOWLAT_PORT_H
#define LOWLAT_PORT_H

#include "user/barriers.h"

#include <infiniband/verbs.h>
#include <time.h>
#include <unistd.h>

enum { LOWLAT_PORT_REPOST = 16, LOWLAT_PORT_SENDS = 256 };

struct lowlat_arrival {
    int kind;
    __u32 immediate;
    __u32 length;
};

struct lowlat_send {
    const __u8 *payload;
    __u32 length;
};

struct lowlat_port {
    struct ibv_qp_ex *qp;
    struct ibv_cq_ex *recv_cq;
    struct ibv_cq_ex *send_cq;
    __u32 lkey;
    __u32 receive_depth;
    __u32 max_inline;
    int notify_fd; /* negative with nobody attached */
    __u32 arrived; /* how many of `arrivals` arming took, and no poll has returned yet */

    struct lowlat_arrival arrivals[LOWLAT_MAX_BATCH];
    struct lowlat_send sends[LOWLAT_MAX_BATCH];
    struct ibv_recv_wr receives[LOWLAT_PORT_REPOST]; /* chained, and empty */
};

static inline __u64 lowlat_port_clock(const struct lowlat_port *port) {
    struct timespec time;

    (void)port;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (__u64)time.tv_sec * 1000000000 + (__u64)time.tv_nsec;
}

/* One at a time: Soft-RoCE skips a completion if a poll is ended after finding no next one. */
static inline bool take_arrival(struct ibv_cq_ex *cq, struct lowlat_arrival *arrival) {
    struct ibv_poll_cq_attr attributes = {0};
    int error = ibv_start_poll(cq, &attributes);

    if (likely(error == ENOENT))
        return false;
    arrival->kind = -1;
    if (unlikely(error))
        return true;
    if (likely(cq->status == IBV_WC_SUCCESS)) {
        arrival->kind = ibv_wc_read_opcode(cq) == IBV_WC_RECV_RDMA_WITH_IMM;
        arrival->immediate = be32toh(ibv_wc_read_imm_data(cq));
        arrival->length = ibv_wc_read_byte_len(cq);
    }
    ibv_end_poll(cq);
    return true;
}

static inline __u32 lowlat_port_poll(struct lowlat_port *port, __u32 most) {
    __u32 count = port->arrived;

    port->arrived = 0;
    while (count < most && take_arrival(port->recv_cq, &port->arrivals[count]))
        count++;
    return count;
}

static inline int lowlat_port_completion(const struct lowlat_port *port, __u32 index,
                                         __u32 *immediate, __u32 *length) {
    *immediate = port->arrivals[index].immediate;
    *length = port->arrivals[index].length;
    return port->arrivals[index].kind;
}

static inline __u32 lowlat_port_depth(const struct lowlat_port *port) {
    return port->receive_depth;
}

static inline bool lowlat_port_repost(struct lowlat_port *port) {
    struct ibv_recv_wr *refused = NULL;

    return ibv_post_recv(&port->qp->qp_base, port->receives, &refused) == 0;
}

static inline bool lowlat_port_stage(struct lowlat_port *port, __u32 index, const __u8 *payload,
                                     __u32 length) {
    port->sends[index].payload = payload;
    port->sends[index].length = length;
    return length > port->max_inline;
}

static inline __u32 lowlat_port_most_inline(const struct lowlat_port *port) {
    return port->max_inline;
}

static inline bool lowlat_port_post(struct lowlat_port *port, __u32 count, bool signal,
                                    __u64 token) {
    struct ibv_qp_ex *qp = port->qp;

    ibv_wr_start(qp);
    qp->wr_id = token;
    for (__u32 i = 0; i < count; i++) {
        const struct lowlat_send *send = &port->sends[i];
        bool borrows = send->length > port->max_inline;

        /* Soft-RoCE looks at the flag, and a ConnectX at the call. */
        qp->wr_flags = (signal && i + 1 == count ? (unsigned)IBV_SEND_SIGNALED : 0) |
                       (borrows ? 0 : (unsigned)IBV_SEND_INLINE);
        ibv_wr_send(qp);
        if (borrows)
            ibv_wr_set_sge(qp, port->lkey, (uintptr_t)send->payload, send->length);
        else
            ibv_wr_set_inline_data(qp, (void *)send->payload, send->length);
    }
    return ibv_wr_complete(qp) == 0;
}

static inline int lowlat_port_reap(struct lowlat_port *port, __u64 *token) {
    struct ibv_poll_cq_attr attributes = {0};
    int count = 0;

    for (int error = 0; (error = ibv_start_poll(port->send_cq, &attributes)) != ENOENT; count++) {
        if (unlikely(error))
            return -1;
        bool succeeded = port->send_cq->status == IBV_WC_SUCCESS;
        *token = port->send_cq->wr_id;
        ibv_end_poll(port->send_cq);
        if (unlikely(!succeeded))
            return -1;
    }
    return count;
}

/* User space cannot ask whether a completion waits, only take it; the next poll returns it. */
static inline bool lowlat_port_arm(struct lowlat_port *port) {
    ibv_req_notify_cq(ibv_cq_ex_to_cq(port->recv_cq), 0);
    ibv_req_notify_cq(ibv_cq_ex_to_cq(port->send_cq), 0);
    if (port->arrived == 0)
        port->arrived = take_arrival(port->recv_cq, port->arrivals);
    return port->arrived == 0;
}

static inline void lowlat_port_notify(const struct lowlat_port *port) {
    const __u64 one = 1;

    /* A pipe that is full is readable already. */
    if (port->notify_fd >= 0)
        (void)!write(port->notify_fd, &one, sizeof(one));
}

#endif
