// SPDX-License-Identifier: MIT
// <lowlat/stripe.h> with owning types. A Stripe must outlive its Messages and Buffers.
#pragma once

#include <lowlat/client.hpp>
#include <lowlat/stripe.h>

namespace lowlat {

// After a time-out, what its functions return is empty, 0 or false. Other failures throw Error.
class Stripe {
    // A slot, which goes back to the stripe with this object.
    template <typename Raw> class Slot {
    public:
        Slot() = default;
        Slot(const Slot &) = delete;
        Slot &operator=(const Slot &) = delete;
        Slot(Slot &&other) noexcept : stripe_(other.stripe_), raw_(std::exchange(other.raw_, {})) {}
        Slot &operator=(Slot &&other) noexcept {
            Slot taken(std::move(other));
            std::swap(stripe_, taken.stripe_);
            std::swap(raw_, taken.raw_);
            return *this;
        }
        ~Slot() { give_back(); }

        // False after a time-out, a move, a release or a send.
        explicit operator bool() const { return raw_.data != nullptr; }

        // A message's number, counted from 0. A buffer has one once it is sent.
        [[nodiscard]] uint32_t sequence() const { return raw_.sequence; }

    protected:
        friend class Stripe;

        void give_back() noexcept {
            if (raw_.data != nullptr)
                give_back(raw_);
            raw_.data = nullptr;
        }
        void give_back(lowlat_message &message) { lowlat_stripe_release(stripe_, &message, 1); }
        void give_back(lowlat_buffer &buffer) { lowlat_stripe_discard(stripe_, &buffer); }

        lowlat_stripe *stripe_ = nullptr;
        Raw raw_{};
    };

public:
    // A received message, read in place.
    class Message : public Slot<lowlat_message> {
    public:
        [[nodiscard]] std::span<const std::byte> bytes() const {
            return {static_cast<const std::byte *>(raw_.data), raw_.length};
        }
        void release() noexcept { give_back(); }
    };

    // A message to send, written in place. Send buffers in the order in which they were claimed.
    class Buffer : public Slot<lowlat_buffer> {
    public:
        [[nodiscard]] std::span<std::byte> bytes() const {
            return {static_cast<std::byte *>(raw_.data), raw_.capacity};
        }
        void send(size_t length) {
            if (stripe_ == nullptr)
                throw Error(EINVAL, "the buffer is not claimed");
            raw_.length = static_cast<uint32_t>(std::min<size_t>(length, UINT32_MAX));
            detail::check(lowlat_stripe_send(stripe_, &raw_, 1));
        }
        void discard() noexcept { give_back(); }
    };

    // `names` is a list such as "a,b". The flags are lowlat_stripe_open()'s.
    static Stripe open(const std::string &names, unsigned flags = 0) {
        lowlat_stripe *handle = nullptr;
        detail::check(lowlat_stripe_open(names.c_str(), flags, &handle));
        return Stripe(handle);
    }

    // Takes over a stripe that lowlat_stripe_open() gave.
    explicit Stripe(lowlat_stripe *handle) : handle_(handle) {}

    Message receive(Timeout timeout = forever) {
        Message message;
        message.stripe_ = get();
        detail::check(lowlat_stripe_receive(get(), &message.raw_, 1, detail::to_ns(timeout)));
        return message;
    }

    Buffer claim(Timeout timeout = forever) {
        Buffer buffer;
        buffer.stripe_ = get();
        unless_late(lowlat_stripe_claim(get(), &buffer.raw_, detail::to_ns(timeout)));
        return buffer;
    }

    bool flush(Timeout timeout = forever) {
        return unless_late(lowlat_stripe_flush(get(), detail::to_ns(timeout)));
    }

    [[nodiscard]] lowlat_stripe_info info() {
        lowlat_stripe_info info{};
        lowlat_stripe_get_info(get(), &info);
        return info;
    }

    // Places count from 0.
    [[nodiscard]] lowlat_info member_info(size_t place) const {
        const lowlat_channel *member = lowlat_stripe_member(get(), place);
        if (member == nullptr)
            throw Error(EINVAL, "the stripe has no member " + std::to_string(place));
        lowlat_info info{};
        lowlat_get_info(member, &info);
        return info;
    }

    // For an event loop: if ready_or_arm() is false, wait until fd() is readable.
    [[nodiscard]] int fd() const { return lowlat_stripe_fd(get()); }
    bool ready_or_arm(unsigned events = LOWLAT_WAIT_RX) {
        return detail::check(lowlat_stripe_arm(get(), events)) != 0;
    }

    [[nodiscard]] lowlat_stripe *get() const { return handle_.get(); }

private:
    struct Close {
        void operator()(lowlat_stripe *handle) const { lowlat_stripe_close(handle); }
    };

    static bool unless_late(int result) {
        return result != -ETIMEDOUT && detail::check(result) == 0;
    }

    std::unique_ptr<lowlat_stripe, Close> handle_;
};

} // namespace lowlat
