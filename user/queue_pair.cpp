// SPDX-License-Identifier: MIT
#include "user/queue_pair.hpp"

namespace lowlat::user {

int attributes_for(ibv_qp_type type, ibv_qp_state state) {
    constexpr int for_peer = IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN;
    constexpr int for_rc_peer = IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER;
    constexpr int for_retries =
        IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC;
    if (state == IBV_QPS_INIT)
        return IBV_QP_PKEY_INDEX | IBV_QP_PORT |
               (type == IBV_QPT_UD ? IBV_QP_QKEY : IBV_QP_ACCESS_FLAGS);
    if (state == IBV_QPS_RTR)
        return (type == IBV_QPT_UD ? 0 : for_peer) | (type == IBV_QPT_RC ? for_rc_peer : 0);
    return IBV_QP_SQ_PSN | (type == IBV_QPT_RC ? for_retries : 0);
}

QueuePair::QueuePair(ibv_pd *pd, ibv_comp_channel *events, const Shape &shape) {
    const bool datagrams = shape.type == IBV_QPT_UD;
    enter_thread_domain(pd);
    recv_cq_ = create_cq(pd, events, shape.receive_depth,
                         IBV_WC_EX_WITH_BYTE_LEN | IBV_WC_EX_WITH_IMM |
                             (datagrams ? IBV_WC_EX_WITH_SRC_QP : 0));
    send_cq_ = create_cq(pd, events, LOWLAT_SEND_DEPTH, 0);

    ibv_qp_init_attr_ex attributes{};
    attributes.qp_context = &qp_reported_;
    attributes.send_cq = ibv_cq_ex_to_cq(send_cq());
    attributes.recv_cq = ibv_cq_ex_to_cq(recv_cq());
    attributes.cap = {.max_send_wr = LOWLAT_SEND_DEPTH,
                      .max_recv_wr = shape.receive_depth,
                      .max_send_sge = 1,
                      .max_recv_sge = datagrams ? LOWLAT_RECEIVE_SGES : 1U,
                      .max_inline_data = shape.max_inline};
    attributes.qp_type = shape.type;
    attributes.comp_mask = IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_SEND_OPS_FLAGS;
    attributes.pd = parent_domain_ ? parent_domain_.get() : pd;
    attributes.send_ops_flags = datagrams ? IBV_QP_EX_WITH_SEND_WITH_IMM : IBV_QP_EX_WITH_SEND;
    qp_.reset(made(ibv_create_qp_ex(pd->context, &attributes), "making its queue pair"));
}

// On a ConnectX it gives the queue pair a register of its own, with no lock. Soft-RoCE has none.
void QueuePair::enter_thread_domain(ibv_pd *pd) {
    ibv_td_init_attr no_attributes{};
    thread_domain_.reset(ibv_alloc_td(pd->context, &no_attributes));
    if (!thread_domain_)
        return;
    ibv_parent_domain_init_attr attributes{};
    attributes.pd = pd;
    attributes.td = thread_domain_.get();
    parent_domain_.reset(ibv_alloc_parent_domain(pd->context, &attributes));
}

QueuePair::CompletionQueue QueuePair::create_cq(ibv_pd *pd, ibv_comp_channel *events,
                                                uint32_t depth, uint64_t fields) {
    ibv_cq_init_attr_ex attributes{};
    attributes.cqe = depth;
    attributes.cq_context = &cq_reported_;
    attributes.channel = events;
    attributes.wc_flags = fields;
    attributes.comp_mask = IBV_CQ_INIT_ATTR_MASK_FLAGS;
    attributes.flags = IBV_CREATE_CQ_ATTR_SINGLE_THREADED;
    if (ibv_cq_ex *cq = ibv_create_cq_ex(pd->context, &attributes))
        return CompletionQueue(cq);
    attributes.comp_mask = attributes.flags = 0;
    return CompletionQueue(
        made(ibv_create_cq_ex(pd->context, &attributes), "making its completion queues"));
}

int QueuePair::enter(ibv_qp_state state, ibv_qp_attr attributes, int mask) {
    if (state == IBV_QPS_RESET)
        qp_reported_ = cq_reported_ = false;
    attributes.qp_state = state;
    return ibv_modify_qp(qp(), &attributes, IBV_QP_STATE | mask);
}

// mlx5 delivers a queue pair's error late, when a reset may already have mended it.
bool QueuePair::is_broken() {
    ibv_qp_attr now{};
    ibv_qp_init_attr unused{};
    if (qp_reported_ && ibv_query_qp(qp(), &now, IBV_QP_STATE, &unused) == 0)
        qp_reported_ = now.qp_state == IBV_QPS_ERR || now.qp_state == IBV_QPS_SQE;
    return qp_reported_ || cq_reported_;
}

} // namespace lowlat::user
