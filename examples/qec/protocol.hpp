// SPDX-License-Identifier: MIT
// What the peer and the decoder say to each other. Each message is one little-endian word.
//
//   bits    frame      reply
//   0-31    shot       shot
//   32-39   qubit      qubit
//   40-47   round      1 if a round was missing, and there is no correction
//   48-63   syndrome   correction: a bit for each data qubit to flip
#pragma once

#include <cstdint>

namespace qec {

// Bit flips in a distance-3 rotated surface code. The last round is measured without error.
inline constexpr uint32_t most_logical_qubits = 8;
inline constexpr uint32_t data_qubits = 9;
inline constexpr uint32_t checks = 4;
inline constexpr uint32_t rounds = 3;

// A history is a shot's syndromes, with the first round in the lowest bits.
inline constexpr uint32_t histories = 1U << (checks * rounds);

inline constexpr uint32_t message_size = sizeof(uint64_t);
inline constexpr uint32_t qubit_shift = 32;
inline constexpr uint32_t round_shift = 40;
inline constexpr uint32_t value_shift = 48;
inline constexpr uint64_t address_mask = (uint64_t{1} << round_shift) - 1; // shot and qubit
inline constexpr uint64_t incomplete = uint64_t{1} << round_shift;

} // namespace qec
