// SPDX-License-Identifier: MIT
#include "common/config/settings.hpp"

#include "common/config/word_reader.hpp"
#include "common/util/units.hpp"

#include <algorithm>
#include <bit>

namespace lowlat {
namespace {

using enum Word::Type;

constexpr std::array all_words = {
    Word{"wire", text, "W", "What the peer speaks: hsb, rc, ud or loop"},
    Word{"device", text, "D", "RDMA device, or virtual for none (default: the host's only one)"},
    Word{"engine", text, "E", "Who polls: kernel (the default), user (lowlatd) or application"},
    Word{"slots", number, "N", "Slots in each direction; on hsb, the FPGA's pages (default: 1024)"},
    Word{"slot_size", number, "B", "Largest message; on hsb, the frame size (default: 4096)"},
    Word{"cpu", number, "N", "The poller's CPU (default: a fast one near the NIC)"},
    Word{"batch", number, "N", "Most messages each way in one turn (default: 16)"},
    Word{"idle", text, "T", "Quiet time before the poller sleeps, or never (default: 1s)"},
    Word{"reflect", flag, "", "The poller answers every message itself"},
    Word{"turnaround_budget", text, "T", "Count slower answers as misses; implies idle never"},
    Word{"deadline", text, "T", "On hsb: drop a reply that is later; implies idle never"},
    Word{"fallback", text, "HEX", "The answer to a frame that has none at its deadline"},
    Word{"fallback_copy", text, "FROM:TO:LENGTH", "Bytes of the frame to put in the fallback"},
    Word{"fallback_when", text, "OFFSET:MASK:VALUE", "Which frames get it (default: all)"},
    Word{"workers", number, "N", "On hsb: how many applications share the frames (default: 1)"},
    Word{"steer", text, "OFFSET:LENGTH",
         "Bytes that choose a frame's worker (default: the idlest)"},
    Word{"user", text, "U", "A user who may attach"},
    Word{"group", text, "G", "A group that may attach (default, with no user: lowlat)"},
    Word{"metadata", flag, "", "On hsb: the FPGA writes metadata after each frame"},
    Word{"stride", number, "B", "On hsb: from one slot to the next (default: the least that fits)"},
    Word{"numbering", text, "psn|page", "On hsb: page, if the immediate has no PSN (default: psn)"},
    Word{"board", text, "IP", "On hsb: a Sensor Bridge for lowlatd to program; implies the peer"},
    Word{"sensor", number, "N", "Which of that board's sensors (default: 0)"},
    Word{"direct", text, "auto|on|off", "On hsb: drive a ConnectX without verbs (default: auto)"},
    Word{"qkey", number, "N", "On ud: the Q_Key of this end and its peers (default: 0x11111111)"},
    Word{"multicast", text, "IP,...", "On ud: groups to join"},
    Word{"traffic_class", number, "N", "The IP header's DSCP and ECN byte (default: 0)"},
    Word{"listen", text, "ADDR:PORT", "Wait there for the lowlatd that has the other end"},
    Word{"dial", text, "ADDR:PORT", "Find the other end there"},
    Word{"allow", text, "NET,...", "Who may dial (default: the listening address's subnet)"},
    Word{"peer", text, "IP", "The peer's address"},
    Word{"qpn", number, "N", "The peer's queue pair; an FPGA's first sensor has 2"},
    Word{"psn", number, "N", "The peer's first packet sequence number (default: 0)"},
    Word{"mtu", number, "B", "On rc: the path MTU, which must be the peer's (default: the port's)"},
    Word{"packet_size", number, "B", "On hsb: bytes in the peer's full packets, if not the usual"},
};

constexpr std::array<std::string_view, 4> wires = {"hsb", "loop", "rc", "ud"};
constexpr std::array<std::string_view, 3> direct_names = {"auto", "on", "off"};

constexpr uint32_t max_24_bits = 0xffffff;
constexpr uint32_t last_sensor = 15;
constexpr size_t most_allowed = 32;
constexpr uint32_t max_cpu = 8191;

void read_timing(const Words &words, Settings &settings) {
    const WordReader read(words);
    if (read.has("idle"))
        settings.idle_ns = words.at("idle") == "never" ? LOWLAT_IDLE_NEVER
                                                       : read.duration("idle", 0, ", or never");
    for (const auto &[key, what, ns] :
         {std::tuple("turnaround_budget", "a turnaround budget", &settings.budget_ns),
          std::tuple("deadline", "a deadline", &settings.deadline_ns)}) {
        if (!read.has(key))
            continue;
        *ns = read.duration(key, 1, "");
        if (read.has("idle") && settings.idle_ns != LOWLAT_IDLE_NEVER)
            read.refuse("idle",
                        fmt::format("never, or leave it out: {} keeps the poller awake", what));
        settings.idle_ns = LOWLAT_IDLE_NEVER;
    }
}

void refuse_words_that_need_a_poller(const WordReader &read, const Settings &settings) {
    if (settings.reflect && read.has("deadline"))
        throw SettingFailure("deadline", "it is for an application's replies, and with reflect the "
                                         "poller answers; keep one of the two");
    if (settings.has_poller())
        return;
    if (settings.wire != LOWLAT_WIRE_HSB)
        throw SettingFailure("engine", "the application engine has only the hsb wire; use engine "
                                       "kernel or user");
    for (const auto &[key, given] :
         {std::pair("deadline", read.has("deadline")), std::pair("fallback", read.has("fallback")),
          std::pair("reflect", settings.reflect), std::pair("workers", settings.workers > 1),
          std::pair("steer", settings.steer.has_value())})
        if (given)
            throw SettingFailure(key, "it needs a poller, and on the application engine nobody "
                                      "polls during a decode; use engine kernel or user");
}

Peer read_peer(const Words &words) {
    const WordReader read(words);
    const auto address = read.has("peer") ? Address::parse(words.at("peer")) : std::nullopt;
    if (!address || !(address->is_unicast() || address->is_multicast()))
        read.refuse("peer", "the peer's own IPv4 or IPv6 address, such as 192.168.0.2");
    if (!read.has("qpn") && !address->is_multicast())
        read.refuse("qpn", "the peer's queue pair number; an FPGA's first sensor has 2");

    Peer peer{.address = *address, .qpn = LOWLAT_MULTICAST_QPN};
    if (read.has("qpn"))
        peer.qpn = read.number("qpn", 2, max_24_bits);
    if (address->is_multicast())
        peer.qpn = LOWLAT_MULTICAST_QPN;
    if (read.has("psn"))
        peer.psn = read.number("psn", 0, max_24_bits);
    if (read.has("mtu")) {
        const uint64_t mtu = parse_size(words.at("mtu")).value_or(0);
        if (mtu < 256 || mtu > LOWLAT_MAX_DATAGRAM || !std::has_single_bit(mtu))
            read.refuse("mtu", "256, 512, 1024, 2048 or 4096");
        peer.mtu = static_cast<uint32_t>(mtu);
    }
    if (read.has("packet_size"))
        peer.packet_size = read.aligned_size("packet_size", hsb_alignment, LOWLAT_MAX_PACKET_SIZE);
    return peer;
}

void read_frame_format(const WordReader &read, Settings &settings) {
    const uint32_t units = (settings.slot_size - 1) / hsb_alignment + (settings.metadata ? 2 : 1);
    if (read.has("stride"))
        settings.stride = read.aligned_size("stride", units * hsb_alignment, LOWLAT_MAX_STRIDE);
    if (read.has("numbering") && read.one_of("numbering", {"psn", "page"}) == "page")
        settings.numbering = Numbering::page;
}

void read_workers(const WordReader &read, Settings &settings) {
    if (read.has("workers"))
        settings.workers = read.number("workers", 1, LOWLAT_MAX_WORKERS);
    if (read.has("steer")) {
        const auto [offset, length] = read.numbers<2>("steer", "OFFSET:LENGTH, such as 4:1");
        read.check_range("steer", offset, length, settings.slot_size, "frame");
        if (length == 0 || length > LOWLAT_MAX_STEER_LENGTH)
            read.refuse("steer", fmt::format("a length from 1 to {}", LOWLAT_MAX_STEER_LENGTH));
        settings.steer = {static_cast<uint32_t>(offset), static_cast<uint32_t>(length)};
    }
    if (settings.reflect && (settings.workers > 1 || settings.steer))
        throw SettingFailure(
            settings.workers > 1 ? "workers" : "steer",
            "it is for applications, and with reflect the poller answers; keep one of the two");
    if (settings.workers > settings.slots)
        read.refuse_because(
            "workers",
            fmt::format("each needs a TX slot of its own, and the channel has {}", settings.slots));
}

void read_board(const Words &words, Settings &settings) {
    // An FPGA's address counter has 33 bits.
    constexpr uint64_t largest_ring = 8ULL << 30U;
    const WordReader read(words);
    if (!read.has("board")) {
        if (read.has("sensor"))
            throw SettingFailure("sensor", "it is a board's; add board, or leave it out");
        return;
    }
    const auto address = Address::parse(words.at("board"));
    if (!address || !address->is_ipv4() || !address->is_unicast())
        read.refuse("board", "the board's own IPv4 address, such as 192.168.0.2");
    for (const Word &word : peer_words())
        if (const std::string key(word.key); read.has(key))
            throw SettingFailure(key, "board implies the peer; keep one of the two");
    if (uint64_t{settings.slots} * std::max(settings.stride, settings.slot_size) > largest_ring)
        throw SettingFailure("slots", "a board can fill at most 8 GiB; use fewer or smaller slots");
    settings.board = {*address, read.has("sensor") ? read.number("sensor", 0, last_sensor) : 0};
}

// TOML reads a bare true or false as such, and users will try those.
Direct read_direct(const Words &words) {
    const auto given = words.find("direct");
    if (given == words.end())
        return Direct::automatic;
    if (given->second == "true" || given->second == "false")
        return given->second == "true" ? Direct::on : Direct::off;
    const std::string name = WordReader(words).one_of("direct", {"auto", "on", "off"});
    return static_cast<Direct>(std::ranges::find(direct_names, name) - direct_names.begin());
}

void refuse_words_of_other_wires(const WordReader &read, const Settings &settings) {
    const auto only_on = [&](const char *key, bool given,
                             const std::vector<std::string_view> &allowed) {
        if (given && std::ranges::find(allowed, wire_name(settings.wire)) == allowed.end())
            throw SettingFailure(
                key, fmt::format("it does not apply to the {} wire; leave it out, or use wire {}",
                                 wire_name(settings.wire), either(allowed)));
    };
    for (const char *key : {"device", "peer", "qpn", "psn", "traffic_class"})
        only_on(key, read.has(key), {"hsb", "rc", "ud"});
    for (const char *key : {"listen", "dial", "allow"})
        only_on(key, read.has(key), {"rc", "ud"});
    for (const char *key : {"qkey", "multicast"})
        only_on(key, read.has(key), {"ud"});
    for (const char *key :
         {"stride", "numbering", "board", "sensor", "deadline", "fallback", "workers", "steer"})
        only_on(key, read.has(key), {"hsb"});
    only_on("reflect", settings.reflect, {"hsb", "rc", "ud"});
    only_on("metadata", settings.metadata, {"hsb"});
    only_on("direct", settings.direct == Direct::on, {"hsb"});
}

void read_network(const Words &words, Settings &settings) {
    const WordReader read(words);
    const auto parse_group = [](const std::string &part) {
        const auto group = Address::parse(part);
        return group && group->is_multicast() ? group : std::nullopt;
    };
    if (read.has("device"))
        settings.device = read.name("device", "a name that `rdma link` shows, such as mlx5_0");
    // Keys with the top bit set are for the fabric's own services.
    if (read.has("qkey"))
        settings.qkey = read.number("qkey", 0, INT32_MAX);
    if (read.has("traffic_class"))
        settings.traffic_class = read.number("traffic_class", 0, UINT8_MAX);
    settings.multicast =
        read.list<Address>("multicast", LOWLAT_MAX_GROUPS, parse_group, "groups such as 239.1.1.1");
    settings.allow = read.list<Subnet>("allow", most_allowed, Subnet::parse,
                                       "addresses or subnets such as 192.168.0.0/24");
    settings.listen = read.endpoint("listen", true);
    settings.dial = read.endpoint("dial", false);
    settings.peer = settings.board ? settings.board->peer() : Peer::from_words(words);

    if (settings.peer)
        settings.peer->check_for(settings.wire);
    if (settings.listen && settings.dial)
        throw SettingFailure("dial", "one end listens and the other dials; keep one of the two");
    if (settings.peer && settings.meets_peer())
        throw SettingFailure("peer", "listen and dial find the peer themselves; keep one way");
    if (read.has("allow") && !settings.listen)
        throw SettingFailure("allow",
                             "only an end that listens has it; add listen, or leave it out");
}

void read_virtual_device(const WordReader &read, Settings &settings) {
    constexpr uint32_t largest_frame = 1U << 20U;
    if (!settings.is_virtual())
        return;
    if (settings.wire != LOWLAT_WIRE_HSB)
        throw SettingFailure("device", "the virtual NIC has only the hsb wire");
    if (read.has("engine") && settings.engine != "user")
        throw SettingFailure("engine",
                             "the virtual NIC is inside lowlatd; use user, or leave it out");
    if (settings.peer)
        throw SettingFailure(settings.board ? "board" : "peer",
                             "on the virtual NIC the peer is lowlat-fpga; leave it out");
    if (settings.slot_size > largest_frame)
        read.refuse("slot_size", "at most 1MiB on the virtual NIC");
    settings.engine = "user";
}

std::string list_text(const auto &items) {
    std::string text;
    for (const auto &item : items)
        text += (text.empty() ? "" : ",") + item.text();
    return text;
}

} // namespace

std::span<const Word> setting_words() { return all_words; }

std::span<const Word> peer_words() { return setting_words().last(5); }

std::vector<Word> tunable_words() {
    constexpr std::array<std::string_view, 8> keys = {
        "cpu",      "batch",    "idle",          "turnaround_budget",
        "deadline", "fallback", "fallback_copy", "fallback_when"};
    std::vector<Word> words;
    std::ranges::copy_if(all_words, std::back_inserter(words),
                         [&](const Word &word) { return std::ranges::count(keys, word.key) != 0; });
    return words;
}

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
    Words words = {
        {"peer", address.text()}, {"qpn", std::to_string(qpn)}, {"psn", std::to_string(psn)}};
    if (mtu != 0)
        words["mtu"] = std::to_string(mtu);
    if (packet_size != 0)
        words["packet_size"] = std::to_string(packet_size);
    return words;
}

