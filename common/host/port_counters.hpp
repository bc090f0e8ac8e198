// SPDX-License-Identifier: MIT
#pragma once

#include <cstdint>
#include <map>
#include <string>

namespace lowlat {

// Those of an RDMA device's port that can be read; none if it has gone.
std::map<std::string, uint64_t> read_port_counters(const std::string &device);

} // namespace lowlat
