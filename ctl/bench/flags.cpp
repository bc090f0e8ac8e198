// SPDX-License-Identifier: MIT
#include "ctl/bench/flags.hpp"

namespace lowlat {

void add_bench_commands(CLI::App & /*app*/, Chosen & /*chosen*/) {}

} // namespace lowlat
