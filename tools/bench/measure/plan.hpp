// SPDX-License-Identifier: MIT
// What to measure, and the values that follow from it.
#pragma once

#include "tools/bench/measure/clock.hpp"

#include <optional>
#include <string>
#include <vector>

namespace lowlat::bench {

enum class Measure { latency, rate, bandwidth };

std::string_view measure_name(Measure measure);

// The engine that has no poller.
inline constexpr std::string_view own_engine = "application";

// The engines' rival.
inline constexpr std::string_view plain = "plain";

// After an engine's name, as in "kernel-verbs": that engine with the direct path turned off.
inline constexpr std::string_view on_verbs = "-verbs";

// The wires on which a stream can take several NICs. Each has a lane: a channel at either end.
inline bool has_lanes(std::string_view wire) { return wire == "rc" || wire == "ud"; }

inline constexpr uint32_t smallest_message = 2;
inline constexpr uint32_t largest_message = 1U << 20U;
inline constexpr uint64_t most_messages = 100'000'000; // each round trip is kept, in 8 bytes

// An empty optional is chosen to suit the machine.
struct Plan {
    Measure measure = Measure::latency;
    // With `compare`, all that work are measured, against the last; otherwise the first that does.
    std::vector<std::string> engines;
    bool compare = false;
    std::vector<uint32_t> sizes;
    std::vector<uint32_t> batches = {16};
    std::vector<uint32_t> idle_channels = {0};
    uint32_t nics = 1; // it is measured over the first one, the first two, and so on
    std::optional<uint64_t> rounds, count, interval_ns, duration_ns, window, budget_ns;
    uint64_t timeout_ns = 2 * second;
};

// "8,56,2..4096": a range doubles from its start, and ends at its end. Nothing for bad text.
std::optional<std::vector<uint32_t>> parse_sweep(std::string_view text, uint32_t least,
                                                 uint32_t most);

// 1024, as an FPGA has, or fewer where they would pin too much.
uint32_t slots_for(uint32_t size);

// The FPGA's 10us, unless round trips are so slow that messages would only queue.
uint64_t interval_for(uint64_t round_trip_ns);

} // namespace lowlat::bench
