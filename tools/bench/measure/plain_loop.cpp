// SPDX-License-Identifier: MIT
#include "tools/bench/measure/plain_loop.hpp"

#include <arpa/inet.h>

namespace lowlat::verbs {
namespace {

constexpr uint32_t signal_every = 64;
constexpr uint32_t page_mask = 0xfff;

uint32_t stride_of(uint32_t frame_size) { return (frame_size + 127) / 128 * 128; }

// Far more than the peer keeps in flight, which is at most half of the slots.
uint32_t depth_for(uint32_t slots) { return 2 * slots + 4 * signal_every; }

} // namespace

PlainLoop::PlainLoop(const std::string &device, uint32_t frame_size, uint32_t slots, uint32_t batch)
    : receives_owed_(depth_for(slots)), completions_(batch), segments_(batch), sends_(batch),
      gid_(choose_gid(device, std::nullopt)),
      queue_(device, {.bytes = size_t{slots} * stride_of(frame_size),
                      .peer_writes = true,
                      .sends = depth_for(slots),
                      .receives = depth_for(slots),
                      .send_size = frame_size}),
      target_{.address = gid_.address,
              .qpn = queue_.qpn(),
              .rkey = queue_.rkey(),
              .base = reinterpret_cast<uintptr_t>(queue_.memory()),
              .pages = slots,
              .stride = stride_of(frame_size),
              .frame_size = frame_size} {
    for (size_t at = 0; at < batch; at++) {
        segments_[at] = {0, frame_size, queue_.lkey()};
        sends_[at].sg_list = &segments_[at];
        sends_[at].num_sge = 1;
        sends_[at].opcode = IBV_WR_SEND;
    }
    post_receives();
}

void PlainLoop::connect(const Address &peer, uint32_t qpn) { queue_.connect(gid_, peer, qpn); }

void PlainLoop::post_receives() {
    for (; receives_owed_ >= receives_.size();
         receives_owed_ -= static_cast<uint32_t>(receives_.size()))
        queue_.receive(receives_);
}

void PlainLoop::turn() {
    size_t count = 0;
    for (const ibv_wc &completion : queue_.poll(completions_)) {
        if (completion.opcode == IBV_WC_SEND) {
            sends_completed_ += signal_every;
            continue;
        }
        receives_owed_++;
        const uint32_t page = ntohl(completion.imm_data) & page_mask;
        if (page >= target_.pages || sends_posted_ - sends_completed_ == depth_for(target_.pages))
            continue;
        const bool signalled = ++sends_posted_ % signal_every == 0;
        segments_[count].addr = target_.base + uint64_t{page} * target_.stride;
        sends_[count++].send_flags =
            queue_.inline_flag() | (signalled ? unsigned{IBV_SEND_SIGNALED} : 0U);
    }
    if (count != 0)
        queue_.send(std::span(sends_).first(count));
    post_receives();
}

} // namespace lowlat::verbs
