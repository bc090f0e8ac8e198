// SPDX-License-Identifier: MIT
#include "common/host/links.hpp"

#include "common/util/handle.hpp"

#include <algorithm>
#include <bit>
#include <ifaddrs.h>
#include <net/if.h>
#include <netinet/in.h>
#include <sys/ioctl.h>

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

std::vector<LinkAddress> link_addresses() {
    ifaddrs *first = nullptr;
    if (getifaddrs(&first) != 0)
        return {};
    const Handle<ifaddrs, freeifaddrs> owner(first);

    std::vector<LinkAddress> found;
    for (const ifaddrs *each = first; each != nullptr; each = each->ifa_next) {
        const auto address = bytes_of(each->ifa_addr);
        if (address.empty())
            continue;
        Subnet subnet{Address::from_bytes(address), 128};
        for (const uint8_t byte : bytes_of(each->ifa_netmask))
            subnet.prefix -= 8 - std::popcount(byte);
        found.push_back({subnet, if_nametoindex(each->ifa_name)});
    }
    return found;
}

Subnet subnet_of(const Address &own) {
    for (const LinkAddress &each : link_addresses())
        if (each.subnet.address == own)
            return each.subnet;
    return {own, 128};
}

// NOLINTBEGIN(*-union-access): struct ifreq is all unions
std::optional<NetworkLink> NetworkLink::read(uint32_t interface) {
    const Fd any(socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0));
    ifreq request{};
    request.ifr_ifindex = static_cast<int>(interface);
    if (ioctl(any.get(), SIOCGIFNAME, &request) != 0 || ioctl(any.get(), SIOCGIFMTU, &request) != 0)
        return std::nullopt;
    NetworkLink link{std::data(request.ifr_name), static_cast<uint32_t>(request.ifr_mtu)};
    if (ioctl(any.get(), SIOCGIFHWADDR, &request) != 0)
        return std::nullopt;
    std::copy_n(std::begin(request.ifr_hwaddr.sa_data), link.mac.size(), link.mac.begin());
    return link;
}
// NOLINTEND(*-union-access)

} // namespace lowlat
