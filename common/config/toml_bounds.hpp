// SPDX-License-Identifier: MIT
// toml++ searches a list of tables for each part of a dotted key, so its time is the product of the
// two counts. This finds a file that has too many of either before toml++ sees it.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace lowlat {

// Both are twice what the most channels, with every setting, can need.
inline constexpr size_t most_toml_tables = 4100;
inline constexpr size_t most_toml_dots = 262'144;

// The line at which the text passes one of those limits.
std::optional<uint32_t> line_with_too_many_keys(std::string_view text);

} // namespace lowlat
