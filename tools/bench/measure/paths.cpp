// SPDX-License-Identifier: MIT
#include "tools/bench/measure/paths.hpp"

#include <bit>
#include <cstring>
#include <poll.h>

namespace lowlat::bench {
namespace {

// Replies leave in packets of this size, so a link that carries them carries these.
constexpr uint32_t packet_size = 4096;
constexpr size_t frames_per_doorbell = 16;

void write_tag(void *message, uint64_t number) {
    const auto tag = static_cast<Tag>(number);
    std::memcpy(message, &tag, sizeof(tag));
}

Tag read_tag(const void *message) {
    Tag tag = 0;
    std::memcpy(&tag, message, sizeof(tag));
    return tag;
}

} // namespace

FpgaPath::FpgaPath(const std::string &device, const fpga::Target &target, bool sleeps)
    : target_(target), sleeps_(sleeps),
      link_(device, target, packet_size, fpga::Link::Signal::few_frames),
      reader_([this](std::span<const std::byte> reply) {
          if (reply.size() == target_.frame_size)
              tags_[replies_++] = read_tag(reply.data());
      }) {}

size_t FpgaPath::send(uint64_t first, size_t most, uint64_t /*now*/) {
    size_t count = 0;
    for (; count < std::min(most, frames_per_doorbell); count++) {
        const auto frame = link_.next_frame();
        if (frame.empty())
            break;
        const uint64_t number = first + count;
        write_tag(frame.data(), number);
        link_.stage_frame(static_cast<uint32_t>(number % target_.pages),
                          (number + 1) * link_.packets_per_frame() - 1);
    }
    link_.write_staged();
    return count;
}

std::span<const Tag> FpgaPath::receive() {
    replies_ = 0;
    link_.poll(reader_);
    return std::span(tags_).first(replies_);
}

void FpgaPath::rest(uint64_t ns) {
    if (sleeps_)
        link_.sleep(std::chrono::nanoseconds(ns));
}

LoopPath::LoopPath(Channel channel, uint32_t size, bool sleeps)
    : channel_(std::move(channel)), sleeps_(sleeps), outgoing_(size, std::byte{0x5a}),
      incoming_(size), sendings_(std::bit_ceil(channel_.info().slots)) {}

size_t LoopPath::send(uint64_t first, size_t most, uint64_t now) {
    size_t count = 0;
    for (; count < std::min(most, batch); count++) {
        lowlat_buffer &buffer = buffers_[count];
        const int result = lowlat_claim(channel_.get(), nullptr, &buffer, 0);
        if (result == -ETIMEDOUT || result == -ENOBUFS)
            break;
        detail::check(result);
        std::memcpy(buffer.data, outgoing_.data(), outgoing_.size());
        write_tag(buffer.data, first + count);
        buffer.length = static_cast<uint32_t>(outgoing_.size());
    }
    detail::check(lowlat_send(channel_.get(), buffers_.data(), count));

    const Sending sending{now, monotonic_ns()};
    for (size_t at = 0; at < count; at++)
        sendings_[(first + at) & (sendings_.size() - 1)] = sending;
    return count;
}

// Left for the next look, so that no round trip includes it.
void LoopPath::settle() {
    for (size_t at = 0; at < held_; at++) {
        const Sending &sending = sendings_[tags_[at] & (sendings_.size() - 1)];
        inside_.application.add(sending.ended_at - sending.began_at);
        inside_.both.add(std::max(messages_[at].arrival_ns, sending.ended_at) - sending.began_at);
    }
    detail::check(lowlat_release(channel_.get(), messages_.data(), std::exchange(held_, 0)));
}

Inside LoopPath::take_inside() {
    settle();
    return std::exchange(inside_, {});
}

std::span<const Tag> LoopPath::receive() {
    if (held_ != 0)
        settle();
    held_ = static_cast<size_t>(
        detail::check(lowlat_receive(channel_.get(), messages_.data(), batch, 0)));
    for (size_t at = 0; at < held_; at++) {
        std::memcpy(incoming_.data(), messages_[at].data, incoming_.size());
        tags_[at] = read_tag(incoming_.data());
    }
    return std::span(tags_).first(held_);
}

void LoopPath::rest(uint64_t ns) {
    if (!sleeps_ || channel_.ready_or_arm())
        return;
    const timespec limit{static_cast<time_t>(ns / second), static_cast<long>(ns % second)};
    pollfd events{.fd = channel_.fd(), .events = POLLIN, .revents = 0};
    ppoll(&events, 1, &limit, nullptr);
}

} // namespace lowlat::bench
