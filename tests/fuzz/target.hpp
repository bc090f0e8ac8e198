// SPDX-License-Identifier: MIT
// What each fuzz target defines, and what they share.
#pragma once

#include "common/util/failure.hpp"

#include <algorithm>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

namespace lowlat::fuzz {

// Throws if a property does not hold for the input.
void check(std::string_view input);

std::vector<std::string> seeds();

inline void require(bool holds, const char *property) {
    if (!holds)
        throw std::logic_error(std::string("it is not true that ") + property);
}

inline bool is_printable(std::string_view line) {
    return std::ranges::all_of(line, [](char c) { return c >= ' ' && c <= '~'; });
}

// What `parse` gives, or nothing after a clean refusal.
template <typename Parse>
auto unless_refused(Parse parse, Cause cause = Cause::invalid) -> std::optional<decltype(parse())> {
    try {
        return parse();
    } catch (const Failure &refusal) {
        require(refusal.cause() == cause, "a refusal has the right cause");
        require(is_printable(refusal.what()), "a refusal is one line that is safe to print");
        return std::nullopt;
    }
}

} // namespace lowlat::fuzz
