// SPDX-License-Identifier: MIT
#pragma once

#include "common/config/settings.hpp"

namespace lowlat {

// Throws SettingFailure for a CPU, user or group that this host lacks. A device may come later.
void check_against_host(const Settings &settings);

} // namespace lowlat
