// SPDX-License-Identifier: MIT
#include "common/host/subnets.hpp"

#include "common/util/handle.hpp"

#include <bit>
#include <ifaddrs.h>
#include <netinet/in.h>

namespace lowlat {
namespace {

std::span<const uint8_t> bytes_of(const sockaddr *address) {
    if (address != nullptr && address->sa_family == AF_INET) {
        const auto *ipv4 = reinterpret_cast<const sockaddr_in *>(address);
        return {reinterpret_cast<const uint8_t *>(&ipv4->sin_addr), sizeof(ipv4->sin_addr)};
    }
    if (address != nullptr && address->sa_family == AF_INET6)
        return reinterpret_cast<const sockaddr_in6 *>(address)->sin6_addr.s6_addr;
    return {};
}

} // namespace

Subnet subnet_of(const Address &own) {
    Subnet subnet{own, 128};
    ifaddrs *first = nullptr;
    if (getifaddrs(&first) != 0)
        return subnet;
    const Handle<ifaddrs, freeifaddrs> owner(first);

    for (const ifaddrs *each = first; each != nullptr; each = each->ifa_next) {
        const auto address = bytes_of(each->ifa_addr);
        if (address.empty() || Address::from_bytes(address) != own)
            continue;
        for (const uint8_t byte : bytes_of(each->ifa_netmask))
            subnet.prefix -= 8 - std::popcount(byte);
        break;
    }
    return subnet;
}

} // namespace lowlat