void Peer::check_for(lowlat_wire wire) const {
    if (address.is_multicast() && wire != LOWLAT_WIRE_UD)
        throw SettingFailure(
            "peer", quote(address.text()) +
                        " is not valid; use the peer's own address: only ud can send to a group");
    if (mtu != 0 && wire != LOWLAT_WIRE_RC)
        throw SettingFailure("mtu", "only the rc wire has it; leave it out");
    if (packet_size != 0 && wire != LOWLAT_WIRE_HSB)
        throw SettingFailure("packet_size", "only the hsb wire has it; leave it out");
}

Settings Settings::from_words(const Words &words) {
    refuse_unknown_keys(words, all_words);
    const WordReader read(words);
    const std::string wire = read.one_of("wire", {"hsb", "rc", "ud", "loop"});
    const bool hsb = wire == "hsb";
    Settings settings;

    settings.wire = static_cast<lowlat_wire>(std::ranges::find(wires, wire) - wires.begin() + 1);
    if (read.has("engine"))
        settings.engine = read.one_of("engine", {"kernel", "user", "application"});
    if (read.has("slots"))
        settings.slots = read.number("slots", 1, hsb ? LOWLAT_MAX_HSB_SLOTS : LOWLAT_MAX_SLOTS);
    if (read.has("slot_size"))
        settings.slot_size =
            read.size("slot_size", wire == "ud" ? LOWLAT_MAX_DATAGRAM : LOWLAT_MAX_SLOT_SIZE);
    if (read.has("cpu"))
        settings.cpu = read.number("cpu", 0, max_cpu);
    if (read.has("batch"))
        settings.batch = read.number("batch", 1, LOWLAT_MAX_BATCH);
    settings.reflect = read.flag("reflect");
    settings.metadata = read.flag("metadata");
    settings.direct = read_direct(words);
    if (read.has("user"))
        settings.user = read.name("user", "a user's name or number");
    if (read.has("group"))
        settings.group = read.name("group", "a group's name or number");
    read_timing(words, settings);

    refuse_words_of_other_wires(read, settings);
    read_workers(read, settings);
    refuse_words_that_need_a_poller(read, settings);
    settings.fallback = Fallback::from_words(words, settings.slot_size);
    read_frame_format(read, settings);
    read_board(words, settings);
    read_network(words, settings);
    read_virtual_device(read, settings);
    return settings;
}

