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

// Returns false if there is no room for now.
bool is_claimed(int result) {
    return result != -ETIMEDOUT && result != -ENOBUFS && detail::check(result) == 0;
}

// Until a message comes to one of these channels or stripes.
template <typename Source> void sleep_on(std::span<Source> sources, uint64_t ns) {
    std::array<pollfd, LOWLAT_STRIPE_MAX_MEMBERS> events{};
    for (size_t at = 0; at < sources.size(); at++) {
        if (sources[at].ready_or_arm())
            return;
        events.at(at) = {.fd = sources[at].fd(), .events = POLLIN, .revents = 0};
    }
    const timespec limit{static_cast<time_t>(ns / second), static_cast<long>(ns % second)};
    ppoll(events.data(), sources.size(), &limit, nullptr);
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
        if (!is_claimed(lowlat_claim(channel_.get(), nullptr, &buffer, 0)))
            break;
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
    if (sleeps_)
        sleep_on(std::span(&channel_, 1), ns);
}

size_t StripePath::send(uint64_t first, size_t most, uint64_t /*now*/) {
    lowlat_buffer buffer{};
    size_t count = 0;
    for (; count < most && is_claimed(lowlat_stripe_claim(stripe_.get(), &buffer, 0)); count++) {
        write_tag(buffer.data, first + count);
        buffer.length = size_;
        detail::check(lowlat_stripe_send(stripe_.get(), &buffer, 1));
    }
    return count;
}

std::span<const Tag> StripePath::receive() {
    const auto count = static_cast<size_t>(
        detail::check(lowlat_stripe_receive(stripe_.get(), messages_.data(), messages_.size(), 0)));
    for (size_t at = 0; at < count; at++)
        tags_[at] = read_tag(messages_[at].data);
    detail::check(lowlat_stripe_release(stripe_.get(), messages_.data(), count));
    return std::span(tags_).first(count);
}

void StripePath::rest(uint64_t ns) {
    if (sleeps_)
        sleep_on(std::span(&stripe_, 1), ns);
}

size_t DatagramPath::send(uint64_t first, size_t most, uint64_t /*now*/) {
    for (sent_ = first; sent_ != first + most; sent_++) {
        Buffer buffer = lanes_[sent_ % lanes_.size()].claim(Timeout(0));
        if (!buffer)
            break;
        write_tag(buffer.bytes().data(), sent_);
        buffer.send(size_);
    }
    return sent_ - first;
}

std::span<const Tag> DatagramPath::receive() {
    tags_.clear();
    for (size_t lane = 0; lane < lanes_.size(); lane++) {
        lowlat_channel *channel = lanes_[lane].get();
        const auto count = static_cast<size_t>(
            detail::check(lowlat_receive(channel, messages_.data(), messages_.size(), 0)));
        if (count == 0)
            continue;
        for (const lowlat_message &reply : std::span(messages_).first(count))
            if (const auto tag = merge_.renumber(lane, read_tag(reply.data), sent_))
                tags_.push_back(*tag);
        detail::check(lowlat_release(channel, messages_.data(), count));
    }
    return tags_;
}

void DatagramPath::rest(uint64_t ns) {
    if (sleeps_)
        sleep_on(std::span(lanes_), ns);
}

} // namespace lowlat::bench
