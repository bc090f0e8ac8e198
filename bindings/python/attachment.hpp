// SPDX-License-Identifier: MIT
// What lowlat.open() opened: a channel or, for a list of names, a stripe. Results are libclient's.
#pragma once

#include <lowlat/client.hpp>
#include <lowlat/stripe.h>

namespace lowlat::python {

class Attachment {
public:
    int open(const std::string &name, unsigned flags) {
        return name.find(',') != std::string::npos
                   ? lowlat_stripe_open(name.c_str(), flags, &stripe_)
                   : lowlat_open(name.c_str(), flags, &channel_);
    }

    void close() {
        lowlat_stripe_close(std::exchange(stripe_, nullptr));
        lowlat_close(std::exchange(channel_, nullptr));
    }

    // Null for a channel.
    [[nodiscard]] lowlat_stripe *stripe() const { return stripe_; }

    // For a call that a stripe lacks.
    [[nodiscard]] lowlat_channel *channel(const char *call) const {
        if (stripe_ != nullptr)
            throw Error(EOPNOTSUPP, std::string("a stripe has no ") + call + "()");
        return channel_;
    }

    // The channel, or each member of the stripe; then null.
    [[nodiscard]] const lowlat_channel *part(size_t place) const {
        if (stripe_ != nullptr)
            return lowlat_stripe_member(stripe_, place);
        return place == 0 ? channel_ : nullptr;
    }

    [[nodiscard]] lowlat_info info() const {
        lowlat_info info{};
        lowlat_get_info(part(0), &info);
        if (stripe_ != nullptr) {
            lowlat_stripe_info whole{};
            lowlat_stripe_get_info(stripe_, &whole);
            info.state = whole.state;
            info.slots = whole.slots;
            info.tx_slots = whole.slots - 1; // one keeps the receiver's place
        }
        return info;
    }

    [[nodiscard]] int receive(std::span<lowlat_message> messages, int64_t timeout_ns) const {
        return stripe_ != nullptr
                   ? lowlat_stripe_receive(stripe_, messages.data(), messages.size(), timeout_ns)
                   : lowlat_receive(channel_, messages.data(), messages.size(), timeout_ns);
    }

    [[nodiscard]] bool overrun(const lowlat_message &message) const {
        return stripe_ == nullptr && lowlat_overrun(channel_, &message) != 0;
    }

    void release(const lowlat_message &message) const {
        if (stripe_ != nullptr)
            lowlat_stripe_release(stripe_, &message, 1);
        else
            lowlat_release(channel_, &message, 1);
    }

    // A stripe has no turnaround, and so no use for `request`.
    [[nodiscard]] int claim(const lowlat_message *request, lowlat_buffer &buffer,
                            int64_t timeout_ns) const {
        return stripe_ != nullptr ? lowlat_stripe_claim(stripe_, &buffer, timeout_ns)
                                  : lowlat_claim(channel_, request, &buffer, timeout_ns);
    }

    [[nodiscard]] int send(std::span<lowlat_buffer> buffers) const {
        return stripe_ != nullptr ? lowlat_stripe_send(stripe_, buffers.data(), buffers.size())
                                  : lowlat_send(channel_, buffers.data(), buffers.size());
    }

    void discard(lowlat_buffer &buffer) const {
        if (stripe_ != nullptr)
            lowlat_stripe_discard(stripe_, &buffer);
        else
            lowlat_discard(channel_, &buffer);
    }

    [[nodiscard]] int flush(int64_t timeout_ns) const {
        return stripe_ != nullptr ? lowlat_stripe_flush(stripe_, timeout_ns)
                                  : lowlat_flush(channel_, timeout_ns);
    }

    [[nodiscard]] int fd() const {
        return stripe_ != nullptr ? lowlat_stripe_fd(stripe_) : lowlat_fd(channel_);
    }

    [[nodiscard]] int arm(unsigned events) const {
        return stripe_ != nullptr ? lowlat_stripe_arm(stripe_, events)
                                  : lowlat_arm(channel_, events);
    }

private:
    lowlat_channel *channel_ = nullptr;
    lowlat_stripe *stripe_ = nullptr;
};

} // namespace lowlat::python
