// SPDX-License-Identifier: MIT
// What the host can see of why an hsb channel gets no frames.
#pragma once

#include "daemon/paths.hpp"
#include "daemon/registry.hpp"

#include <chrono>

namespace lowlat {

// A sentence, if the peer is on the subnet of some other link of this host and not on the device's.
std::optional<std::string> describe_misplaced_peer(const Address &peer, const std::string &device,
                                                   const RdmaPort &port);

// Compares the packets that reach a device with the frames that reach its channels. A NIC counts
// no refusals for each queue pair, so it can tell only while every channel there is silent.
class Arrivals {
public:
    explicit Arrivals(Registry &registry) : registry_(registry) {}

    // Counts from now, since a channel on the device has changed.
    void restart(const std::string &device, const RdmaPort &port);
    // A sentence, if packets have come to its device and no channel took one.
    std::optional<std::string> describe_refusals(const Observed &channel, const RdmaPort &port);

private:
    struct Sample {
        std::chrono::steady_clock::time_point at;
        uint64_t roce_packets = 0;
        uint64_t link_packets = 0;
    };

    static Sample sample(const std::string &device, const RdmaPort &port);

    Registry &registry_;
    std::map<std::string, Sample> first_samples_;
};

} // namespace lowlat
