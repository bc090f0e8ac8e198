// SPDX-License-Identifier: MIT
// `lowlatctl tune`.
#pragma once

#include "tools/tune/plan.hpp"

namespace lowlat {

struct TuneArguments {
    bool json = false;
    tune::Request tuning;
    std::optional<std::string> from;
    bool persist = false;
};

// Each returns an exit status.
int tune_plan(const TuneArguments &arguments);
int tune_apply(const TuneArguments &arguments);
int tune_revert(const TuneArguments &arguments);

std::string plan_json(const tune::Plan &plan, const std::string &boot_parameters);

} // namespace lowlat
