// SPDX-License-Identifier: MIT
#include "daemon/board/reboot_watch.hpp"

#include <utility>

namespace lowlat::board {
namespace {

using namespace std::chrono_literals;

constexpr uint16_t longest_step_over_wrap = 256;
constexpr int64_t clock_slack = 8; // in seconds, for broadcasts that waited to be read
constexpr uint32_t steps_that_show_counting = 10;

// Two of the host's links on one switch hear each broadcast twice.
constexpr auto shortest_interval = 50ms;

int64_t whole_seconds(Clock::duration time) {
    return std::chrono::round<std::chrono::seconds>(time).count();
}

uint16_t step_between(uint16_t before, uint16_t after) {
    return static_cast<uint16_t>(after - before);
}

} // namespace

bool RebootWatch::shows_reboot(const Announcement &before, const Announcement &heard,
                               int64_t seconds) const {
    const uint16_t step = step_between(before.sequence, heard.sequence);
    if (heard.serial != before.serial || heard.version != before.version)
        return true;
    if (before.sequence == 0 && heard.sequence == 0)
        return heard.seconds < before.seconds &&
               step_between(before.seconds, heard.seconds) > seconds + clock_slack;
    // While it went unheard, it may have started again and passed the old count.
    if (counts_broadcasts_ && step + clock_slack < seconds)
        return true;
    if (heard.sequence >= before.sequence)
        return false;
    if (counts_broadcasts_)
        return step > seconds + clock_slack;
    return heard.sequence == 0 || step > longest_step_over_wrap;
}

void RebootWatch::learn_what_counts(uint16_t step, Clock::duration elapsed) {
    if (step == 1) {
        counts_broadcasts_ = counts_broadcasts_ || ++single_steps_ >= steps_that_show_counting;
    } else if (step == 0 ? elapsed >= shortest_interval
                         : step > whole_seconds(elapsed) + clock_slack) {
        counts_broadcasts_ = false;
        single_steps_ = 0;
    }
}

bool RebootWatch::hear(const Announcement &heard, Clock::time_point now) {
    const auto before = std::exchange(latest_, heard);
    const Clock::duration elapsed = now - std::exchange(heard_at_, now);
    if (!before)
        return false;
    if (shows_reboot(*before, heard, whole_seconds(elapsed))) {
        busy_at_ = now;
        return true;
    }

    const uint16_t step = step_between(before->sequence, heard.sequence);
    learn_what_counts(step, elapsed);
    if (busy_at_ && step != 0 && !counts_broadcasts_)
        busy_at_ = now;
    else if (busy_at_ && now - *busy_at_ >= quiet_time)
        busy_at_.reset();
    return false;
}

bool RebootWatch::is_settling(Clock::time_point now) const {
    return busy_at_ && now - heard_at_ < 2 * quiet_time;
}

} // namespace lowlat::board
