// SPDX-License-Identifier: MIT
// This host's network interfaces, and the subnets that they are on.
#pragma once

#include "common/config/address.hpp"

#include <vector>

namespace lowlat {

struct LinkAddress {
    Subnet subnet; // its address is the host's own
    uint32_t interface = 0;
};

std::vector<LinkAddress> link_addresses();

// The subnet that one of this host's addresses is on; for any other address, that address alone.
Subnet subnet_of(const Address &own);

struct NetworkLink {
    std::string name;
    uint32_t mtu = 0;
    std::array<uint8_t, 6> mac{};

    // Nothing if the interface has gone.
    static std::optional<NetworkLink> read(uint32_t interface);
};

} // namespace lowlat
