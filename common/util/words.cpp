// SPDX-License-Identifier: MIT
#include "common/util/words.hpp"

#include <algorithm>
#include <charconv>

namespace lowlat::sys {

std::string_view trim(std::string_view text) {
    const auto is_space = [](char c) { return c == ' ' || c == '\t' || c == '\n' || c == '\r'; };
    while (!text.empty() && is_space(text.front()))
        text.remove_prefix(1);
    while (!text.empty() && is_space(text.back()))
        text.remove_suffix(1);
    return text;
}

bool contains(std::string_view text, std::string_view part) {
    return text.find(part) != std::string_view::npos;
}

size_t count_any(std::string_view text, std::string_view characters) {
    size_t count = 0;
    for (const char c : characters)
        count += static_cast<size_t>(std::ranges::count(text, c));
    return count;
}

std::string_view take(std::string_view &text, char separator) {
    const auto piece = text.substr(0, text.find(separator));
    text.remove_prefix(std::min(piece.size() + 1, text.size()));
    return piece;
}

std::vector<std::string_view> split(std::string_view text, std::string_view separators) {
    std::vector<std::string_view> pieces;
    while (!text.empty()) {
        const auto piece = text.substr(0, text.find_first_of(separators));
        text.remove_prefix(std::min(piece.size() + 1, text.size()));
        if (!piece.empty())
            pieces.push_back(piece);
    }
    return pieces;
}

std::vector<std::string> list_items(std::string_view list) {
    std::vector<std::string> items(count_any(list, ",") + 1);
    for (std::string &item : items)
        item = take(list, ',');
    return items;
}

std::string_view after(std::string_view text, std::string_view marker) {
    const size_t at = text.find(marker);
    return at == std::string_view::npos ? "" : trim(text.substr(at + marker.size()));
}

std::optional<uint64_t> leading_number(std::string_view text, int base) {
    uint64_t value = 0;
    if (std::from_chars(text.begin(), text.end(), value, base).ec != std::errc())
        return std::nullopt;
    return value;
}

std::optional<uint32_t> parse_hex(std::string_view text) {
    if (text.starts_with("0x") || text.starts_with("0X"))
        text.remove_prefix(2);
    uint32_t value = 0;
    const auto [end, error] = std::from_chars(text.begin(), text.end(), value, 16);
    if (error != std::errc() || end != text.end())
        return std::nullopt;
    return value;
}

} // namespace lowlat::sys
