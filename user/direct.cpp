// SPDX-License-Identifier: MIT
#include "user/direct.hpp"

extern "C" {
#include "core/nic/proof.h"
}

#include <infiniband/mlx5dv.h>

#include <algorithm>
#include <vector>

namespace lowlat::user {
namespace {

lowlat_connectx_cq_memory memory_of(ibv_cq_ex *cq) {
    mlx5dv_cq parts{};
    mlx5dv_obj objects{};
    objects.cq = {ibv_cq_ex_to_cq(cq), &parts};
    if (const int error = mlx5dv_init_obj(&objects, MLX5DV_OBJ_CQ))
        fail(std::abs(error), "finding its completion queue");
    return {parts.buf, parts.dbrec, parts.cq_uar, parts.cqe_cnt, parts.cqe_size, parts.cqn};
}

std::unique_ptr<QueuePair> open_for(lowlat_nic &nic, ibv_pd *pd, ibv_comp_channel *events,
                                    uint32_t receive_depth) {
    auto pair = std::make_unique<QueuePair>(
        pd, events, QueuePair::Shape{IBV_QPT_UC, receive_depth, LOWLAT_CONNECTX_MAX_INLINE});

    mlx5dv_qp parts{};
    mlx5dv_obj objects{};
    objects.qp = {pair->qp(), &parts};
    if (const int error = mlx5dv_init_obj(&objects, MLX5DV_OBJ_QP))
        fail(std::abs(error), "finding its queues");
    // Two pollers that shared a BlueFlame register would tear each other's WQEs. Where the driver
    // found no write combining, there is only a shared doorbell, whose single store cannot tear.
    if (parts.bf.size != 0 && !pair->has_own_register())
        fail(ENOSPC, "giving it a BlueFlame register");
    const lowlat_connectx_queues queues{.recv_cq = memory_of(pair->recv_cq()),
                                        .send_cq = memory_of(pair->send_cq()),
                                        .rq = parts.rq.buf,
                                        .sq = parts.sq.buf,
                                        .record = parts.dbrec,
                                        .blueflame = parts.bf.reg,
                                        .blueflame_half = parts.bf.size,
                                        .rq_count = parts.rq.wqe_cnt,
                                        .rq_stride = parts.rq.stride,
                                        .sq_blocks = parts.sq.wqe_cnt,
                                        .qpn = pair->qp()->qp_num};
    if (!lowlat_nic_use_connectx(&nic, &queues, receive_depth))
        fail(EINVAL, "checking its queues");
    return pair;
}

// GID 0 comes from the port's MAC address, so it exists before any address is configured.
void connect_to_itself(QueuePair &pair, const Device &device) {
    ibv_gid gid{};
    check_call(ibv_query_gid(device.context(), device.port(), 0, &gid), "reading its GID");
    lowlat_path path{};
    std::ranges::copy(gid.raw, std::begin(path.peer_gid));
    path.hop_limit = 1;
    path.mtu = 256;
    path.peer_qpn = pair.qp()->qp_num;
    for (const lowlat_qp_state state : {LOWLAT_QPS_INIT, LOWLAT_QPS_RTR, LOWLAT_QPS_RTS})
        if (const int error =
                pair.modify(lowlat_plan_transition(LOWLAT_WIRE_HSB, state, &path), device.port()))
            fail(error, "connecting a scratch queue pair");
}

// Its `direct` is 0 if the messages did not come back.
lowlat_datapath prove(const Device &device, ibv_pd *pd) {
    std::vector<uint8_t> memory(LOWLAT_PROOF_BYTES);
    const Region region(made(ibv_reg_mr(pd, memory.data(), memory.size(), IBV_ACCESS_LOCAL_WRITE),
                             "registering scratch memory"));
    const lowlat_proof_buffer buffer{memory.data(), reinterpret_cast<uintptr_t>(memory.data()),
                                     region->lkey};
    lowlat_nic nic{};
    const auto scratch = open_for(nic, pd, nullptr, LOWLAT_PROOF_RECEIVES);
    connect_to_itself(*scratch, device);

    lowlat_os os{};
    lowlat_datapath proof{};
    proof.direct = lowlat_connectx_prove(&nic, &os, device.has_link(), &buffer, &proof) ? 1 : 0;
    return proof;
}

} // namespace

std::unique_ptr<QueuePair> open_direct(Device &device, ibv_pd *pd, ibv_comp_channel *events,
                                       uint32_t receive_depth, lowlat_nic &nic,
                                       lowlat_datapath &datapath) try {
    datapath = {};
    if (!mlx5dv_is_supported(device.context()->device)) {
        datapath.obstacle = EMEDIUMTYPE;
        return nullptr;
    }
    if (device.proof.direct == 0) {
        device.look_again();
        const bool had_link = device.has_link();
        device.proof = prove(device, pd);
        device.look_again();
        datapath.obstacle = had_link && device.has_link() ? ECOMM : ENETDOWN;
        if (device.proof.direct == 0)
            return nullptr;
    }
    auto pair = open_for(nic, pd, events, receive_depth);
    datapath = device.proof;
    return pair;
} catch (const std::system_error &error) {
    datapath.obstacle = ENOSR;
    datapath.cause = static_cast<uint32_t>(error.code().value());
    return nullptr;
}

} // namespace lowlat::user
