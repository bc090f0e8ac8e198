/* SPDX-License-Identifier: MIT */
/* The user engine's verbs NIC, as core/nic/queues.h describes one. verbs_queue.cpp sets it up. */
#ifndef LOWLAT_VERBS_H
#define LOWLAT_VERBS_H

#include "core/nic/work.h"

#include <infiniband/verbs.h>

struct lowlat_verbs {
    struct ibv_qp_ex *qp;
    struct ibv_cq_ex *recv_cq;
    struct ibv_cq_ex *send_cq;
    __u32 lkey;
    __u32 qkey;
    bool datagrams;
    __u32 arrived; /* how many completions arming took, and no poll has returned yet */

    struct lowlat_completion completions[LOWLAT_MAX_BATCH];
    struct lowlat_send_request sends[LOWLAT_MAX_BATCH];
    struct ibv_recv_wr receives[LOWLAT_REPOST_BATCH]; /* chained; on hsb, empty */
    struct ibv_sge sges[LOWLAT_REPOST_BATCH][LOWLAT_RECEIVE_SGES];
};

/* Of the completion that `cq` is at, or of a poll that gave the errno value `failure`. */
static inline struct lowlat_completion_error verbs_error_of(struct ibv_cq_ex *cq, int failure) {
    struct lowlat_completion_error error = {failure ? IBV_WC_GENERAL_ERR : cq->status, 0};

    if (unlikely(error.status) && !failure)
        error.vendor_error = ibv_wc_read_vendor_err(cq);
    return error;
}

/* One at a time: Soft-RoCE skips a completion if a poll is ended after finding no next one. */
static inline bool verbs_take_completion(struct lowlat_verbs *verbs, __u32 index) {
    struct lowlat_completion *completion = &verbs->completions[index];
    struct ibv_poll_cq_attr attributes = {0};
    struct ibv_cq_ex *cq = verbs->recv_cq;
    int failure = ibv_start_poll(cq, &attributes);

    if (likely(failure == ENOENT))
        return false;
    completion->error = verbs_error_of(cq, failure);
    completion->is_write = false;
    if (unlikely(failure))
        return true;
    if (likely(!completion->error.status)) {
        completion->is_write = ibv_wc_read_opcode(cq) == IBV_WC_RECV_RDMA_WITH_IMM;
        completion->immediate = be32toh(ibv_wc_read_imm_data(cq));
        completion->length = ibv_wc_read_byte_len(cq);
        if (verbs->datagrams) {
            completion->qpn = ibv_wc_read_src_qp(cq);
            completion->has_immediate = (ibv_wc_read_wc_flags(cq) & IBV_WC_WITH_IMM) != 0;
        }
    }
    ibv_end_poll(cq);
    return true;
}

static inline __u32 lowlat_verbs_poll_receives(struct lowlat_verbs *verbs, __u32 most) {
    __u32 count = verbs->arrived;

    verbs->arrived = 0;
    while (count < most && verbs_take_completion(verbs, count))
        count++;
    return count;
}

static inline struct lowlat_completion lowlat_verbs_read_receive(const struct lowlat_verbs *verbs,
                                                                 __u32 index) {
    return verbs->completions[index];
}

static inline void verbs_add_sge(const struct lowlat_verbs *verbs, struct ibv_recv_wr *request,
                                 const __u8 *start, __u32 size) {
    const struct ibv_sge sge = {(uintptr_t)start, size, verbs->lkey};

    if (start)
        request->sg_list[request->num_sge++] = sge;
}

static inline void lowlat_verbs_write_receive(struct lowlat_verbs *verbs, __u32 index,
                                              const struct lowlat_receive_request *receive) {
    struct ibv_recv_wr *request = &verbs->receives[index];

    request->sg_list = verbs->sges[index];
    request->num_sge = 0;
    verbs_add_sge(verbs, request, receive->grh, LOWLAT_GRH_SIZE);
    verbs_add_sge(verbs, request, receive->payload, receive->size);
    verbs_add_sge(verbs, request, receive->spill, LOWLAT_MAX_DATAGRAM);
}

static inline bool lowlat_verbs_post_receives(struct lowlat_verbs *verbs, __u32 count) {
    struct ibv_recv_wr *last = &verbs->receives[count - 1];
    struct ibv_recv_wr *next = last->next;
    struct ibv_recv_wr *refused = NULL;

    last->next = NULL;
    int error = ibv_post_recv(&verbs->qp->qp_base, verbs->receives, &refused);
    last->next = next;
    return error == 0;
}

static inline void lowlat_verbs_write_send(struct lowlat_verbs *verbs, __u32 index,
                                           const struct lowlat_send_request *send) {
    verbs->sends[index] = *send;
}

static inline bool lowlat_verbs_post_sends(struct lowlat_verbs *verbs, __u32 count, bool signal,
                                           __u64 token) {
    struct ibv_qp_ex *qp = verbs->qp;

    verbs->sends[count - 1].signalled = signal;
    verbs->sends[count - 1].token = token;
    ibv_wr_start(qp);
    for (__u32 i = 0; i < count; i++) {
        const struct lowlat_send_request *send = &verbs->sends[i];

        qp->wr_id = send->token;
        /* Soft-RoCE looks at the inline flag, and a ConnectX at the call. */
        qp->wr_flags = (send->signalled ? (unsigned)IBV_SEND_SIGNALED : 0) |
                       (send->is_inline ? (unsigned)IBV_SEND_INLINE : 0);
        if (verbs->datagrams) {
            ibv_wr_send_imm(qp, htobe32(send->immediate));
            ibv_wr_set_ud_addr(qp, (struct ibv_ah *)send->ah, send->qpn, verbs->qkey);
        } else {
            ibv_wr_send(qp);
        }
        if (send->is_inline)
            ibv_wr_set_inline_data(qp, (void *)send->payload, send->length);
        else
            ibv_wr_set_sge(qp, verbs->lkey, (uintptr_t)send->payload, send->length);
    }
    return ibv_wr_complete(qp) == 0;
}

static inline struct lowlat_completion_error lowlat_verbs_poll_sends(struct lowlat_verbs *verbs,
                                                                     __u64 *token) {
    struct lowlat_completion_error error = {LOWLAT_WC_SUCCESS, 0};
    struct ibv_poll_cq_attr attributes = {0};

    while (!error.status) {
        int failure = ibv_start_poll(verbs->send_cq, &attributes);

        if (failure == ENOENT)
            break;
        error = verbs_error_of(verbs->send_cq, failure);
        if (likely(!error.status))
            *token = verbs->send_cq->wr_id;
        if (likely(!failure))
            ibv_end_poll(verbs->send_cq);
    }
    return error;
}

/* User space cannot ask whether a completion waits, only take it; the next poll returns it. */
static inline bool lowlat_verbs_arm(struct lowlat_verbs *verbs) {
    ibv_req_notify_cq(ibv_cq_ex_to_cq(verbs->recv_cq), 0);
    ibv_req_notify_cq(ibv_cq_ex_to_cq(verbs->send_cq), 0);
    if (verbs->arrived == 0)
        verbs->arrived = verbs_take_completion(verbs, 0);
    return verbs->arrived == 0;
}

#endif
