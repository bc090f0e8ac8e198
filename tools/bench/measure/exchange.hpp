// SPDX-License-Identifier: MIT
// Sends numbered messages along a path, and matches the replies, which come in order or never.
#pragma once

#include "tools/bench/measure/clock.hpp"
#include "tools/bench/measure/tally.hpp"

#include <atomic>
#include <random>
#include <span>

namespace lowlat::bench {

// A message starts with the low bits of its number, and so does its reply.
using Tag = uint16_t;

class Path {
public:
    Path() = default;
    Path(const Path &) = delete;
    Path &operator=(const Path &) = delete;
    Path(Path &&) = delete;
    Path &operator=(Path &&) = delete;
    virtual ~Path() = default;

    virtual uint64_t now() { return monotonic_ns(); }
    // Sends messages `first` and up, as many of `most` as there is room for. Returns how many.
    virtual size_t send(uint64_t first, size_t most, uint64_t now) = 0;
    // Never waits. The tags are valid until the next call.
    virtual std::span<const Tag> receive() = 0;
    // There is nothing to do for this long, unless a reply comes. A path that spins returns.
    virtual void rest(uint64_t ns) = 0;
    // The oldest message that is out now counts as lost.
    virtual void give_up_oldest() {}
};

struct Pace {
    uint64_t count = 0;
    uint64_t interval_ns = 0; // each gap is drawn evenly from a half to one and a half of it
    uint64_t lead_in = 0;     // messages that go first, and are not timed
};

class Exchange {
public:
    struct Limits {
        uint32_t window = 1; // most messages unanswered
        uint64_t timeout_ns = second;
    };

    Exchange(Path &path, Limits limits, uint64_t seed, const std::atomic<bool> &stop);

    // Each adds to `tally`, and throws if replies cease. After `stop`, it abandons what is out.
    void pace(const Pace &pace, Tally &tally);
    void flood(uint64_t duration_ns, Tally &tally);
    // One message at a time, each as soon as the last is back.
    void ping(uint64_t count, Tally &tally);

private:
    struct Flight {
        uint64_t due_at = 0;
        uint64_t sent_at = 0;
    };

    Flight &flight(uint64_t number) { return flights_[number & (flights_.size() - 1)]; }
    [[nodiscard]] uint64_t room() const { return limits_.window - (next_ - oldest_); }
    bool collect(Tally &tally, uint64_t first_timed);
    void expire(Tally &tally, uint64_t looked_at);
    void rest_until(uint64_t due_at);

    Path &path_;
    Limits limits_;
    const std::atomic<bool> &stop_;
    std::mt19937_64 random_;
    std::vector<Flight> flights_;
    uint64_t next_ = 0;
    uint64_t oldest_ = 0;
    uint64_t now_;
    uint64_t heard_at_;
    uint64_t expired_unheard_ = 0;
};

} // namespace lowlat::bench
