// SPDX-License-Identifier: MIT
// Sets of CPUs, as the kernel's lists ("0-3,8") and masks ("00000001,0000010f").
#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

namespace lowlat::sys {

using CpuSet = std::set<uint32_t>;

// The most that Linux can be built for.
inline constexpr uint32_t most_cpus = 8192;

// In the order written, each once.
std::optional<std::vector<uint32_t>> parse_cpu_order(std::string_view text);

// Bad text gives an empty set.
CpuSet parse_cpu_list(std::string_view text);
CpuSet parse_cpu_mask(std::string_view text);

std::string write_cpu_list(const CpuSet &cpus);
std::string write_cpu_mask(const CpuSet &cpus);

CpuSet without(CpuSet cpus, const CpuSet &others);
CpuSet shared(CpuSet cpus, const CpuSet &others);

// Thread 0 is the caller. Returns 0 or an errno value.
int set_affinity(uint32_t thread, const CpuSet &cpus);

} // namespace lowlat::sys
