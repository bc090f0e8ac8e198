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
    [[nodiscard]] bool is_multicast() const;
    [[nodiscard]] int family() const;
    [[nodiscard]] std::span<const uint8_t> bytes() const;
    [[nodiscard]] int common_prefix(const Address &other) const;
    [[nodiscard]] std::string text() const;
    [[nodiscard]] std::string gid_text() const;

    bool operator==(const Address &) const = default;
};

// 192.0.2.1:7000 or [2001:db8::1]:7000.
struct Endpoint {
    Address address;
    uint16_t port = 0;

    static std::optional<Endpoint> parse(const std::string &text);
    [[nodiscard]] std::string text() const;

    bool operator==(const Endpoint &) const = default;
};

// 192.0.2.0/24, or a single address.
struct Subnet {
    Address address;
    int prefix = 128; // of the GID

    static std::optional<Subnet> parse(const std::string &text);
    [[nodiscard]] bool contains(const Address &other) const;
    [[nodiscard]] std::string text() const;

    bool operator==(const Subnet &) const = default;
};

} // namespace lowlat
