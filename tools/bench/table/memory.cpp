// SPDX-License-Identifier: MIT
// Prints two ratios, each the worst of many shapes. The first is of a channel's shared memory, less
// one page, to its slots and descriptors. The second is of what seven more workers add, less a page
// for each worker, to their descriptors and marks.
#include "user/channel.hpp"

#include <cstdio>

namespace {

double size_of(const lowlat_settings &settings) {
    return static_cast<double>(lowlat::user::plan_layout(settings).size);
}

double overhead_of(const lowlat_settings &settings) {
    const lowlat_layout layout = lowlat::user::plan_layout(settings);
    const lowlat_ring_pair &pair = layout.pair;
    const double all_slots = pair.slots + (settings.wire == LOWLAT_WIRE_LOOP ? 0 : pair.rx_slots);
    const double useful = all_slots * pair.slot_stride +
                          2.0 * pair.descriptors * static_cast<double>(layout.cell_size);
    return (size_of(settings) - getpagesize()) / useful;
}

double growth_with_workers(const lowlat_settings &one) {
    lowlat_settings eight = one;
    eight.workers = 8;
    const lowlat_layout layout = lowlat::user::plan_layout(one);
    const double rings =
        2.0 * layout.pair.descriptors * static_cast<double>(layout.cell_size + sizeof(uint32_t));
    return (size_of(eight) - size_of(one) - 8.0 * getpagesize()) / (7 * rings);
}

} // namespace

int main() try {
    double overhead = 0;
    double growth = 0;
    for (const uint32_t wire : {LOWLAT_WIRE_HSB, LOWLAT_WIRE_LOOP, LOWLAT_WIRE_RC}) {
        for (const uint32_t slots : {256U, 1000U, 1024U, 4096U}) {
            for (const uint32_t slot_size : {1U, 32U, 56U, 256U, 1000U, 4096U, 65536U}) {
                const lowlat_settings settings{wire, 0, slots, slot_size, 1, 0, 0, 0, {}};
                overhead = std::max(overhead, overhead_of(settings));
                if (wire == LOWLAT_WIRE_HSB)
                    growth = std::max(growth, growth_with_workers(settings));
            }
        }
    }
    std::printf("%.3f %.3f\n", overhead, growth);
    return 0;
} catch (const std::exception &) {
    return 2;
}
