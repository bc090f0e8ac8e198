// SPDX-License-Identifier: MIT
// Our addresses as sockets take and give them.
#pragma once

#include "common/config/address.hpp"
#include "daemon/asio.hpp"

#include <boost/asio/ip/tcp.hpp>

namespace lowlat {

using Tcp = asio::ip::tcp;

template <typename Protocol = Tcp> typename Protocol::endpoint to_asio(const Endpoint &endpoint) {
    return {asio::ip::make_address(endpoint.address.text()), endpoint.port};
}

inline Address address_of(const Tcp::endpoint &endpoint) {
    const asio::ip::address address = endpoint.address();
    return address.is_v4() ? Address::from_bytes(address.to_v4().to_bytes())
                           : Address::from_bytes(address.to_v6().to_bytes());
}

} // namespace lowlat
