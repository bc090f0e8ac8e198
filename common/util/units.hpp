// SPDX-License-Identifier: MIT
// Numbers, sizes and durations as people write them. A parser returns nothing for bad text.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace lowlat {

// Decimal, or hexadecimal after 0x.
std::optional<uint64_t> parse_number(std::string_view text);

// A number, then B, K, M or G, or their KiB forms. "KB" is refused, being ambiguous.
std::optional<uint64_t> parse_size(std::string_view text);

// A decimal such as 3.5, then ns, us, µs, ms or s. Only 0 needs no unit.
std::optional<uint64_t> parse_duration_ns(std::string_view text);

// Exact, so that parse_duration_ns() gives the same value back.
std::string write_duration(uint64_t ns);

// Rounded to three digits, for tables.
std::string show_duration(uint64_t ns);
std::string show_size(uint64_t bytes);

} // namespace lowlat
