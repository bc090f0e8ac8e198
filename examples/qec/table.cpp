// SPDX-License-Identifier: MIT
// Builds the look-up table from the code's checks, by a breadth-first search over faults.
#include "decoder.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <set>

namespace qec {
namespace {

// The data qubits of each Z check, on the grid   0 1 2
//                                                3 4 5
//                                                6 7 8
constexpr std::array<uint32_t, checks> supports = {0b000'000'110, 0b000'011'011, 0b110'110'000,
                                                   0b011'000'000};

// What some faults do. The effects of two sets of faults add, bit by bit.
struct Effect {
    uint32_t history = 0;
    uint16_t flips = 0;

    friend bool operator<(const Effect &a, const Effect &b) {
        return std::pair(a.history, a.flips) < std::pair(b.history, b.flips);
    }
};

uint32_t syndrome_of(uint32_t flips) {
    uint32_t syndrome = 0;
    for (uint32_t check = 0; check < checks; check++)
        syndrome |= static_cast<uint32_t>(std::popcount(flips & supports.at(check)) % 2) << check;
    return syndrome;
}

std::vector<Effect> single_faults() {
    std::vector<Effect> faults;
    for (uint32_t round = 0; round < rounds; round++) {
        // A flip shows in every round from its own on, and a misreading in one.
        for (uint32_t qubit = 0; qubit < data_qubits; qubit++) {
            Effect &flip = faults.emplace_back(Effect{0, static_cast<uint16_t>(1U << qubit)});
            for (uint32_t later = round; later < rounds; later++)
                flip.history |= syndrome_of(flip.flips) << (later * checks);
        }
        for (uint32_t check = 0; check < checks && round + 1 < rounds; check++)
            faults.push_back({1U << (round * checks + check), 0});
    }
    return faults;
}

} // namespace

std::vector<uint16_t> build_table() {
    constexpr uint16_t unexplained = UINT16_MAX;
    const std::vector<Effect> faults = single_faults();
    std::vector<uint16_t> table(histories, unexplained);

    // Each step adds one fault to every shortest explanation of the step before.
    for (std::set<Effect> shortest{Effect()}; !shortest.empty();) {
        for (const Effect &effect : shortest)
            table[effect.history] = std::min(table[effect.history], effect.flips);
        std::set<Effect> longer;
        for (const Effect &effect : shortest)
            for (const Effect &fault : faults)
                if (const uint32_t history = effect.history ^ fault.history;
                    table[history] == unexplained)
                    longer.insert({history, static_cast<uint16_t>(effect.flips ^ fault.flips)});
        shortest = std::move(longer);
    }
    return table;
}

} // namespace qec
