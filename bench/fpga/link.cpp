// SPDX-License-Identifier: MIT
#include "bench/fpga/link.hpp"

#include <algorithm>
#include <arpa/inet.h>

namespace lowlat::fpga {
namespace {

constexpr uint32_t receive_memory = 4U << 20U; // within the usual limit on locked memory
constexpr uint32_t repost_batch = 8;

} // namespace

Link::Link(const std::string &device, const Target &target, uint32_t packet_size, Signal signal)
    : target_(target), packet_size_(packet_size),
      packets_((target.frame_size + packet_size - 1) / packet_size),
      send_depth_(std::clamp(256 / packets_, 1U, 64U)),
      receive_depth_(std::clamp(receive_memory / target.frame_size, 16U, 2048U)),
      signal_every_(signal == Signal::every_frame ? 1 : std::max(send_depth_ / 4, 1U)),
      writes_(size_t{send_depth_} * packets_), segments_(writes_.size()),
      gid_(verbs::choose_gid(device, target.address)),
      queue_(device, {.bytes = size_t{receive_depth_ + send_depth_} * target.frame_size,
                      .peer_writes = false,
                      .sends = send_depth_ * packets_,
                      .receives = receive_depth_,
                      .send_size = target.frame_size}) {
    post_receives();
    queue_.connect(gid_, target.address, target.qpn);
}

std::span<std::byte> Link::buffer(uint64_t index) {
    return {queue_.memory() + index * target_.frame_size, target_.frame_size};
}

// Receives complete in order, so their buffers are used in turn.
void Link::post_receives() {
    while (receives_posted_ - receives_completed_ + repost_batch <= receive_depth_) {
        std::array<ibv_sge, repost_batch> segments{};
        std::array<ibv_recv_wr, repost_batch> requests{};
        for (size_t at = 0; at < repost_batch; at++) {
            const uint64_t index = receives_posted_++ % receive_depth_;
            segments[at] = {reinterpret_cast<uintptr_t>(buffer(index).data()), target_.frame_size,
                            queue_.lkey()};
            requests[at] = {
                .wr_id = index, .next = nullptr, .sg_list = &segments[at], .num_sge = 1};
        }
        queue_.receive(requests);
    }
}

std::span<std::byte> Link::next_frame() {
    if (frames_staged_ - frames_completed_ == send_depth_)
        return {};
    return buffer(receive_depth_ + frames_staged_ % send_depth_);
}

// As the FPGA does: each packet is a write of its own, and the last carries the immediate.
void Link::stage_frame(uint32_t page, uint64_t psn) {
    const auto frame = next_frame();
    const bool signalled = ++frames_staged_ % signal_every_ == 0;
    for (uint32_t at = 0; at < target_.frame_size; at += packet_size_) {
        const bool last = at + packet_size_ >= target_.frame_size;
        ibv_sge &segment = segments_[writes_staged_];
        ibv_send_wr &request = writes_[writes_staged_++];
        segment = {reinterpret_cast<uintptr_t>(&frame[at]),
                   std::min(packet_size_, target_.frame_size - at), queue_.lkey()};
        request.wr_id = frames_staged_;
        request.sg_list = &segment;
        request.num_sge = 1;
        request.opcode = last ? IBV_WR_RDMA_WRITE_WITH_IMM : IBV_WR_RDMA_WRITE;
        request.send_flags =
            queue_.inline_flag() | (last && signalled ? unsigned{IBV_SEND_SIGNALED} : 0U);
        request.imm_data = htonl(static_cast<uint32_t>(psn << 12U | page));
        request.wr.rdma.remote_addr = target_.base + uint64_t{page} * target_.stride + at;
        request.wr.rdma.rkey = target_.rkey;
    }
}

void Link::write_staged() {
    if (writes_staged_ != 0)
        queue_.send(std::span(writes_).first(std::exchange(writes_staged_, 0)));
}

// Receives are posted by the poll after, so that no round trip includes that.
bool Link::poll(const ReplyReader &read_reply) {
    post_receives();
    std::array<ibv_wc, most_replies> room; // NOLINT(*-member-init): filled by the poll
    const auto completions = queue_.poll(room);
    for (const ibv_wc &completion : completions) {
        if (completion.opcode == IBV_WC_RECV) {
            receives_completed_++;
            read_reply(buffer(completion.wr_id).first(completion.byte_len));
        } else {
            frames_completed_ = completion.wr_id;
        }
    }
    return !completions.empty();
}

} // namespace lowlat::fpga
