// SPDX-License-Identifier: MIT
// `lowlatctl doctor`.
#pragma once

#include "tools/doctor/diagnosis.hpp"

namespace lowlat {

struct DoctorArguments {
    bool json = false;
    std::vector<std::string> files;
    std::optional<std::string> save;
};

// Returns an exit status.
int run_doctor(const DoctorArguments &arguments);

std::string doctor_json(const std::vector<doctor::Case> &cases,
                        const std::vector<doctor::Finding> &differences);

} // namespace lowlat
