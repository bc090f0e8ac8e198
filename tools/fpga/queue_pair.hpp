// SPDX-License-Identifier: MIT
// A UC queue pair on plain libibverbs, with its memory and one completion queue.
#pragma once

#include "common/host/rdma.hpp"

#include <chrono>
#include <cstdlib>

namespace lowlat::verbs {

// Throws if `error`, an errno value, is not 0.
void check(int error, const char *action);

// The address of `device` that is nearest to `peer` or, with no peer, its best.
Gid choose_gid(const std::string &device, const std::optional<Address> &peer);

// Lets mlx5 leave out its locks. Call it before any thread starts; then never share a queue.
void promise_one_thread_per_queue();

class QueuePair {
public:
    struct Shape {
        size_t bytes = 0;
        bool peer_writes = false;
        uint32_t sends = 0;
        uint32_t receives = 0;
        uint32_t send_size = 0; // sends of this size are inline, if that pays
    };

    // Receives may be posted at once, and sends after connect().
    QueuePair(const std::string &device, const Shape &shape);
    void connect(const Gid &own, const Address &peer, uint32_t peer_qpn);

    [[nodiscard]] uint32_t qpn() const { return qp_->qp_num; }
    [[nodiscard]] uint32_t lkey() const { return region_->lkey; }
    [[nodiscard]] uint32_t rkey() const { return region_->rkey; }
    [[nodiscard]] std::byte *memory() const { return memory_.get(); }
    [[nodiscard]] unsigned inline_flag() const { return inline_flag_; }

    // Each posts the requests as one chain, with one doorbell.
    void send(std::span<ibv_send_wr> requests);
    void receive(std::span<ibv_recv_wr> requests);

    // Returns the front of `room`. A completion with an error throws.
    std::span<ibv_wc> poll(std::span<ibv_wc> room) {
        const int count = ibv_poll_cq(cq_.get(), static_cast<int>(room.size()), room.data());
        return count == 0 ? room.first(0) : checked_completions(room, count);
    }

    // The first call only arms, so that the caller polls once more before any sleep.
    void sleep(std::chrono::nanoseconds limit);

private:
    static std::span<ibv_wc> checked_completions(std::span<ibv_wc> room, int count);

    Handle<std::byte, std::free> memory_;
    VerbsContext context_;
    Handle<ibv_pd, ibv_dealloc_pd> pd_;
    Handle<ibv_mr, ibv_dereg_mr> region_;
    Handle<ibv_comp_channel, ibv_destroy_comp_channel> events_;
    Handle<ibv_cq, ibv_destroy_cq> cq_;
    Handle<ibv_qp, ibv_destroy_qp> qp_;
    unsigned inline_flag_ = 0;
    bool armed_ = false;
};

} // namespace lowlat::verbs
