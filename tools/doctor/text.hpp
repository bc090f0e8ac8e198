// SPDX-License-Identifier: MIT
// Small pieces of text that doctor's readers and checks share.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace lowlat::doctor {

constexpr size_t not_found = std::string_view::npos;

std::string lower_case(std::string_view text);
bool is_hostname_character(char c);

// The number that `text` starts with; 0 if there is none, or if it needs more than 32 bits.
uint32_t small_number(std::string_view text);

// As it is, if it is UTF-8 with no control characters. Otherwise as printable() gives it.
std::string printable_path(const std::string &path);

} // namespace lowlat::doctor
