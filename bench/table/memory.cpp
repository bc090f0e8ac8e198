// SPDX-License-Identifier: MIT
// Prints the worst ratio of a channel's memory, less one page, to its slots and descriptors.
#include "user/channel.hpp"

#include <cstdio>

int main() try {
    double worst = 0;
    for (const uint32_t wire : {LOWLAT_WIRE_HSB, LOWLAT_WIRE_LOOP}) {
        for (const uint32_t slots : {1U, 16U, 100U, 1024U, 4096U}) {
            for (const uint32_t slot_size : {1U, 32U, 56U, 256U, 1000U, 4096U, 65536U}) {
                const auto [pair, size, cell_size] =
                    lowlat::user::plan_layout({wire, 0, slots, slot_size, 1, 0, 0, 0, {}});
                const double directions = pair.rx_slots_offset == pair.tx_slots_offset ? 1 : 2;
                const double useful = directions * pair.slots * pair.slot_stride +
                                      2.0 * pair.descriptors * static_cast<double>(cell_size);
                worst = std::max(worst, (static_cast<double>(size) - getpagesize()) / useful);
            }
        }
    }
    std::printf("%.3f\n", worst);
    return 0;
} catch (const std::exception &) {
    return 2;
}
