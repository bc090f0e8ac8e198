// SPDX-License-Identifier: MIT
// Tells from a board's broadcasts that it has rebooted, and when it is quiet again.
//
// A broadcast has a sequence number, which a reboot sets to zero. It is one of three things:
// the number of the latest control request; a count of the broadcasts, as in the 2.7.0 RTL; or
// always zero, as in NVIDIA's emulator, which counts its seconds instead.
#pragma once

#include "common/board/announcement.hpp"

#include <chrono>

namespace lowlat::board {

using Clock = std::chrono::steady_clock;

class RebootWatch {
public:
    // hololink reboots a board itself, and any request of ours would fail its next one.
    static constexpr std::chrono::seconds quiet_time{3};

    // Returns whether the board has rebooted since the broadcast before.
    bool hear(const Announcement &heard, Clock::time_point now);
    // For a board that was silent and has now been heard, and so may just have been switched on.
    void assume_reboot(Clock::time_point now) { busy_at_ = now; }

    [[nodiscard]] const std::optional<Announcement> &latest() const { return latest_; }

    // After a reboot, until no request has shown for quiet_time or the broadcasts have stopped.
    [[nodiscard]] bool is_settling(Clock::time_point now) const;

private:
    [[nodiscard]] bool shows_reboot(const Announcement &before, const Announcement &heard,
                                    int64_t seconds) const;
    void learn_what_counts(uint16_t step, Clock::duration elapsed);

    std::optional<Announcement> latest_;
    Clock::time_point heard_at_;
    std::optional<Clock::time_point> busy_at_; // the reboot, or the latest request since
    bool counts_broadcasts_ = true;
    uint32_t single_steps_ = 0; // in a row
};

} // namespace lowlat::board
