// SPDX-License-Identifier: MIT
#include "tools/bench/measure/plan.hpp"

#include "common/util/units.hpp"

#include <algorithm>
#include <array>
#include <bit>

namespace lowlat::bench {

std::string_view measure_name(Measure measure) {
    constexpr std::array<std::string_view, 3> names = {"latency", "rate", "bandwidth"};
    return names.at(static_cast<size_t>(measure));
}

std::optional<std::vector<uint32_t>> parse_sweep(std::string_view text, uint32_t least,
                                                 uint32_t most) {
    const auto number = [](std::string_view word) {
        word.remove_prefix(std::min(word.find_first_not_of(' '), word.size()));
        return parse_size(word.substr(0, word.find_last_not_of(' ') + 1));
    };
    std::vector<uint32_t> values;
    const auto add = [&](uint64_t value) {
        if (std::ranges::find(values, value) == values.end())
            values.push_back(static_cast<uint32_t>(value));
    };

    for (size_t start = 0, end = 0; start <= text.size(); start = end + 1) {
        end = std::min(text.find(',', start), text.size());
        const auto item = text.substr(start, end - start);
        const size_t dots = item.find("..");
        const auto first = number(item.substr(0, dots));
        const auto last = dots == std::string_view::npos ? first : number(item.substr(dots + 2));
        if (!first || !last || *first < least || *first > *last || *last > most)
            return std::nullopt;
        for (uint64_t value = *first; value < *last; value = std::max<uint64_t>(2 * value, 1))
            add(value);
        add(*last);
    }
    return values;
}

uint32_t slots_for(uint32_t size) {
    constexpr uint32_t ring_bytes = 4U << 20U;
    return std::clamp(std::bit_floor(ring_bytes / size), 16U, 1024U);
}

uint64_t interval_for(uint64_t round_trip_ns) {
    constexpr uint64_t usual_ns = 10'000;
    if (round_trip_ns <= usual_ns)
        return usual_ns;
    for (uint64_t decade = usual_ns; decade < second; decade *= 10)
        for (const uint64_t step : {1U, 2U, 5U})
            if (step * decade >= 3 * round_trip_ns)
                return step * decade;
    return second;
}

} // namespace lowlat::bench
