/* SPDX-License-Identifier: MIT */
/* The user engine's port, as core/engine.h describes one. verbs_queue.cpp sets it up. */
#ifndef LOWLAT_PORT_H
#define LOWLAT_PORT_H

#include "core/port_types.h"
#include "user/barriers.h"

#include <infiniband/verbs.h>
#include <time.h>
#include <unistd.h>

enum { LOWLAT_PORT_REPOST = 16, LOWLAT_PORT_SENDS = 256 };

struct lowlat_completion {
    enum lowlat_fault fault;
    bool is_write;
    struct lowlat_arrival arrival;
};

struct lowlat_send {
    const __u8 *payload;
    __u64 token;          /* only on rc */
    struct ibv_ah *route; /* this and the last two only on ud */
    __u32 length;
    __u32 qpn;
    __u32 immediate;
};

struct lowlat_port {
    struct ibv_qp_ex *qp;
    struct ibv_cq_ex *recv_cq;
    struct ibv_cq_ex *send_cq;
    __u32 lkey;
    __u32 receive_depth;
    __u32 max_inline;
    __u32 qkey;
    bool datagrams;
    bool reliable;
    int notify_fd; /* negative with nobody attached */
    __u32 arrived; /* how many completions arming took, and no poll has returned yet */

    struct lowlat_completion completions[LOWLAT_MAX_BATCH];
    struct lowlat_send sends[LOWLAT_MAX_BATCH];
    struct ibv_recv_wr receives[LOWLAT_PORT_REPOST]; /* chained; on hsb, empty */
    struct ibv_sge landings[LOWLAT_PORT_REPOST][LOWLAT_LANDING_PARTS];
};

static inline __u64 lowlat_port_clock(const struct lowlat_port *port) {
    struct timespec time;

    (void)port;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (__u64)time.tv_sec * 1000000000 + (__u64)time.tv_nsec;
}

static inline enum lowlat_fault fault_of(enum ibv_wc_status status) {
    switch (status) {
    case IBV_WC_SUCCESS:
        return LOWLAT_FAULT_NONE;
    case IBV_WC_LOC_LEN_ERR:
        return LOWLAT_FAULT_TOO_LONG;
    case IBV_WC_REM_INV_REQ_ERR:
    case IBV_WC_REM_OP_ERR:
        return LOWLAT_FAULT_REFUSED;
    case IBV_WC_RETRY_EXC_ERR:
        return LOWLAT_FAULT_UNANSWERED;
    default:
        return LOWLAT_FAULT_OTHER;
    }
}

/* One at a time: Soft-RoCE skips a completion if a poll is ended after finding no next one. */
static inline bool take_completion(struct lowlat_port *port, __u32 index) {
    struct lowlat_completion *completion = &port->completions[index];
    struct ibv_poll_cq_attr attributes = {0};
    struct ibv_cq_ex *cq = port->recv_cq;
    int error = ibv_start_poll(cq, &attributes);

    if (likely(error == ENOENT))
        return false;
    completion->fault = error ? LOWLAT_FAULT_OTHER : fault_of(cq->status);
    if (unlikely(error))
        return true;
    if (likely(!completion->fault)) {
        completion->is_write = ibv_wc_read_opcode(cq) == IBV_WC_RECV_RDMA_WITH_IMM;
        completion->arrival.immediate = be32toh(ibv_wc_read_imm_data(cq));
        completion->arrival.length = ibv_wc_read_byte_len(cq);
        if (port->datagrams) {
            completion->arrival.qpn = ibv_wc_read_src_qp(cq);
            completion->arrival.has_immediate = (ibv_wc_read_wc_flags(cq) & IBV_WC_WITH_IMM) != 0;
        }
    }
    ibv_end_poll(cq);
    return true;
}

static inline __u32 lowlat_port_poll(struct lowlat_port *port, __u32 most) {
    __u32 count = port->arrived;

    port->arrived = 0;
    while (count < most && take_completion(port, count))
        count++;
    return count;
}

static inline int lowlat_port_completion(const struct lowlat_port *port, __u32 index,
                                         __u32 *immediate, __u32 *length) {
    const struct lowlat_completion *completion = &port->completions[index];

    *immediate = completion->arrival.immediate;
    *length = completion->arrival.length;
    return completion->fault ? -1 : completion->is_write;
}

