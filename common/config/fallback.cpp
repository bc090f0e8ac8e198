// SPDX-License-Identifier: MIT
#include "common/config/fallback.hpp"

#include "common/config/word_reader.hpp"

#include <algorithm>
#include <bit>
#include <charconv>
#include <cstring>

namespace lowlat {
namespace {

std::vector<uint8_t> read_payload(const Words &words, uint32_t slot_size) {
    const WordReader read(words);
    std::string_view digits = words.at("fallback");
    if (digits.starts_with("0x") || digits.starts_with("0X"))
        digits.remove_prefix(2);
    std::vector<uint8_t> payload;
    for (; digits.size() >= 2;
         digits.remove_prefix(std::min(digits.find_first_not_of(' ', 2), digits.size())))
        if (std::from_chars(digits.data(), digits.data() + 2, payload.emplace_back(), 16).ptr !=
            digits.data() + 2)
            break;
    if (payload.empty() || !digits.empty())
        read.refuse_because("fallback", "use two hex digits for each byte, such as 00ff");
    if (payload.size() > slot_size)
        read.refuse_because("fallback", fmt::format("its {} bytes are too long for a slot of {}",
                                                    payload.size(), slot_size));
    if (payload.size() > LOWLAT_MAX_FALLBACK)
        read.refuse_because("fallback", fmt::format("its {} bytes are too long: the most is {}",
                                                    payload.size(), LOWLAT_MAX_FALLBACK));
    return payload;
}

Fallback::Copy read_copy(const Words &words, uint32_t slot_size, size_t payload_size) {
    const WordReader read(words);
    const std::string key = "fallback_copy";
    const auto [from, to, length] = read.numbers<3>(key, "FROM:TO:LENGTH, such as 12:12:4");
    if (length == 0)
        read.refuse_because(key, "copy at least one byte, or leave it out");
    read.check_range(key, from, length, slot_size, "frame");
    read.check_range(key, to, length, payload_size, "fallback");
    return {static_cast<uint32_t>(from), static_cast<uint32_t>(to), static_cast<uint32_t>(length)};
}

} // namespace

Fallback::When Fallback::read_when(const Words &words, const std::string &key, uint32_t slot_size) {
    const WordReader read(words);
    const auto [offset, mask, value] = read.numbers<3>(key, "OFFSET:MASK:VALUE, such as 0:0x80:0");
    const Fallback::When when{static_cast<uint32_t>(offset), mask, value};
    if (mask == 0)
        read.refuse_because(key, "every frame matches a mask of 0, so leave it out");
    if ((value & ~mask) != 0)
        read.refuse_because(key,
                            "no frame could match, since the value has a bit that the mask lacks");
    read.check_range(key, offset, when.width(), slot_size, "frame");
    return when;
}

bool Fallback::When::matches(std::span<const std::byte> frame) const {
    uint64_t number = 0;
    if (uint64_t{offset} + width() > frame.size())
        return false;
    std::memcpy(&number, frame.data() + offset, width());
    return (le64toh(number) & mask) == value;
}

uint32_t Fallback::When::width() const {
    return (static_cast<uint32_t>(std::bit_width(mask)) + 7) / 8;
}

std::optional<Fallback> Fallback::from_words(const Words &words, uint32_t slot_size) {
    if (!words.contains("fallback")) {
        for (const char *key : {"fallback_copy", "fallback_when"})
            if (words.contains(key))
                throw SettingFailure(key, "it needs a fallback; add one, or leave it out");
        return std::nullopt;
    }
    if (!words.contains("deadline"))
        throw SettingFailure("fallback", "it needs a deadline; add one, or leave it out");
    Fallback fallback;
    fallback.payload = read_payload(words, slot_size);
    if (words.contains("fallback_copy"))
        fallback.copy = read_copy(words, slot_size, fallback.payload.size());
    if (words.contains("fallback_when"))
        fallback.when = read_when(words, "fallback_when", slot_size);
    return fallback;
}

Words Fallback::to_words() const {
    Words words = {{"fallback", fmt::format("{:02x}", fmt::join(payload, ""))}};
    if (copy.length != 0)
        words["fallback_copy"] = fmt::format("{}:{}:{}", copy.from, copy.to, copy.length);
    if (when.mask != 0)
        words["fallback_when"] = fmt::format("{}:{:#x}:{:#x}", when.offset, when.mask, when.value);
    return words;
}

lowlat_fallback Fallback::for_engine() const {
    lowlat_fallback rule{.when_mask = when.mask,
                         .when_value = when.value,
                         .when_offset = when.offset,
                         .copy_from = copy.from,
                         .copy_to = copy.to,
                         .copy_length = copy.length,
                         .length = static_cast<uint32_t>(payload.size()),
                         .payload = {}};
    std::ranges::copy(payload, std::begin(rule.payload));
    return rule;
}

} // namespace lowlat
