// SPDX-License-Identifier: MIT
// What a benchmark needs to know of the machine that it runs on.
#pragma once

#include "common/config/address.hpp"
#include "tools/bench/measure/protocol.hpp"

#include <atomic>

namespace lowlat::bench {

// Set by SIGINT, SIGTERM and SIGHUP from the first call on. A second SIGINT ends the process.
const std::atomic<bool> &stop_on_signals();

// Those with an active port and an address: real NICs first, then the nearest to `peer`.
std::vector<std::string> working_devices(const std::optional<Address> &peer);

// `wanted`, which may name a port too, or if that is empty the best that works. Otherwise it
// throws.
std::string choose_working_device(const std::string &wanted, const std::optional<Address> &peer);

// The last of `devices`, as a lane's end with the others before it.
LaneEnd describe_lane_end(std::vector<std::string> devices, const std::optional<Address> &peer);

bool is_soft_roce(const std::string &device);
bool cpus_are_emulated();

// The same for every process under one kernel.
std::string boot_id();

struct Seating {
    Placement cpus;
    size_t usable = 0;
    bool beside_a_channel = false; // one of ours has the CPU of another channel's poller
};

// It throws if a CPU that was asked for cannot be used.
Seating seat_threads(const Placement &wanted, const std::string &device);

} // namespace lowlat::bench
