// SPDX-License-Identifier: MIT
// Statistics in Prometheus's text format. What is unknown has no sample.
#pragma once

#include "common/report/report.hpp"

#include <map>

namespace lowlat {

// By device, then by the driver's name for the counter.
using PortCounters = std::map<std::string, std::map<std::string, uint64_t>>;

std::string format_prometheus(const std::vector<ChannelStats> &channels, const PortCounters &ports);

} // namespace lowlat
