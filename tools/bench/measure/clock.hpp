// SPDX-License-Identifier: MIT
#pragma once

#include <cstdint>
#include <ctime>

namespace lowlat::bench {

inline constexpr uint64_t millisecond = 1'000'000;
inline constexpr uint64_t second = 1000 * millisecond;

// The clock of a message's arrival_ns.
inline uint64_t monotonic_ns() {
    timespec time{};
    clock_gettime(CLOCK_MONOTONIC, &time);
    return static_cast<uint64_t>(time.tv_sec) * second + static_cast<uint64_t>(time.tv_nsec);
}

struct ClockQuality {
    uint64_t resolution_ns = 0; // the smallest step seen, which clock_getres() does not tell
    uint64_t cost_ns = 0;       // of one read
};

ClockQuality examine_clock(uint64_t (*read)() = monotonic_ns);

} // namespace lowlat::bench
