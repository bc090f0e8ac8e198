// SPDX-License-Identifier: MIT
#include "model/settings.hpp"

#include "model/units.hpp"

#include <algorithm>
#include <vector>

namespace lowlat {
namespace {

using enum Word::Type;

constexpr std::array all_words = {
    Word{"wire", text, "W", "What the peer speaks: hsb or loop"},
    Word{"device", text, "D", "RDMA device (default: the host's only one)"},
    Word{"engine", text, "E", "Where the poller runs: kernel (the default), or user: in lowlatd"},
    Word{"slots", number, "N", "Slots in each direction; on hsb, the FPGA's pages (default: 1024)"},
    Word{"slot_size", number, "B", "Largest message; on hsb, the frame size (default: 4096)"},
    Word{"cpu", number, "N", "The poller's CPU (default: a fast one near the NIC)"},
    Word{"batch", number, "N", "Most messages each way in one turn (default: 16)"},
    Word{"idle", text, "T", "Quiet time before the poller sleeps, or never (default: 1s)"},
    Word{"reflect", flag, "", "The poller answers every message itself"},
    Word{"turnaround_budget", text, "T", "Count slower answers as misses; implies idle never"},
    Word{"user", text, "U", "A user who may attach"},
    Word{"group", text, "G", "A group that may attach (default, with no user: lowlat)"},
    Word{"peer", text, "IP", "The peer's address"},
    Word{"qpn", number, "N", "The peer's queue pair; an FPGA's first sensor has 2"},
    Word{"psn", number, "N", "The peer's first packet sequence number (default: 0)"},
};

constexpr uint32_t max_24_bits = 0xffffff;
constexpr uint32_t max_cpu = 8191;
constexpr uint64_t longest_ns = 3600 * 1'000'000'000ULL;

class Reader {
public:
    explicit Reader(const Words &words) : words_(words) {}

    [[nodiscard]] bool has(const std::string &key) const { return words_.contains(key); }

    [[noreturn]] void refuse(const std::string &key, std::string_view valid) const {
        const auto given = has(key) ? quote(words_.at(key)) + " is not valid" : "it is missing";
        throw SettingFailure(key, fmt::format("{}; use {}", given, valid));
    }

    [[nodiscard]] std::string one_of(const std::string &key,
                                     const std::vector<std::string_view> &choices) const {
        if (!has(key) || std::ranges::find(choices, words_.at(key)) == choices.end())
            refuse(key, fmt::format("{}", fmt::join(choices, " or ")));
        return words_.at(key);
    }

    [[nodiscard]] uint32_t number(const std::string &key, uint32_t least, uint32_t most) const {
        const auto value = parse_number(words_.at(key));
        if (!value || *value < least || *value > most)
            refuse(key, fmt::format("a whole number from {} to {}", least, most));
        return static_cast<uint32_t>(*value);
    }

    [[nodiscard]] uint32_t size(const std::string &key, uint32_t most) const {
        const auto value = parse_size(words_.at(key));
        if (!value || *value < 1 || *value > most)
            refuse(key, fmt::format("1 to {} bytes, such as 32 or 4KiB", most));
        return static_cast<uint32_t>(*value);
    }

    [[nodiscard]] uint64_t duration(const std::string &key, uint64_t least,
                                    std::string_view otherwise) const {
        const auto value = parse_duration_ns(words_.at(key));
        if (!value || *value < least || *value > longest_ns)
            refuse(key, fmt::format("a time from {} to {} in ns, us, ms or s, such as 4us{}",
                                    write_duration(least), write_duration(longest_ns), otherwise));
        return *value;
    }

