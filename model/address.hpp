// SPDX-License-Identifier: MIT
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string>

namespace lowlat {

// An IP address in the form of a RoCEv2 GID: IPv4 is mapped into IPv6.
struct Address {
    std::array<uint8_t, 16> gid{};

    static std::optional<Address> parse(const std::string &text);
    // From 4 or 16 bytes in network order.
    static Address from_bytes(std::span<const uint8_t> bytes);

    [[nodiscard]] bool is_ipv4() const;
    [[nodiscard]] bool is_link_local() const;
    [[nodiscard]] bool is_unicast() const;
    [[nodiscard]] int family() const;
    [[nodiscard]] std::span<const uint8_t> bytes() const;
    [[nodiscard]] int common_prefix(const Address &other) const;
    [[nodiscard]] std::string text() const;
    [[nodiscard]] std::string gid_text() const;

    bool operator==(const Address &) const = default;
};

} // namespace lowlat
