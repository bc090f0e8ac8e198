// SPDX-License-Identifier: MIT
// Tables and histograms for a terminal.
#pragma once

#include "common/report/report.hpp"

#include <span>

namespace lowlat {

using Row = std::vector<std::string>;

std::string format_table(const std::vector<Row> &rows);

// A line for below a table of channels.
std::string note_on_reprogramming(const std::string &channel);

// One bar for each doubling of the time. No bucket may straddle a power of two.
std::string format_histogram(std::span<const Bucket> buckets);

} // namespace lowlat
