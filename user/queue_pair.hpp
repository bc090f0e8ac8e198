// SPDX-License-Identifier: MIT
// A queue pair of rdma-core's, with its two completion queues.
#pragma once

#include "user/device.hpp"

namespace lowlat::user {

template <typename T> T *made(T *handle, const char *what) {
    if (handle == nullptr)
        fail(errno, what);
    return handle;
}

using Region = Handle<ibv_mr, ibv_dereg_mr>;
using ProtectionDomain = Handle<ibv_pd, ibv_dealloc_pd>;

ibv_ah_attr address_of(const lowlat_path &path, uint8_t port);

class QueuePair {
public:
    struct Shape {
        ibv_qp_type type;
        uint32_t receive_depth;
        uint32_t max_inline;
    };

    // `events` may be null.
    QueuePair(ibv_pd *pd, ibv_comp_channel *events, const Shape &shape);
    QueuePair(const QueuePair &) = delete;
    QueuePair &operator=(const QueuePair &) = delete;
    QueuePair(QueuePair &&) = delete;
    QueuePair &operator=(QueuePair &&) = delete;
    ~QueuePair() = default;

    [[nodiscard]] ibv_qp *qp() const { return qp_.get(); }
    [[nodiscard]] ibv_cq_ex *recv_cq() const { return recv_cq_.get(); }
    [[nodiscard]] ibv_cq_ex *send_cq() const { return send_cq_.get(); }

    // On a ConnectX: whether no other queue pair uses its doorbell and BlueFlame register.
    [[nodiscard]] bool has_own_register() const { return parent_domain_ != nullptr; }

    // Returns 0 or an errno value.
    int modify(const lowlat_qp_transition &transition, uint8_t port);

    // Whether the device has reported a fault that a reset has not mended since.
    bool is_broken();

private:
    static int destroy_cq(ibv_cq_ex *cq) { return ibv_destroy_cq(ibv_cq_ex_to_cq(cq)); }
    static int free_thread_domain(ibv_td *domain) { return ibv_dealloc_td(domain); }
    using CompletionQueue = Handle<ibv_cq_ex, destroy_cq>;

    void enter_thread_domain(ibv_pd *pd);
    CompletionQueue create_cq(ibv_pd *pd, ibv_comp_channel *events, uint32_t depth,
                              uint64_t fields);

    Device::FaultFlag qp_reported_ = false;
    Device::FaultFlag cq_reported_ = false;
    Handle<ibv_td, free_thread_domain> thread_domain_;
    ProtectionDomain parent_domain_;
    CompletionQueue recv_cq_;
    CompletionQueue send_cq_;
    Handle<ibv_qp, ibv_destroy_qp> qp_;
};

} // namespace lowlat::user
