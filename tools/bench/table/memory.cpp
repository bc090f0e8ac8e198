// SPDX-License-Identifier: MIT
// Prints the worst ratio of a channel's shared memory, less one page, to its slots and descriptors.
#include "user/channel.hpp"

#include <cstdio>

int main() try {
    double worst = 0;
    for (const uint32_t wire : {LOWLAT_WIRE_HSB, LOWLAT_WIRE_LOOP, LOWLAT_WIRE_RC}) {
        for (const uint32_t slots : {256U, 1000U, 1024U, 4096U}) {
            for (const uint32_t slot_size : {1U, 32U, 56U, 256U, 1000U, 4096U, 65536U}) {
                const lowlat_layout layout =
                    lowlat::user::plan_layout({wire, 0, slots, slot_size, 1, 0, 0, 0, {}});
                const lowlat_ring_pair &pair = layout.pair;
                const double all_slots =
                    pair.slots + (wire == LOWLAT_WIRE_LOOP ? 0 : pair.rx_slots);
                const double useful =
                    all_slots * pair.slot_stride +
                    2.0 * pair.descriptors * static_cast<double>(layout.cell_size);
                worst =
                    std::max(worst, (static_cast<double>(layout.size) - getpagesize()) / useful);
            }
        }
    }
    std::printf("%.3f\n", worst);
    return 0;
} catch (const std::exception &) {
    return 2;
}
