// SPDX-License-Identifier: MIT
// <lowlat/client.h> with owning types. A Channel must outlive its Messages and Buffers.
#pragma once

#include <lowlat/client.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <chrono>
#include <cstddef>
#include <memory>
#include <span>
#include <stdexcept>
#include <string>
#include <system_error>
#include <utility>
#include <vector>

namespace lowlat {

class Error : public std::runtime_error {
public:
    Error(int number, const std::string &message) : std::runtime_error(message), number_(number) {}
    [[nodiscard]] std::error_code code() const { return {number_, std::generic_category()}; }

private:
    int number_;
};

using Timeout = std::chrono::nanoseconds;
inline constexpr Timeout forever = Timeout::max();

namespace detail {

inline int check(int result) {
    if (result < 0) [[unlikely]]
        throw Error(-result, lowlat_error());
    return result;
}

// A deadline that has passed is no reason to wait for ever.
inline int64_t to_ns(Timeout timeout) {
    return timeout == forever ? LOWLAT_FOREVER : std::max<int64_t>(timeout.count(), 0);
}

} // namespace detail

// For a multicast group, `qpn` is ignored.
inline lowlat_address parse_address(const std::string &ip, uint32_t qpn = 0) {
    lowlat_address address{};
    detail::check(lowlat_parse_address(ip.c_str(), qpn, &address));
    return address;
}

// A received message, read in place. Destroying it releases its slot.
class Message {
public:
    Message() = default;
    Message(const Message &) = delete;
    Message &operator=(const Message &) = delete;
    Message(Message &&other) noexcept
        : channel_(std::exchange(other.channel_, nullptr)), raw_(other.raw_) {}
    Message &operator=(Message &&other) noexcept {
        if (this != &other) {
            release();
            channel_ = std::exchange(other.channel_, nullptr);
            raw_ = other.raw_;
        }
        return *this;
    }
    ~Message() { release(); }

    // Whether it holds a message: false after a time-out, a move or a release.
    explicit operator bool() const { return channel_ != nullptr; }

    [[nodiscard]] std::span<const std::byte> bytes() const {
        return {static_cast<const std::byte *>(raw_.data), raw_.length};
    }
    [[nodiscard]] uint32_t sequence() const { return raw_.sequence; }
    [[nodiscard]] uint32_t slot() const { return raw_.slot; }
    [[nodiscard]] uint32_t lost_before() const { return raw_.lost_before; }
    [[nodiscard]] bool after_resync() const { return (raw_.flags & LOWLAT_RX_RESYNC) != 0; }
    [[nodiscard]] std::chrono::steady_clock::time_point arrival() const {
        return std::chrono::steady_clock::time_point(std::chrono::nanoseconds(raw_.arrival_ns));
    }

    // Ask after reading: whether the peer may have overwritten the bytes by then.
    [[nodiscard]] bool overrun() const {
        return channel_ == nullptr || lowlat_overrun(channel_, &raw_) != 0;
    }

    // On ud.
    [[nodiscard]] lowlat_address sender() const {
        lowlat_address address{};
        detail::check(lowlat_sender(holder(), &raw_, &address));
        return address;
    }

    // These two on hsb with metadata. A frame that lost a packet has the wrong CRC.
    [[nodiscard]] lowlat_metadata metadata() const {
        lowlat_metadata metadata{};
        detail::check(lowlat_get_metadata(holder(), &raw_, &metadata));
        return metadata;
    }
    [[nodiscard]] bool crc_matches() const {
        const int result = lowlat_check_crc(holder(), &raw_);
        return result != -EBADMSG && detail::check(result) == 0;
    }

    void release() noexcept {
        if (channel_ != nullptr)
            lowlat_release(std::exchange(channel_, nullptr), &raw_, 1);
    }

private:
    friend class Channel;

    [[nodiscard]] const lowlat_channel *holder() const {
        if (channel_ == nullptr)
            throw Error(EINVAL, "the message is not held");
        return channel_;
    }

    lowlat_channel *channel_ = nullptr;
    lowlat_message raw_{};
};

// A message to send, written in place. Destroying it unsent gives its slot back.
class Buffer {
public:
    Buffer() = default;
    Buffer(const Buffer &) = delete;
    Buffer &operator=(const Buffer &) = delete;
    Buffer(Buffer &&other) noexcept
        : channel_(other.channel_), raw_(std::exchange(other.raw_, {})) {}
    Buffer &operator=(Buffer &&other) noexcept {
        if (this != &other) {
            discard();
            channel_ = other.channel_;
            raw_ = std::exchange(other.raw_, {});
        }
        return *this;
    }
    ~Buffer() { discard(); }

    // Whether it holds a slot: false after a time-out, a move or a send.
    explicit operator bool() const { return raw_.data != nullptr; }

    [[nodiscard]] std::span<std::byte> bytes() const {
        return {static_cast<std::byte *>(raw_.data), raw_.capacity};
    }

