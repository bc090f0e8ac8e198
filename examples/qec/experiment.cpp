// SPDX-License-Identifier: MIT
#include "experiment.hpp"

#include <array>
#include <bit>

namespace qec {
namespace {

constexpr int distance = 3;

// The checks lie on the dark squares of a chessboard whose corners are the data qubits. Half
// squares stick out above and below.
constexpr uint32_t measure(uint32_t flips) {
    const auto at = [&](int row, int column) {
        return row >= 0 && row < distance ? flips >> (row * distance + column) & 1U : 0U;
    };
    uint32_t syndrome = 0;
    uint32_t check = 0;
    for (int row = -1; row < distance; row++)
        for (int column = 0; column + 1 < distance; column++)
            if ((row + column) % 2 == 0)
                syndrome |= (at(row, column) ^ at(row, column + 1) ^ at(row + 1, column) ^
                             at(row + 1, column + 1))
                            << check++;
    return syndrome;
}

constexpr auto readings = [] {
    std::array<uint32_t, 1U << data_qubits> all{};
    for (uint32_t flips = 0; flips < all.size(); flips++)
        all[flips] = measure(flips);
    return all;
}();

constexpr uint32_t low_bits(uint64_t value, uint32_t count) {
    return static_cast<uint32_t>(value) & ((1U << count) - 1);
}

// The next greater number with as many bits set.
Faults next_of_same_size(Faults faults) {
    const Faults carried = faults + (faults & -faults);
    return carried | (faults ^ carried) >> (std::countr_zero(faults) + 2);
}

} // namespace

Faults draw_faults(std::mt19937_64 &generator, double probability) {
    Faults faults = 0;
    for (uint32_t place = 0; place < fault_places; place++)
        if (static_cast<double>(generator() >> 11U) * 0x1p-53 < probability)
            faults |= Faults{1} << place;
    return faults;
}

Outcome simulate(Faults faults) {
    Outcome outcome;
    for (uint32_t round = 0; round < rounds; round++, faults >>= data_qubits + checks) {
        outcome.flips ^= low_bits(faults, data_qubits);
        const uint32_t misread = low_bits(faults >> data_qubits, checks);
        outcome.history |= (readings[outcome.flips] ^ misread) << (round * checks);
    }
    return outcome;
}

// The logical Z is the left column.
bool flips_logical_value(uint32_t flips) { return std::popcount(flips & 0b001'001'001U) % 2 != 0; }

bool is_logical_error(uint32_t flips) {
    return flips >= readings.size() || readings[flips] != 0 || flips_logical_value(flips);
}

std::vector<uint16_t> decode_all_by_brute_force() {
    constexpr uint32_t unseen = UINT32_MAX;
    std::vector<uint16_t> corrections(histories, 0);
    std::vector<uint32_t> fewest(histories, unseen);
    fewest[0] = 0;

    for (uint32_t count = 1, seen = 1; seen < histories; count++) {
        for (Faults faults = (Faults{1} << count) - 1; faults >> fault_places == 0;
             faults = next_of_same_size(faults)) {
            const auto [history, flips] = simulate(faults);
            seen += fewest[history] == unseen ? 1U : 0U;
            if (count < fewest[history] ||
                (count == fewest[history] && flips < corrections[history])) {
                fewest[history] = count;
                corrections[history] = static_cast<uint16_t>(flips);
            }
        }
    }
    return corrections;
}

uint64_t frame_of(uint64_t address, uint32_t round, uint32_t history) {
    return address | uint64_t{round} << round_shift |
           uint64_t{low_bits(history >> (round * checks), checks)} << value_shift;
}

} // namespace qec