static inline enum lowlat_fault lowlat_port_message(const struct lowlat_port *port, __u32 index,
                                                    struct lowlat_arrival *arrival) {
    *arrival = port->completions[index].arrival;
    return port->completions[index].fault;
}

static inline void add_part(const struct lowlat_port *port, struct ibv_recv_wr *request,
                            const __u8 *start, __u32 size) {
    const struct ibv_sge part = {(uintptr_t)start, size, port->lkey};

    if (start)
        request->sg_list[request->num_sge++] = part;
}

static inline void lowlat_port_stage_receive(struct lowlat_port *port, __u32 index,
                                             const struct lowlat_landing *landing) {
    struct ibv_recv_wr *request = &port->receives[index];

    request->sg_list = port->landings[index];
    request->num_sge = 0;
    add_part(port, request, landing->grh, LOWLAT_GRH_SIZE);
    add_part(port, request, landing->payload, landing->size);
    add_part(port, request, landing->spill, LOWLAT_MAX_DATAGRAM);
}

static inline bool lowlat_port_post_receives(struct lowlat_port *port, __u32 count) {
    struct ibv_recv_wr *last = &port->receives[count - 1];
    struct ibv_recv_wr *next = last->next;
    struct ibv_recv_wr *refused = NULL;

    last->next = NULL;
    int error = ibv_post_recv(&port->qp->qp_base, port->receives, &refused);
    last->next = next;
    return error == 0;
}

static inline void lowlat_port_address(struct lowlat_port *port, __u32 index, void *route,
                                       __u32 qpn, __u32 immediate) {
    port->sends[index].route = (struct ibv_ah *)route;
    port->sends[index].qpn = qpn;
    port->sends[index].immediate = immediate;
}

static inline __u32 lowlat_port_depth(const struct lowlat_port *port) {
    return port->receive_depth;
}

static inline bool lowlat_port_repost(struct lowlat_port *port) {
    return lowlat_port_post_receives(port, LOWLAT_PORT_REPOST);
}

static inline bool lowlat_port_stage(struct lowlat_port *port, __u32 index, const __u8 *payload,
                                     __u32 length) {
    port->sends[index].payload = payload;
    port->sends[index].length = length;
    return length > port->max_inline;
}

static inline void lowlat_port_signal(struct lowlat_port *port, __u32 index, __u64 token) {
    port->sends[index].token = token;
}

static inline __u32 lowlat_port_most_inline(const struct lowlat_port *port) {
    return port->max_inline;
}

static inline bool lowlat_port_post(struct lowlat_port *port, __u32 count, bool signal,
                                    __u64 token) {
    struct ibv_qp_ex *qp = port->qp;

    ibv_wr_start(qp);
    for (__u32 i = 0; i < count; i++) {
        const struct lowlat_send *send = &port->sends[i];
        bool borrows = send->length > port->max_inline;
        bool last = i + 1 == count;

        qp->wr_id = last ? token : send->token;
        /* Soft-RoCE looks at the flag, and a ConnectX at the call. */
        qp->wr_flags = ((last ? signal : port->reliable) ? (unsigned)IBV_SEND_SIGNALED : 0) |
                       (borrows ? 0 : (unsigned)IBV_SEND_INLINE);
        if (port->datagrams) {
            ibv_wr_send_imm(qp, htobe32(send->immediate));
            ibv_wr_set_ud_addr(qp, send->route, send->qpn, port->qkey);
        } else {
            ibv_wr_send(qp);
        }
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
            return -LOWLAT_FAULT_OTHER;
        enum lowlat_fault fault = fault_of(port->send_cq->status);
        if (likely(!fault))
            *token = port->send_cq->wr_id;
        ibv_end_poll(port->send_cq);
        if (unlikely(fault))
            return -(int)fault;
    }
    return count;
}

/* User space cannot ask whether a completion waits, only take it; the next poll returns it. */
static inline bool lowlat_port_arm(struct lowlat_port *port) {
    ibv_req_notify_cq(ibv_cq_ex_to_cq(port->recv_cq), 0);
    ibv_req_notify_cq(ibv_cq_ex_to_cq(port->send_cq), 0);
    if (port->arrived == 0)
        port->arrived = take_completion(port, 0);
    return port->arrived == 0;
}

static inline void lowlat_port_notify(const struct lowlat_port *port) {
    const __u64 one = 1;

    if (port->notify_fd >= 0)
        (void)!write(port->notify_fd, &one, sizeof(one));
}

#endif