    // How many bytes Channel::send() sends.
    void set_length(size_t length) {
        raw_.length = static_cast<uint32_t>(std::min<size_t>(length, UINT32_MAX));
    }

    void send(size_t length) {
        set_length(length);
        detail::check(lowlat_send(channel_, &raw_, 1));
    }

    // On ud, before sending: instead of the request's sender or the channel's peer.
    void address_to(const lowlat_address &address) {
        detail::check(lowlat_address_to(channel_, &raw_, &address));
    }

    // Once sent: the number by which Channel::unconfirmed() would name it.
    [[nodiscard]] uint32_t sequence() const { return raw_.sequence; }

    void discard() noexcept {
        if (raw_.data != nullptr)
            lowlat_discard(channel_, &raw_);
    }

private:
    friend class Channel;
    lowlat_channel *channel_ = nullptr;
    lowlat_buffer raw_{};
};

// After a time-out, what its functions return is empty, 0 or false. Other failures throw Error.
class Channel {
public:
    // The flags are lowlat_open()'s.
    static Channel open(const std::string &name, unsigned flags = 0) {
        lowlat_channel *handle = nullptr;
        detail::check(lowlat_open(name.c_str(), flags, &handle));
        return Channel(handle);
    }

    // Takes over a channel that lowlat_open() gave.
    explicit Channel(lowlat_channel *handle) : handle_(handle) {}

    Message receive(Timeout timeout = forever) {
        Message message;
        if (detail::check(lowlat_receive(get(), &message.raw_, 1, detail::to_ns(timeout))) != 0)
            message.channel_ = get();
        return message;
    }

    // Releases what `messages` held, waits for one, and returns how many are now at its front.
    size_t receive(std::span<Message> messages, Timeout timeout = forever) {
        for (auto &message : messages)
            message.release();
        size_t count = 0;
        int result = 1;
        for (; count < messages.size(); count++) {
            result = lowlat_receive(get(), &messages[count].raw_, 1,
                                    count == 0 ? detail::to_ns(timeout) : 0);
            if (result <= 0)
                break;
            messages[count].channel_ = get();
        }
        if (count == 0)
            detail::check(result);
        return count;
    }

    Buffer reply_to(const Message &request, Timeout timeout = forever) {
        return claim_for(&request.raw_, timeout);
    }

    Buffer claim(Timeout timeout = forever) { return claim_for(nullptr, timeout); }

    // Sends buffers whose lengths are set, checking for a sleeping poller once for many.
    void send(std::span<Buffer> buffers) {
        std::array<lowlat_buffer, LOWLAT_MAX_BATCH> batch; // NOLINT(*-member-init): filled below
        while (!buffers.empty()) {
            const auto part = buffers.first(std::min(buffers.size(), batch.size()));
            std::transform(part.begin(), part.end(), batch.begin(),
                           [](const Buffer &buffer) { return buffer.raw_; });
            detail::check(lowlat_send(get(), batch.data(), part.size()));
            for (size_t i = 0; i < part.size(); i++)
                part[i].raw_ = batch[i];
            buffers = buffers.subspan(part.size());
        }
    }

    // Sends the message back as its own reply, with no copy, and leaves it empty.
    bool forward(Message &message, Timeout timeout = forever) {
        if (!in_time(lowlat_forward(get(), &message.raw_, detail::to_ns(timeout))))
            return false;
        message.channel_ = nullptr;
        return true;
    }

    bool flush(Timeout timeout = forever) {
        return in_time(lowlat_flush(get(), detail::to_ns(timeout)));
    }

    // The numbers of the sends that have failed since last asked, oldest first.
    std::vector<uint32_t> unconfirmed() {
        std::vector<uint32_t> numbers;
        for (uint32_t number = 0; lowlat_unconfirmed(get(), &number, 1) == 1;)
            numbers.push_back(number);
        return numbers;
    }

    [[nodiscard]] lowlat_info info() const {
        lowlat_info info{};
        lowlat_get_info(get(), &info);
        return info;
    }

    // For an event loop: if ready_or_arm() is false, wait until fd() is readable.
    [[nodiscard]] int fd() const { return lowlat_fd(get()); }
    bool ready_or_arm(unsigned events = LOWLAT_WAIT_RX) {
        return detail::check(lowlat_arm(get(), events)) != 0;
    }

    [[nodiscard]] lowlat_channel *get() const { return handle_.get(); }

private:
    struct Close {
        void operator()(lowlat_channel *handle) const { lowlat_close(handle); }
    };

    static bool in_time(int result) { return result != -ETIMEDOUT && detail::check(result) == 0; }

    Buffer claim_for(const lowlat_message *request, Timeout timeout) {
        Buffer buffer;
        if (in_time(lowlat_claim(get(), request, &buffer.raw_, detail::to_ns(timeout))))
            buffer.channel_ = get();
        return buffer;
    }

    std::unique_ptr<lowlat_channel, Close> handle_;
};

} // namespace lowlat
