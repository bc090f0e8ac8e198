// SPDX-License-Identifier: MIT
// A channel's settings. Flags, TOML and D-Bus all carry them as the same words, read here.
#pragma once

#include "common/config/address.hpp"
#include "common/config/fallback.hpp"
#include "common/util/failure.hpp"

#include <lowlat/abi/channel.h>

#include <map>
#include <span>
#include <vector>

namespace lowlat {

// Keys are spelled as in TOML: slot_size for --slot-size.
using Words = std::map<std::string, std::string>;

// On hsb, strides and the payloads of full packets are multiples of this.
inline constexpr uint32_t hsb_alignment = 128;

struct Word {
    enum class Type { text, number, flag };

    std::string_view key;
    Type type;
    std::string_view placeholder;
    std::string_view help;
};

std::span<const Word> setting_words();
std::span<const Word> peer_words();
// Those that can change while a channel runs.
std::vector<Word> tunable_words();

inline constexpr std::string_view virtual_device = "virtual";

// Whoever read the words adds where the key stood: its flag, or its file and line.
class SettingFailure : public Failure {
public:
    SettingFailure(std::string key, std::string problem)
        : Failure(Cause::invalid, "{}: {}", printable(key), problem), key_(std::move(key)),
          problem_(std::move(problem)) {}

    [[nodiscard]] const std::string &key() const { return key_; }
    [[nodiscard]] const std::string &problem() const { return problem_; }

private:
    std::string key_;
    std::string problem_;
};

struct Peer {
    Address address;
    uint32_t qpn = 0;
    uint32_t psn = 0;
    uint32_t mtu = 0;         // 0: the port's
    uint32_t packet_size = 0; // on hsb, of its full packets; 0: unknown

    // From the words of peer_words(); nothing if none of them is there.
    static std::optional<Peer> from_words(const Words &words);
    // The same, where a peer is required and no other word is allowed.
    static Peer from_only_words(const Words &words);
    [[nodiscard]] Words to_words() const;
    void check_for(lowlat_wire wire) const;

    bool operator==(const Peer &) const = default;
};

// The stream of a Sensor Bridge that lowlatd programs.
struct BoardSensor {
    Address address;
    uint32_t sensor = 0;

    [[nodiscard]] Peer peer() const { return {address, 2 * (sensor + 1)}; }

    bool operator==(const BoardSensor &) const = default;
};

// The bytes of a frame that choose its worker.
struct Steering {
    uint32_t offset = 0;
    uint32_t length = 0;

    [[nodiscard]] std::string text() const { return fmt::format("{}:{}", offset, length); }

    bool operator==(const Steering &) const = default;
};

// What an hsb peer puts in the immediate: the page with the PSN, or the page alone.
enum class Numbering { psn, page };

// Whether an hsb channel drives a ConnectX's queues without verbs.
enum class Direct { automatic, on, off };

struct Settings {
    lowlat_wire wire = LOWLAT_WIRE_HSB;
    std::string engine = "kernel";
    std::string device; // empty: the host's only one
    uint32_t slots = 1024;
    uint32_t slot_size = 4096;
    uint32_t stride = 0; // 0: the least
    std::optional<uint32_t> cpu;
    uint32_t batch = 16;
    uint64_t idle_ns = 1'000'000'000;
    uint64_t budget_ns = 0;
    uint64_t deadline_ns = 0;
    std::optional<Fallback> fallback;
    uint32_t workers = 1;
    std::optional<Steering> steer;
    bool reflect = false;
    bool metadata = false;
    Numbering numbering = Numbering::psn;
    Direct direct = Direct::automatic;
    uint32_t qkey = 0x11111111; // as the usual test programs have it
    uint32_t traffic_class = 0;
    std::vector<Address> multicast;
    std::optional<Endpoint> listen, dial;
    std::vector<Subnet> allow; // empty: the subnet of the address that was dialled
    std::string user;
    std::string group;
    std::optional<BoardSensor> board;
    std::optional<Peer> peer; // with a board, the one that it implies

    static Settings from_words(const Words &words);
    [[nodiscard]] Words to_words() const;

    // Whether a channel can go from these to the others and keep its memory and queue pair.
    [[nodiscard]] bool same_resources(const Settings &other) const;
    [[nodiscard]] Settings with_tunables_of(const Settings &other) const;
    // `changes` has tunable words. The value "none" takes a setting away.
    [[nodiscard]] Settings changed_by(const Words &changes) const;
    [[nodiscard]] bool is_virtual() const { return device == virtual_device; }
    [[nodiscard]] bool meets_peer() const { return listen || dial; }
    [[nodiscard]] bool has_poller() const { return engine != "application"; }
    [[nodiscard]] lowlat_settings for_engine(uint32_t chosen_cpu) const;

    bool operator==(const Settings &) const = default;
};

void check_channel_name(std::string_view name);
Direct direct_of(const lowlat_settings &settings);
std::string_view direct_name(Direct direct);
Numbering numbering_of(const lowlat_settings &settings);
std::string_view numbering_name(Numbering numbering);
std::string_view wire_name(uint32_t wire);
std::string_view state_name(uint32_t state);

} // namespace lowlat
