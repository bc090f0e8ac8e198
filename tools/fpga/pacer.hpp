// SPDX-License-Identifier: MIT
// When each message is due. lowlat-fpga and `lowlatctl bench` time a round trip from then, and not
// from the actual send: otherwise a stall would delay the messages that should have measured it.
#pragma once

#include <algorithm>
#include <cstdint>
#include <random>

namespace lowlat::fpga {

// All times are in nanoseconds.
class Pacer {
public:
    // With an interval of 0 there is no schedule: a message is due when it is sent.
    Pacer(uint64_t start, uint64_t interval) : due_at_(start), interval_(interval) {}

    // From now on, each gap is drawn evenly from a half to one and a half of the interval.
    void jitter_with(std::mt19937_64 &random) { random_ = &random; }

    [[nodiscard]] uint64_t due_at() const { return due_at_; }

    // Counts a message as sent, and returns when it was due. The schedule never slips: after a
    // stall, what fell due meanwhile goes at once.
    uint64_t send(uint64_t now) {
        const uint64_t was_due = interval_ == 0 ? now : due_at_;
        due_at_ = was_due + gap();
        return was_due;
    }

    // Forgets what is overdue, for a sender that times nothing and must not send a burst.
    void drop_backlog(uint64_t now) { due_at_ = std::max(due_at_, now); }

private:
    uint64_t gap() {
        if (random_ == nullptr)
            return interval_;
        return interval_ / 2 + std::uniform_int_distribution<uint64_t>(0, interval_)(*random_);
    }

    uint64_t due_at_;
    uint64_t interval_;
    std::mt19937_64 *random_ = nullptr;
};

} // namespace lowlat::fpga
