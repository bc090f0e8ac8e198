// SPDX-License-Identifier: MIT
// Tables and histograms for a terminal.
#pragma once

#include "common/report/report.hpp"

#include <span>

namespace lowlat {

using Row = std::vector<std::string>;

std::string format_table(const std::vector<Row> &rows);

// For the column ATTACHED: the one holder or, with several workers, how many have one.
std::string attached_text(const std::optional<Holder> &first, size_t attached, size_t workers);

// A line for below a table of channels.
std::string note_on_reprogramming(const std::string &channel);

// One bar for each doubling of the time. No bucket may straddle a power of two.
std::string format_histogram(std::span<const Bucket> buckets);

} // namespace lowlat
