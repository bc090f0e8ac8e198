// SPDX-License-Identifier: MIT
// Cutting text up, as the kernel and lspci write it.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace lowlat::sys {

std::string_view trim(std::string_view text);
bool contains(std::string_view text, std::string_view part);
size_t count_any(std::string_view text, std::string_view characters);

// Removes and returns what comes before the next `separator`, or all that is left.
std::string_view take(std::string_view &text, char separator);

// The pieces between any of `separators`, without the empty ones.
std::vector<std::string_view> split(std::string_view text, std::string_view separators = " \t\n");

// The items of a list such as "a,b", with the empty ones. Empty text is one empty item.
std::vector<std::string> list_items(std::string_view list);

// What follows the first `marker`, trimmed; empty if there is none.
std::string_view after(std::string_view text, std::string_view marker);

// The number that `text` starts with.
std::optional<uint64_t> leading_number(std::string_view text, int base = 10);

// All of `text`, with or without 0x.
std::optional<uint32_t> parse_hex(std::string_view text);

} // namespace lowlat::sys
