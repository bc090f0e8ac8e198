// SPDX-License-Identifier: MIT
// Paces frames as a Sensor Bridge numbers them, and checks each reply against its frame.
#pragma once

#include "tools/fpga/link.hpp"

#include <atomic>

namespace lowlat::fpga {

struct Outcome {
    uint64_t sent = 0;
    uint64_t skipped = 0;
    uint64_t wrong = 0;    // replies with a wrong length or byte, or to no frame of this run
    uint64_t repeated = 0; // second replies to one frame
    uint64_t key = 0;      // a frame starts with its number, XORed with this
    uint64_t next_psn = 0;
    uint64_t next_page = 0;
    uint64_t late_ns = 0;                 // the longest that a frame left after it was due
    std::vector<uint64_t> round_trips_ns; // from when each answered frame was due, sorted
};

// The frame's number comes first, so this is the least that can be checked.
inline constexpr uint32_t smallest_frame = 8;

Outcome run(Link &link, const Target &target, const Plan &plan, const std::atomic<bool> &stop);

} // namespace lowlat::fpga
