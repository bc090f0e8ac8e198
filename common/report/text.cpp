// SPDX-License-Identifier: MIT
#include "common/report/text.hpp"

#include "common/util/units.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <map>

namespace lowlat {

std::string format_table(const std::vector<Row> &rows) {
    std::vector<size_t> widths;
    for (const Row &row : rows) {
        widths.resize(std::max(widths.size(), row.size()));
        for (size_t column = 0; column < row.size(); column++)
            widths[column] = std::max(widths[column], row[column].size());
    }

    std::string text;
    for (const Row &row : rows) {
        for (size_t column = 0; column < row.size(); column++)
            text += fmt::format("{:<{}}", row[column], widths[column] + 2);
        text.erase(text.find_last_not_of(' ') + 1);
        text += '\n';
    }
    return text;
}

std::string attached_text(const std::optional<Holder> &first, size_t attached, size_t workers) {
    if (workers > 1)
        return fmt::format("{} of {} workers", attached, workers);
    return first ? first->text() : "-";
}

std::string note_on_reprogramming(const std::string &channel) {
    return fmt::format("{0}: the peer needs reprogramming; see: lowlatctl channel show {0}\n",
                       channel);
}

std::string format_histogram(std::span<const Bucket> buckets) {
    constexpr uint64_t widest_bar = 40;
    std::map<uint64_t, uint64_t> counts; // by the lower edge
    uint64_t most = 0;
    for (const Bucket &bucket : buckets)
        most = std::max(most, counts[std::bit_floor(bucket.low_ns)] += bucket.count);
    if (most == 0)
        return "";

    std::string text;
    const uint64_t last = counts.rbegin()->first;
    for (uint64_t low = counts.begin()->first, high = 0; low <= last; low = high) {
        high = std::max<uint64_t>(2 * low, 1);
        const uint64_t count = counts[low];
        const std::string bar((count * widest_bar + most - 1) / most, '#');
        text += fmt::format("{:>8} to {:<7} {:>10}{}{}\n", show_duration(low), show_duration(high),
                            count, count == 0 ? "" : " ", bar);
    }
    return text;
}

} // namespace lowlat