    [[nodiscard]] std::string name(const std::string &key, std::string_view valid) const {
        const auto &value = words_.at(key);
        if (value.empty() || value.size() >= LOWLAT_DEVICE_SIZE || printable(value) != value)
            refuse(key, valid);
        return value;
    }

private:
    const Words &words_;
};

void refuse_unknown_keys(const Words &words, std::span<const Word> known) {
    std::vector<std::string_view> keys(known.size());
    std::ranges::transform(known, keys.begin(), &Word::key);
    for (const auto &[key, value] : words)
        if (std::ranges::find(keys, key) == keys.end())
            throw SettingFailure(key,
                                 fmt::format("no such setting; use {}", fmt::join(keys, ", ")));
}

void read_timing(const Words &words, Settings &settings) {
    const Reader read(words);
    if (read.has("idle"))
        settings.idle_ns = words.at("idle") == "never" ? LOWLAT_IDLE_NEVER
                                                       : read.duration("idle", 0, ", or never");
    if (!read.has("turnaround_budget"))
        return;
    settings.budget_ns = read.duration("turnaround_budget", 1, "");
    if (read.has("idle") && settings.idle_ns != LOWLAT_IDLE_NEVER)
        read.refuse("idle", "never, or leave it out: a turnaround budget keeps the poller awake");
    settings.idle_ns = LOWLAT_IDLE_NEVER;
}

Peer read_peer(const Words &words) {
    const Reader read(words);
    const auto address = read.has("peer") ? Address::parse(words.at("peer")) : std::nullopt;
    if (!address || !address->is_unicast())
        read.refuse("peer", "the peer's own IPv4 or IPv6 address, such as 192.168.0.2");
    if (!read.has("qpn"))
        read.refuse("qpn", "the peer's queue pair number; an FPGA's first sensor has 2");
    return {.address = *address,
            .qpn = read.number("qpn", 2, max_24_bits),
            .psn = read.has("psn") ? read.number("psn", 0, max_24_bits) : 0};
}

void refuse_network_words(const Reader &read, const Settings &settings) {
    for (const char *key : {"device", "peer", "qpn", "psn"})
        if (read.has(key))
            throw SettingFailure(key,
                                 "the loop wire has no network; leave it out, or use wire hsb");
    if (settings.reflect)
        throw SettingFailure("reflect", "the loop wire has no peer to answer; use wire hsb");
}

} // namespace

std::span<const Word> setting_words() { return all_words; }

std::span<const Word> peer_words() { return setting_words().last(3); }

std::optional<Peer> Peer::from_words(const Words &words) {
    const bool any = std::ranges::any_of(
        peer_words(), [&](const Word &word) { return words.contains(std::string(word.key)); });
    return any ? std::optional(read_peer(words)) : std::nullopt;
}

Peer Peer::from_only_words(const Words &words) {
    refuse_unknown_keys(words, peer_words());
    return read_peer(words);
}

Words Peer::to_words() const {
    return {{"peer", address.text()}, {"qpn", std::to_string(qpn)}, {"psn", std::to_string(psn)}};
}

Settings Settings::from_words(const Words &words) {
    refuse_unknown_keys(words, all_words);
    const Reader read(words);
    const bool hsb = read.one_of("wire", {"hsb", "loop"}) == "hsb";
    Settings settings;

    settings.wire = hsb ? LOWLAT_WIRE_HSB : LOWLAT_WIRE_LOOP;
    if (read.has("engine"))
        settings.engine = read.one_of("engine", {"kernel", "user"});
    if (read.has("slots"))
        settings.slots = read.number("slots", 1, hsb ? LOWLAT_MAX_HSB_SLOTS : LOWLAT_MAX_SLOTS);
    if (read.has("slot_size"))
        settings.slot_size = read.size("slot_size", LOWLAT_MAX_SLOT_SIZE);
    if (read.has("cpu"))
        settings.cpu = read.number("cpu", 0, max_cpu);
    if (read.has("batch"))
        settings.batch = read.number("batch", 1, LOWLAT_MAX_BATCH);
    if (read.has("reflect"))
        settings.reflect = read.one_of("reflect", {"true", "false"}) == "true";
    if (read.has("user"))
        settings.user = read.name("user", "a user's name or number");
    if (read.has("group"))
        settings.group = read.name("group", "a group's name or number");
    read_timing(words, settings);

    if (!hsb)
        refuse_network_words(read, settings);
    if (read.has("device"))
        settings.device = read.name("device", "a name that `rdma link` shows, such as mlx5_0");
    settings.peer = Peer::from_words(words);
    return settings;
}

Words Settings::to_words() const {
    Words words = peer ? peer->to_words() : Words{};
    words["wire"] = wire_name(wire);
    words["engine"] = engine;
    words["device"] = device;
    words["slots"] = std::to_string(slots);
    words["slot_size"] = std::to_string(slot_size);
    words["cpu"] = cpu ? std::to_string(*cpu) : "";
    words["batch"] = std::to_string(batch);
    words["idle"] = idle_ns == LOWLAT_IDLE_NEVER ? "never" : write_duration(idle_ns);
    words["turnaround_budget"] = budget_ns != 0 ? write_duration(budget_ns) : "";
    words["reflect"] = reflect ? "true" : "";
    words["user"] = user;
    words["group"] = group;
    std::erase_if(words, [](const auto &word) { return word.second.empty(); });
    return words;
}

bool Settings::same_resources(const Settings &other) const {
    Settings changed = *this;
    changed.user = other.user;
    changed.group = other.group;
    changed.peer = other.peer;
    return changed == other;
}

lowlat_settings Settings::for_engine(uint32_t chosen_cpu) const {
    return {.wire = wire,
            .flags = reflect ? LOWLAT_SETTING_REFLECT : 0,
            .slots = slots,
            .slot_size = slot_size,
            .batch = batch,
            .cpu = chosen_cpu,
            .idle_ns = idle_ns,
            .budget_ns = budget_ns,
            .reserved = {}};
}

void check_channel_name(std::string_view name) {
    constexpr std::string_view allowed =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-";
    if (name.empty() || name.size() >= LOWLAT_NAME_SIZE || name.starts_with('-') ||
        name.find_first_not_of(allowed) != std::string_view::npos)
        throw Failure(Cause::invalid,
                      "{} is not a valid channel name; use 1 to {} letters, digits, '_' and '-', "
                      "not starting with '-'",
                      quote(name), LOWLAT_NAME_SIZE - 1);
}

std::string_view wire_name(uint32_t wire) { return wire == LOWLAT_WIRE_LOOP ? "loop" : "hsb"; }

std::string_view state_name(uint32_t state) {
    constexpr std::array<std::string_view, 5> names = {"down", "ready", "up", "failed", "removed"};
    return state < names.size() ? names.at(state) : "unknown";
}

} // namespace lowlat
