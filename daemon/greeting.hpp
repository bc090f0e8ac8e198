// SPDX-License-Identifier: MIT
// What two daemons tell each other of their ends of a channel: one line of JSON each way.
#pragma once

#include "common/config/address.hpp"

#include <vector>

namespace lowlat {

struct Greeting {
    static constexpr unsigned version = 1;
    static constexpr size_t longest_line = 4096;
    static constexpr size_t most_gids = 16;

    // A dialler checks, again and again, and joins when the two ends are not connected.
    enum class Step { check, join };

    struct End {
        std::string wire;
        uint32_t slot_size = 0;
        uint32_t qkey = 0;
        uint32_t mtu = 0;
        std::vector<Address> gids;
        uint32_t qpn = 0;      // 0: it has no device
        uint32_t psn = 0;      // of its connection, or of the next one if it has none
        uint32_t peer_qpn = 0; // 0: it has no connection
        uint32_t peer_psn = 0;

        bool operator==(const End &) const = default;
    };

    Step step = Step::check;
    std::optional<End> end; // a listener shows none to a dialler that it refuses
    std::string problem;

    // Throws unless the line is a greeting of this version.
    static Greeting parse(std::string_view line);
    [[nodiscard]] std::string line() const;

    bool operator==(const Greeting &) const = default;
};

// Throws, naming both values, if the two ends cannot work together.
void check_ends_match(const Greeting::End &listener, const Greeting::End &dialler);

bool are_connected(const Greeting::End &one, const Greeting::End &other);

struct GidPair {
    Address listener, dialler;
};

// Both ends come to the same pair. The earlier a GID is listed, the more it is preferred.
GidPair choose_gids(const Greeting::End &listener, const Greeting::End &dialler);

} // namespace lowlat
