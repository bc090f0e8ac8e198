// SPDX-License-Identifier: MIT
// The FPGA's end of the wire: a UC queue pair that writes frames and receives sends.
#pragma once

#include "bench/fpga/plan.hpp"
#include "host/rdma.hpp"

#include <chrono>
#include <functional>

namespace lowlat::fpga {

class Link {
public:
    using ReplyReader = std::function<void(std::span<const std::byte>)>;

    Link(const std::string &device, const Target &target, uint32_t packet_size);

    [[nodiscard]] const Address &address() const { return gid_.address; }
    [[nodiscard]] uint32_t qpn() const { return qp_->qp_num; }

    // Where the next frame is built; empty while the send queue is full.
    std::span<std::byte> next_frame();
    void write_frame(uint32_t page, uint32_t immediate);
    [[nodiscard]] bool all_written() const { return frames_posted_ == frames_completed_; }

    // Returns whether anything had completed.
    bool poll(const ReplyReader &read_reply);
    void sleep(std::chrono::nanoseconds limit);

private:
    void connect();
    void post_receive(uint64_t index);
    std::span<std::byte> buffer(uint64_t index);

    Target target_;
    uint32_t packet_size_;
    uint32_t packets_;
    uint32_t send_depth_;
    uint32_t receive_depth_;
    uint64_t frames_posted_ = 0;
    uint64_t frames_completed_ = 0;
    bool armed_ = false;

    Gid gid_;
    std::vector<std::byte> memory_; // the receive buffers, then the frames
    VerbsContext context_;
    Handle<ibv_pd, ibv_dealloc_pd> pd_;
    Handle<ibv_mr, ibv_dereg_mr> region_;
    Handle<ibv_comp_channel, ibv_destroy_comp_channel> events_;
    Handle<ibv_cq, ibv_destroy_cq> cq_;
    Handle<ibv_qp, ibv_destroy_qp> qp_;
};

} // namespace lowlat::fpga
