// SPDX-License-Identifier: MIT
// Reads the value of one setting from its word. A value that will not do is a SettingFailure.
#pragma once

#include "common/config/settings.hpp"

#include <algorithm>
#include <sstream>

namespace lowlat {

// For example: "hsb, rc or ud".
std::string either(const std::vector<std::string_view> &choices);

void refuse_unknown_keys(const Words &words, std::span<const Word> known);

class WordReader {
public:
    explicit WordReader(const Words &words) : words_(words) {}

    [[nodiscard]] bool has(const std::string &key) const { return words_.contains(key); }

    // `valid` says what to use instead.
    [[noreturn]] void refuse(const std::string &key, std::string_view valid) const;
    [[noreturn]] void refuse_because(const std::string &key, std::string_view why) const;
    // Refuses `key` unless those bytes are within `what`, which has `size` bytes.
    void check_range(const std::string &key, uint64_t offset, uint64_t length, uint64_t size,
                     std::string_view what) const;

    [[nodiscard]] std::string one_of(const std::string &key,
                                     const std::vector<std::string_view> &choices) const;
    [[nodiscard]] uint32_t number(const std::string &key, uint32_t least, uint32_t most) const;
    [[nodiscard]] uint32_t size(const std::string &key, uint32_t most) const;
    [[nodiscard]] uint32_t aligned_size(const std::string &key, uint32_t least,
                                        uint32_t most) const;
    [[nodiscard]] uint64_t duration(const std::string &key, uint64_t least,
                                    std::string_view otherwise) const;
    [[nodiscard]] std::string name(const std::string &key, std::string_view valid) const;
    [[nodiscard]] bool flag(const std::string &key) const;
    [[nodiscard]] std::optional<Endpoint> endpoint(const std::string &key, bool anywhere) const;

    // With colons between them.
    template <size_t count>
    [[nodiscard]] std::array<uint64_t, count> numbers(const std::string &key,
                                                      std::string_view form) const {
        std::array<uint64_t, count> values{};
        read_numbers(key, values, form);
        return values;
    }

    // `parse` gives an optional.
    template <typename T>
    [[nodiscard]] std::vector<T> list(const std::string &key, size_t most, auto parse,
                                      std::string_view example) const {
        std::vector<T> items;
        std::istringstream parts(has(key) ? words_.at(key) + "," : "");
        for (std::string part; std::getline(parts >> std::ws, part, ',');) {
            const std::optional<T> item = parse(part.substr(0, part.find_last_not_of(' ') + 1));
            if (!item || items.size() == most)
                refuse(key, fmt::format("up to {} {}, with commas between", most, example));
            if (std::ranges::find(items, *item) == items.end())
                items.push_back(*item);
        }
        return items;
    }

private:
    void read_numbers(const std::string &key, std::span<uint64_t> values,
                      std::string_view form) const;

    const Words &words_;
};

} // namespace lowlat
