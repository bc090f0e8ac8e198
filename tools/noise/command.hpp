// SPDX-License-Identifier: MIT
// `lowlatctl noise`.
#pragma once

#include "tools/noise/noise.hpp"

namespace lowlat {

struct NoiseArguments {
    bool json = false;
    noise::Options options;
};

// Returns an exit status.
int run_noise(const NoiseArguments &arguments);

std::string noise_json(const noise::Report &report, const noise::Options &options);

} // namespace lowlat
