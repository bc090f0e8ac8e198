// SPDX-License-Identifier: MIT
// What the command line of lowlatctl bench gave. Empty text and empty optionals were not given.
#pragma once

#include "tools/bench/measure/plan.hpp"

namespace lowlat::bench {

struct Options {
    Plan plan;
    std::string wire, engine, wait;
    std::string device, peer_device; // each may be a list
    std::string via;
    std::optional<uint64_t> cpu, application_cpu, peer_cpu;
    bool reflect = false;
    bool json = false;
    bool csv = false;
    std::string svg;
};

// Each returns its exit status, or throws.
int measure(Options options);
int answer();

} // namespace lowlat::bench
