// SPDX-License-Identifier: MIT
// The forms of a result.
#pragma once

#include "tools/bench/measure/result.hpp"

namespace lowlat::bench {

std::string to_text(const Result &result);
std::string to_json_text(const Result &result);
std::string to_csv(const Result &result);
// The tail of each contender's round trips.
std::string to_svg(const Result &result);

// One sentence, fit for a terminal: what was measured, between where, and whether emulated.
std::string headline(const Result &result);

// What tells this point from the others, such as "32 B, batch 4"; empty if it is the only one.
std::string point_label(const Result &result, const Point &point);

} // namespace lowlat::bench