Words Settings::to_words() const {
    Words words = peer ? peer->to_words() : Words{};
    if (board)
        words = {{"board", board->address.text()}, {"sensor", std::to_string(board->sensor)}};
    words["wire"] = wire_name(wire);
    words["engine"] = engine;
    words["device"] = device;
    words["slots"] = std::to_string(slots);
    words["slot_size"] = std::to_string(slot_size);
    words["cpu"] = cpu ? std::to_string(*cpu) : "";
    words["batch"] = std::to_string(batch);
    words["idle"] = idle_ns == LOWLAT_IDLE_NEVER ? "never" : write_duration(idle_ns);
    words["turnaround_budget"] = budget_ns != 0 ? write_duration(budget_ns) : "";
    words["deadline"] = deadline_ns != 0 ? write_duration(deadline_ns) : "";
    if (fallback)
        words.merge(fallback->to_words());
    words["workers"] = workers != 1 ? std::to_string(workers) : "";
    words["steer"] = steer ? steer->text() : "";
    words["reflect"] = reflect ? "true" : "";
    words["metadata"] = metadata ? "true" : "";
    words["stride"] = stride != 0 ? std::to_string(stride) : "";
    words["numbering"] = numbering != Numbering::psn ? numbering_name(numbering) : "";
    words["direct"] = direct != Direct::automatic ? direct_name(direct) : "";
    words["qkey"] = wire == LOWLAT_WIRE_UD ? fmt::format("{:#x}", qkey) : "";
    words["multicast"] = list_text(multicast);
    words["traffic_class"] = traffic_class != 0 ? std::to_string(traffic_class) : "";
    words["listen"] = listen ? listen->text() : "";
    words["dial"] = dial ? dial->text() : "";
    words["allow"] = list_text(allow);
    words["user"] = user;
    words["group"] = group;
    std::erase_if(words, [](const auto &word) { return word.second.empty(); });
    return words;
}

