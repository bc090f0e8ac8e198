// SPDX-License-Identifier: MIT
#include "common/util/units.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <span>

namespace lowlat {
namespace {

struct Unit {
    std::string_view name;
    uint64_t scale;
};

// Largest first; of those with one scale, the first is the one written.
constexpr std::array time_units = {
    Unit{"s", 1'000'000'000}, Unit{"ms", 1'000'000}, Unit{"us", 1000},
    Unit{"\u00b5s", 1000},    Unit{"\u03bcs", 1000}, Unit{"ns", 1},
};
constexpr std::array size_units = {
    Unit{"GiB", 1U << 30U}, Unit{"G", 1U << 30U}, Unit{"MiB", 1U << 20U}, Unit{"M", 1U << 20U},
    Unit{"KiB", 1U << 10U}, Unit{"K", 1U << 10U}, Unit{"k", 1U << 10U},   Unit{"B", 1},
};

std::optional<uint64_t> parse_digits(std::string_view text, int base = 10) {
    uint64_t value = 0;
    const auto [end, error] = std::from_chars(text.begin(), text.end(), value, base);
    if (error != std::errc() || end != text.end())
        return std::nullopt;
    return value;
}

// The result must be whole: 1.5us is, and 1.5ns is not.
std::optional<uint64_t> parse_quantity(std::string_view text, std::span<const Unit> units) {
    const auto number = text.substr(0, text.find_first_not_of("0123456789."));
    auto name = text.substr(number.size());
    if (name.starts_with(' '))
        name.remove_prefix(1);
    const auto unit = std::ranges::find(units, name, &Unit::name);

    const size_t point = std::min(number.find('.'), number.size());
    const auto fraction = number.substr(std::min(point + 1, number.size()));
    const auto digits = parse_digits(std::string(number.substr(0, point)).append(fraction));
    if (unit == units.end() || !digits)
        return std::nullopt;

    __extension__ auto value = static_cast<unsigned __int128>(*digits) * unit->scale;
    for (size_t place = 0; place < fraction.size(); place++) {
        if (value % 10 != 0)
            return std::nullopt;
        value /= 10;
    }
    if (value > UINT64_MAX)
        return std::nullopt;
    return static_cast<uint64_t>(value);
}

std::string show_quantity(uint64_t value, std::span<const Unit> units) {
    const auto unit = std::ranges::find_if(
        units, [&](const Unit &each) { return value >= each.scale || each.scale == 1; });
    const double scaled = static_cast<double>(value) / static_cast<double>(unit->scale);
    if (scaled >= 100)
        return fmt::format("{:.0f}{}", scaled, unit->name);
    return fmt::format("{:.3g}{}", scaled, unit->name);
}

} // namespace

std::optional<uint64_t> parse_number(std::string_view text) {
    if (text.starts_with("0x") || text.starts_with("0X"))
        return parse_digits(text.substr(2), 16);
    return parse_digits(text);
}

std::optional<uint64_t> parse_size(std::string_view text) {
    const auto plain = parse_number(text);
    return plain ? plain : parse_quantity(text, size_units);
}

std::optional<uint64_t> parse_duration_ns(std::string_view text) {
    return text == "0" ? 0 : parse_quantity(text, time_units);
}

std::string write_duration(uint64_t ns) {
    const auto *unit =
        std::ranges::find_if(time_units, [&](const Unit &each) { return ns % each.scale == 0; });
    return fmt::format("{}{}", ns / unit->scale, unit->name);
}

std::string show_duration(uint64_t ns) { return show_quantity(ns, time_units); }

std::string show_size(uint64_t bytes) { return show_quantity(bytes, size_units); }

} // namespace lowlat
