// SPDX-License-Identifier: MIT
// Which CPU each thread gets, and which must sleep because it has none to itself.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace lowlat::bench {

// Those that this process may use, best first for a poller on `device`, and the `busy` ones last.
std::vector<uint32_t> usable_cpus(const std::string &device, const std::vector<uint32_t> &busy);

// A thread that is wanted has a value; any_cpu leaves the choice to place().
struct Placement {
    static constexpr uint32_t any_cpu = UINT32_MAX;

    std::optional<uint32_t> poller, application, peer;

    [[nodiscard]] bool shares_cpu(const std::optional<uint32_t> &thread) const;
    [[nodiscard]] size_t threads() const;
};

// With too few CPUs, the poller keeps one to itself for as long as it can.
Placement place(Placement wanted, const std::vector<uint32_t> &ranked);

// For one more poller: the best CPU of those with the fewest `pollers`, and the sender's last.
uint32_t place_poller(const std::vector<uint32_t> &ranked, const std::vector<uint32_t> &pollers,
                      const std::optional<uint32_t> &sender);

void pin_this_thread(uint32_t cpu);

} // namespace lowlat::bench
