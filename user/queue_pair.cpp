// SPDX-License-Identifier: MIT
#include "user/queue_pair.hpp"

#include <algorithm>

namespace lowlat::user {

static_assert(int{LOWLAT_QPS_ERR} == IBV_QPS_ERR && int{LOWLAT_QP_DEST_QPN} == IBV_QP_DEST_QPN &&
              int{LOWLAT_WC_GENERAL_ERR} == IBV_WC_GENERAL_ERR);

ibv_ah_attr address_of(const lowlat_path &path, uint8_t port) {
    ibv_ah_attr address{};
    address.is_global = 1;
    address.port_num = port;
    address.grh.sgid_index = static_cast<uint8_t>(path.gid_index);
    address.grh.hop_limit = path.hop_limit;
    address.grh.traffic_class = path.traffic_class;
    std::ranges::copy(path.peer_gid, std::begin(address.grh.dgid.raw));
    return address;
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

int QueuePair::modify(const lowlat_qp_transition &transition, uint8_t port) {
    const lowlat_path &path = transition.path;
    ibv_qp_attr attributes{};
    attributes.qp_state = static_cast<ibv_qp_state>(transition.state);
    attributes.port_num = port;
    attributes.qp_access_flags = transition.allows_remote_writes ? IBV_ACCESS_REMOTE_WRITE : 0;
    attributes.qkey = path.qkey;
    attributes.ah_attr = address_of(path, port);
    attributes.path_mtu = static_cast<ibv_mtu>(transition.path_mtu);
    attributes.dest_qp_num = path.peer_qpn;
    attributes.rq_psn = path.peer_psn;
    attributes.sq_psn = path.local_psn;
    attributes.max_dest_rd_atomic = transition.max_dest_rd_atomic;
    attributes.min_rnr_timer = transition.min_rnr_timer;
    attributes.timeout = transition.timeout;
    attributes.retry_cnt = transition.retry_cnt;
    attributes.rnr_retry = transition.rnr_retry;
    if (transition.state == LOWLAT_QPS_RESET)
        qp_reported_ = cq_reported_ = false;
    return ibv_modify_qp(qp(), &attributes, transition.mask);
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
