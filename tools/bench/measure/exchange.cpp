// SPDX-License-Identifier: MIT
#include "tools/bench/measure/exchange.hpp"

#include "common/util/failure.hpp"
#include "common/util/units.hpp"
#include "tools/fpga/pacer.hpp"

#include <bit>
#include <utility>

namespace lowlat::bench {
namespace {

constexpr uint64_t never = UINT64_MAX;
constexpr uint64_t longest_rest_ns = 10 * millisecond;
constexpr uint64_t wake_early_ns = 300'000; // a sleeper is late, so it spins for the last part
constexpr uint64_t timeouts_to_give_up = 3;

} // namespace

Exchange::Exchange(Path &path, Limits limits, uint64_t seed, const std::atomic<bool> &stop)
    : path_(path), limits_(limits), stop_(stop), random_(seed),
      flights_(std::bit_ceil(limits.window)), now_(path.now()), heard_at_(now_) {}

// Judged by the time before the look, so that a stall of this thread loses nothing.
void Exchange::expire(Tally &tally, uint64_t looked_at) {
    while (oldest_ != next_ && looked_at - flight(oldest_).sent_at > limits_.timeout_ns) {
        path_.give_up_oldest();
        oldest_++;
        tally.lost++;
        expired_unheard_++;
    }
    if (expired_unheard_ >= timeouts_to_give_up &&
        looked_at - heard_at_ > timeouts_to_give_up * limits_.timeout_ns)
        throw Failure(Cause::failed, "no reply has come for {}",
                      show_duration(looked_at - heard_at_));
}

// Reads the clock, once. Returns whether anything came.
bool Exchange::collect(Tally &tally, uint64_t first_timed) {
    const auto tags = path_.receive();
    const uint64_t looked_at = std::exchange(now_, path_.now());
    if (tags.empty()) {
        expire(tally, looked_at);
        return false;
    }

    heard_at_ = now_;
    expired_unheard_ = 0;
    for (const Tag tag : tags) {
        const uint64_t skipped = static_cast<Tag>(tag - oldest_);
        if (skipped >= next_ - oldest_)
            continue; // given up, or a second reply
        tally.lost += skipped;
        oldest_ += skipped;
        if (oldest_ >= first_timed) {
            const Flight &answered = flight(oldest_);
            tally.round_trips_ns.push_back(now_ - answered.due_at);
            tally.lateness.add(answered.sent_at - answered.due_at);
        }
        tally.answered++;
        oldest_++;
    }
    return true;
}

void Exchange::rest_until(uint64_t due_at) {
    const uint64_t early = oldest_ == next_ ? wake_early_ns : 0;
    if (due_at > now_ + early)
        path_.rest(std::min(due_at - now_ - early, longest_rest_ns));
}

void Exchange::pace(const Pace &pace, Tally &tally) {
    // Touched now, so that no round trip pays for a page fault.
    auto &times = tally.round_trips_ns;
    const size_t kept = times.size();
    times.resize(kept + pace.count);
    times.resize(kept);

    const uint64_t first_timed = next_ + pace.lead_in;
    const uint64_t end = first_timed + pace.count;
    now_ = path_.now();
    fpga::Pacer pacer(now_, pace.interval_ns);
    pacer.jitter_with(random_);
    while (oldest_ != end && !stop_.load(std::memory_order_relaxed)) {
        const bool heard = collect(tally, first_timed);
        const bool open = next_ != end && room() != 0;
        if (open && now_ >= pacer.due_at() && path_.send(next_, 1, now_) == 1)
            flight(next_++) = {pacer.send(now_), now_};
        else if (!heard)
            rest_until(open ? pacer.due_at() : never);
    }
}

void Exchange::flood(uint64_t duration_ns, Tally &tally) {
    const uint64_t start = now_ = path_.now();
    for (bool more = true; (more || oldest_ != next_) && !stop_.load(std::memory_order_relaxed);) {
        const uint64_t counted_to = std::max(heard_at_, start);
        const bool heard = collect(tally, never);
        if (heard)
            tally.elapsed_ns += now_ - counted_to;
        const size_t sent = more && room() != 0 ? path_.send(next_, room(), now_) : 0;
        for (size_t count = 0; count < sent; count++)
            flight(next_++).sent_at = now_;
        more = now_ - start < duration_ns;
        if (!heard && sent == 0)
            path_.rest(millisecond);
    }
}

void Exchange::ping(uint64_t count, Tally &tally) {
    for (; count != 0; count--)
        pace({.count = 1}, tally);
}

} // namespace lowlat::bench
