// SPDX-License-Identifier: MIT
// What each port of a Holoscan Sensor Bridge broadcasts once a second, as a BOOTP request.
#pragma once

#include "common/config/address.hpp"

namespace lowlat::board {

struct Announcement {
    Address address;
    std::string mac;
    std::string serial;
    std::string type; // a UUID; empty from the oldest boards
    uint16_t version = 0;
    uint8_t port = 0;

    // Both start from zero at a reboot. RebootWatch says what else they do.
    uint16_t sequence = 0;
    uint16_t seconds = 0;

    // Nothing, unless the datagram is a board's. One with no `sender` is known by its own word.
    static std::optional<Announcement> parse(std::span<const uint8_t> datagram,
                                             const Address &sender);

    // How many of the board's streams each sensor has. Its first is the one that is used.
    [[nodiscard]] uint32_t streams_per_sensor() const;
};

} // namespace lowlat::board
