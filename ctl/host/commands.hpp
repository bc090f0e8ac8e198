// SPDX-License-Identifier: MIT
// doctor, noise and tune. Each returns an exit status.
#pragma once

#include "host/doctor/diagnosis.hpp"
#include "host/noise/noise.hpp"
#include "host/tune/plan.hpp"

namespace lowlat {

struct HostArguments {
    bool json = false;

    std::vector<std::string> files;
    std::optional<std::string> save;

    noise::Options noise;

    tune::Request tuning;
    std::optional<std::string> from;
    bool persist = false;
};

int run_doctor(const HostArguments &arguments);
int run_noise(const HostArguments &arguments);
int tune_plan(const HostArguments &arguments);
int tune_apply(const HostArguments &arguments);
int tune_revert(const HostArguments &arguments);

// What --json prints.
std::string doctor_json(const std::vector<doctor::Case> &cases,
                        const std::vector<doctor::Finding> &differences);
std::string noise_json(const noise::Report &report, const noise::Options &options);
std::string plan_json(const tune::Plan &plan, const std::string &boot_parameters);

} // namespace lowlat
