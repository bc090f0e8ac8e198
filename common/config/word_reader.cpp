// SPDX-License-Identifier: MIT
#include "common/config/word_reader.hpp"

#include "common/util/units.hpp"

namespace lowlat {
namespace {

constexpr uint64_t longest_ns = 3600 * 1'000'000'000ULL;

} // namespace

std::string either(const std::vector<std::string_view> &choices) {
    return fmt::format("{}{}{}", fmt::join(choices.begin(), choices.end() - 1, ", "),
                       choices.size() > 1 ? " or " : "", choices.back());
}

void refuse_unknown_keys(const Words &words, std::span<const Word> known) {
    std::vector<std::string_view> keys(known.size());
    std::ranges::transform(known, keys.begin(), &Word::key);
    for (const auto &[key, value] : words)
        if (std::ranges::find(keys, key) == keys.end())
            throw SettingFailure(key,
                                 fmt::format("no such setting; use {}", fmt::join(keys, ", ")));
}

void WordReader::refuse(const std::string &key, std::string_view valid) const {
    const auto given = has(key) ? quote(words_.at(key)) + " is not valid" : "it is missing";
    throw SettingFailure(key, fmt::format("{}; use {}", given, valid));
}

std::string WordReader::one_of(const std::string &key,
                               const std::vector<std::string_view> &choices) const {
    if (!has(key) || std::ranges::find(choices, words_.at(key)) == choices.end())
        refuse(key, either(choices));
    return words_.at(key);
}

uint32_t WordReader::number(const std::string &key, uint32_t least, uint32_t most) const {
    const auto value = parse_number(words_.at(key));
    if (!value || *value < least || *value > most)
        refuse(key, fmt::format("a whole number from {} to {}", least, most));
    return static_cast<uint32_t>(*value);
}

uint32_t WordReader::size(const std::string &key, uint32_t most) const {
    const auto value = parse_size(words_.at(key));
    if (!value || *value < 1 || *value > most)
        refuse(key, fmt::format("1 to {} bytes, such as 32 or 4KiB", most));
    return static_cast<uint32_t>(*value);
}

uint32_t WordReader::aligned_size(const std::string &key, uint32_t least, uint32_t most) const {
    const auto value = parse_size(words_.at(key));
    if (!value || *value < least || *value > most || *value % hsb_alignment != 0)
        refuse(key, fmt::format("a multiple of {} from {} to {}", hsb_alignment, least, most));
    return static_cast<uint32_t>(*value);
}

uint64_t WordReader::duration(const std::string &key, uint64_t least,
                              std::string_view otherwise) const {
    const auto value = parse_duration_ns(words_.at(key));
    if (!value || *value < least || *value > longest_ns)
        refuse(key, fmt::format("a time from {} to {} in ns, us, ms or s, such as 4us{}",
                                write_duration(least), write_duration(longest_ns), otherwise));
    return *value;
}

std::string WordReader::name(const std::string &key, std::string_view valid) const {
    const auto &value = words_.at(key);
    if (value.empty() || value.size() >= LOWLAT_DEVICE_SIZE || printable(value) != value)
        refuse(key, valid);
    return value;
}

bool WordReader::flag(const std::string &key) const {
    return has(key) && one_of(key, {"true", "false"}) == "true";
}

std::optional<Endpoint> WordReader::endpoint(const std::string &key, bool anywhere) const {
    if (!has(key))
        return std::nullopt;
    const auto value = Endpoint::parse(words_.at(key));
    if (!value || value->address.is_multicast() || value->address.is_link_local() ||
        !(anywhere || value->address.is_unicast()))
        refuse(key, "an address and a port, such as 192.168.0.1:7471 or [fd00::1]:7471");
    return value;
}

void WordReader::refuse_because(const std::string &key, std::string_view why) const {
    throw SettingFailure(key, fmt::format("{} is not valid; {}", quote(words_.at(key)), why));
}

void WordReader::check_range(const std::string &key, uint64_t offset, uint64_t length,
                             uint64_t size, std::string_view what) const {
    if (length > size || offset > size - length)
        refuse_because(key, fmt::format("{} bytes at offset {} are outside the {} of {} bytes",
                                        length, offset, what, size));
}

void WordReader::read_numbers(const std::string &key, std::span<uint64_t> values,
                              std::string_view form) const {
    std::string_view rest = words_.at(key);
    for (uint64_t &value : values) {
        const size_t end = &value == &values.back() ? rest.size() : rest.find(':');
        const auto parsed = parse_number(rest.substr(0, end));
        if (!parsed || end == std::string_view::npos)
            refuse(key, fmt::format("{} numbers, in hex after 0x: {}",
                                    values.size() == 2 ? "two" : "three", form));
        value = *parsed;
        rest.remove_prefix(std::min(end + 1, rest.size()));
    }
}

} // namespace lowlat
