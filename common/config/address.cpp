// SPDX-License-Identifier: MIT
#include "common/config/address.hpp"

#include "common/util/units.hpp"

#include <algorithm>
#include <arpa/inet.h>
#include <bit>

namespace lowlat {
namespace {

constexpr std::array<uint8_t, 12> ipv4_prefix = {0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xff, 0xff};

std::string to_text(int family, const uint8_t *bytes) {
    std::array<char, INET6_ADDRSTRLEN> text{};
    return inet_ntop(family, bytes, text.data(), text.size());
}

} // namespace

std::optional<Address> Address::parse(const std::string &text) {
    Address address;
    if (text.find('\0') != std::string::npos)
        return std::nullopt;
    if (inet_pton(AF_INET6, text.c_str(), address.gid.data()) == 1)
        return address;
    std::array<uint8_t, 4> ipv4{};
    if (inet_pton(AF_INET, text.c_str(), ipv4.data()) == 1)
        return from_bytes(ipv4);
    return std::nullopt;
}

Address Address::from_bytes(std::span<const uint8_t> bytes) {
    Address address;
    std::ranges::copy(ipv4_prefix, address.gid.begin());
    std::ranges::copy_backward(bytes.first(std::min(bytes.size(), address.gid.size())),
                               address.gid.end());
    return address;
}

bool Address::is_ipv4() const {
    return std::equal(ipv4_prefix.begin(), ipv4_prefix.end(), gid.begin());
}

bool Address::is_link_local() const { return gid[0] == 0xfe && (gid[1] & 0xc0U) == 0x80; }

bool Address::is_unicast() const {
    const bool unspecified = std::ranges::all_of(bytes(), [](uint8_t byte) { return byte == 0; });
    return !unspecified && bytes()[0] < (is_ipv4() ? 224 : 0xff);
}

bool Address::is_multicast() const { return is_ipv4() ? bytes()[0] >> 4U == 0xe : gid[0] == 0xff; }

int Address::family() const { return is_ipv4() ? AF_INET : AF_INET6; }

std::span<const uint8_t> Address::bytes() const {
    return std::span(gid).subspan(is_ipv4() ? ipv4_prefix.size() : 0);
}

int Address::common_prefix(const Address &other) const {
    const auto [ours, theirs] = std::ranges::mismatch(gid, other.gid);
    const int whole_bytes = static_cast<int>(ours - gid.begin());
    return 8 * whole_bytes +
           (ours == gid.end() ? 0 : std::countl_zero(static_cast<uint8_t>(*ours ^ *theirs)));
}

std::string Address::text() const { return to_text(family(), bytes().data()); }

std::string Address::gid_text() const { return to_text(AF_INET6, gid.data()); }

std::optional<Endpoint> Endpoint::parse(const std::string &text) {
    const size_t colon = text.rfind(':');
    if (colon == std::string::npos)
        return std::nullopt;
    const bool bracketed = text.starts_with('[') && text[colon - 1] == ']';
    const std::string host = bracketed ? text.substr(1, colon - 2) : text.substr(0, colon);
    const auto address = Address::parse(host);
    const auto port = parse_number(text.substr(colon + 1));
    if (!address || bracketed != (host.find(':') != std::string::npos) || !port || *port == 0 ||
        *port > UINT16_MAX)
        return std::nullopt;
    return Endpoint{*address, static_cast<uint16_t>(*port)};
}

std::string Endpoint::text() const {
    return (address.is_ipv4() ? address.text() : "[" + address.text() + "]") + ":" +
           std::to_string(port);
}

std::optional<Subnet> Subnet::parse(const std::string &text) {
    const size_t slash = text.find('/');
    const auto address = Address::parse(text.substr(0, slash));
    if (!address)
        return std::nullopt;
    // The length counts bits of the form that is written, also in ::ffff:192.0.2.0/120.
    const uint64_t bits = text.find(':') == std::string::npos ? 32 : 128;
    const auto length = slash == std::string::npos ? bits : parse_number(text.substr(slash + 1));
    if (!length || *length > bits || bits - *length > 8 * address->bytes().size())
        return std::nullopt;
    return Subnet{*address, static_cast<int>(128 - bits + *length)};
}

bool Subnet::contains(const Address &other) const {
    return address.is_ipv4() == other.is_ipv4() && address.common_prefix(other) >= prefix;
}

std::string Subnet::text() const {
    return address.text() + "/" + std::to_string(prefix - (address.is_ipv4() ? 96 : 0));
}

} // namespace lowlat