Settings Settings::with_tunables_of(const Settings &other) const {
    Settings changed = *this;
    changed.cpu = other.cpu;
    changed.batch = other.batch;
    changed.idle_ns = other.idle_ns;
    changed.budget_ns = other.budget_ns;
    changed.deadline_ns = other.deadline_ns;
    changed.fallback = other.fallback;
    return changed;
}

Settings Settings::changed_by(const Words &changes) const {
    refuse_unknown_keys(changes, all_words);
    const std::vector<Word> tunable = tunable_words();
    Words words = to_words();
    for (const auto &[key, value] : changes) {
        if (std::ranges::count(tunable, key, &Word::key) == 0)
            throw SettingFailure(key, "it cannot change while the channel runs; remove the "
                                      "channel, and add it again");
        if (value == "none" && key == "fallback")
            std::erase_if(words,
                          [](const auto &word) { return word.first.starts_with("fallback"); });
        // These imply it.
        if (value != "none" && (key == "deadline" || key == "turnaround_budget"))
            words.erase("idle");
    }
    for (const auto &[key, value] : changes)
        words[key] = value;
    for (const auto &[key, value] : changes)
        if (value == "none")
            words.erase(key);
    return from_words(words);
}

bool Settings::same_resources(const Settings &other) const {
    Settings changed = with_tunables_of(other);
    changed.user = other.user;
    changed.group = other.group;
    changed.board = other.board;
    changed.peer = other.peer;
    changed.allow = other.allow;
    return changed == other;
}

