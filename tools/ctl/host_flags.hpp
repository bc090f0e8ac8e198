// SPDX-License-Identifier: MIT
#pragma once

#include "tools/ctl/chosen.hpp"

namespace lowlat {

void add_host_commands(CLI::App &app, Chosen &chosen);

} // namespace lowlat
