// SPDX-License-Identifier: MIT
#include "tools/bench/measure/clock.hpp"

#include <algorithm>

namespace lowlat::bench {

// The quickest of several runs, since an interrupt only ever adds.
ClockQuality examine_clock(uint64_t (*read)()) {
    constexpr int runs = 16;
    constexpr uint64_t least_reads = 1000;
    ClockQuality quality{UINT64_MAX, UINT64_MAX};
    for (int run = 0; run < runs; run++) {
        const uint64_t start = read();
        uint64_t last = start;
        uint64_t reads = 0;
        for (; reads < least_reads || last == start; reads++) {
            const uint64_t now = read();
            if (now != last)
                quality.resolution_ns = std::min(quality.resolution_ns, now - last);
            last = now;
        }
        quality.cost_ns = std::min(quality.cost_ns, (last - start + reads / 2) / reads);
    }
    return quality;
}

} // namespace lowlat::bench
