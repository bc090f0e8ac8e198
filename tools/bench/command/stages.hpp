// SPDX-License-Identifier: MIT
// The stage for each wire. Making one pins the calling thread, which must then do the measuring.
#pragma once

#include "tools/bench/command/machine.hpp"
#include "tools/bench/command/options.hpp"
#include "tools/bench/measure/rounds.hpp"

#include <memory>

namespace lowlat::bench {

std::unique_ptr<Stage> make_hsb_stage(const Options &options, const std::atomic<bool> &stop);
std::unique_ptr<Stage> make_lanes_stage(const Options &options, const std::atomic<bool> &stop);
std::unique_ptr<Stage> make_loop_stage(const Options &options);

inline uint32_t cpu_or_any(const std::optional<uint64_t> &cpu) {
    return static_cast<uint32_t>(cpu.value_or(Placement::any_cpu));
}

inline constexpr const char *beside_a_channel_note =
    "Another channel's poller has one of these CPUs: each will disturb the other.";
inline constexpr const char *emulated_cpus_note =
    "The CPUs are emulated: these figures say nothing about hardware.";

} // namespace lowlat::bench
