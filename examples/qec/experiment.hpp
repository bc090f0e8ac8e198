// SPDX-License-Identifier: MIT
// The peer's view: noisy qubits, and a brute-force decoder. It shares only protocol.hpp with the
// real decoder, so that the two can check each other.
#pragma once

#include "protocol.hpp"

#include <random>
#include <vector>

namespace qec {

// A bit for each thing that can go wrong: in each round, the data qubits and then the readings.
using Faults = uint64_t;
inline constexpr uint32_t fault_places = rounds * (data_qubits + checks) - checks;

struct Outcome {
    uint32_t history = 0;
    uint32_t flips = 0; // of the data qubits, at the end
};

Faults draw_faults(std::mt19937_64 &generator, double probability);
Outcome simulate(Faults faults);

// Whether reading the logical qubit would give the wrong value, or a check would still fire.
bool is_logical_error(uint32_t flips);
bool flips_logical_value(uint32_t flips);

// Simulates every set of no faults, of one, of two and so on, until each history has been seen.
std::vector<uint16_t> decode_all_by_brute_force();

// Frame `round` of a shot, where `address` has the shot and the qubit.
uint64_t frame_of(uint64_t address, uint32_t round, uint32_t history);

} // namespace qec
