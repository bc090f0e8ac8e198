// SPDX-License-Identifier: MIT
#include "ctl/host/flags.hpp"

namespace lowlat {

void add_host_commands(CLI::App & /*app*/, Chosen & /*chosen*/) {}

} // namespace lowlat