lowlat_settings Settings::for_engine(uint32_t chosen_cpu) const {
    lowlat_settings result{};
    result.wire = wire;
    result.flags =
        (reflect ? LOWLAT_SETTING_REFLECT : 0) | (metadata ? LOWLAT_SETTING_METADATA : 0) |
        (numbering == Numbering::page ? LOWLAT_SETTING_PAGE_NUMBERING : 0) |
        (direct == Direct::on ? LOWLAT_SETTING_DIRECT_ON : 0) |
        (direct == Direct::off && wire == LOWLAT_WIRE_HSB ? LOWLAT_SETTING_DIRECT_OFF : 0);
    result.slots = slots;
    result.slot_size = slot_size;
    result.batch = batch;
    result.cpu = chosen_cpu;
    result.idle_ns = idle_ns;
    result.budget_ns = budget_ns;
    result.stride = stride;
    result.deadline_ns = deadline_ns;
    // A module from before workers takes only 0.
    result.workers = workers > 1 ? workers : 0;
    result.steer_offset = steer.value_or(Steering{}).offset;
    result.steer_length = steer.value_or(Steering{}).length;
    return result;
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

Direct direct_of(const lowlat_settings &settings) {
    if ((settings.flags & LOWLAT_SETTING_DIRECT_ON) != 0)
        return Direct::on;
    return (settings.flags & LOWLAT_SETTING_DIRECT_OFF) != 0 ? Direct::off : Direct::automatic;
}

std::string_view direct_name(Direct direct) { return direct_names.at(static_cast<size_t>(direct)); }

Numbering numbering_of(const lowlat_settings &settings) {
    return (settings.flags & LOWLAT_SETTING_PAGE_NUMBERING) != 0 ? Numbering::page : Numbering::psn;
}

std::string_view numbering_name(Numbering numbering) {
    return numbering == Numbering::page ? "page" : "psn";
}

std::string_view wire_name(uint32_t wire) {
    return wire - 1 < wires.size() ? wires.at(wire - 1) : "unknown";
}

std::string_view state_name(uint32_t state) {
    constexpr std::array<std::string_view, 5> names = {"down", "ready", "up", "failed", "removed"};
    return state < names.size() ? names.at(state) : "unknown";
}

} // namespace lowlat
