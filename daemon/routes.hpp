// SPDX-License-Identifier: MIT
// From a peer's address to a path: the GID to send from, and the MAC to send to.
#pragma once

#include "common/config/settings.hpp"
#include "common/host/rdma.hpp"
#include "daemon/netlink.hpp"

#include <lowlat/abi/netlink.h>

#include <map>

namespace lowlat {

class Routes {
public:
    Routes();

    // Never blocks. It throws while the peer is out of reach, having asked for its MAC. The
    // caller fills in the MTU.
    lowlat_path resolve(const std::string &device, const std::vector<Gid> &gids, const Peer &peer);

    lowlat_path without_peer(const std::string &device, const std::vector<Gid> &gids);

    // The nearest to `peer`, which may be a group.
    Gid gid_for(const std::string &device, const std::vector<Gid> &gids,
                const std::optional<Address> &peer);

    // In order of urgency. A neighbour is due a retry if it did not answer, and a check if the
    // kernel has not heard from it for a while.
    enum class News { none, retry_due, check_due, changed };

    // Reads what made event_fd() readable.
    News read_events();
    [[nodiscard]] int event_fd() const { return events_.fd(); }

private:
    using Mac = std::array<uint8_t, 6>;

    struct Route {
        bool local = false;
        uint32_t interface = 0;
        std::optional<Address> source;
        std::optional<Address> gateway;
    };

    std::optional<Route> look_up(const Address &peer, uint32_t interface);
    News news_of(nlmsghdr *event);
    std::optional<Mac> known_mac(const Address &address, uint32_t interface);
    std::optional<Mac> own_mac(const Address &address);
    std::optional<Mac> neighbour_mac(const Address &address, uint32_t interface);

    NetlinkSocket requests_;
    NetlinkSocket events_;
    // The neighbours whose changes matter, by address and interface, with their MACs as last heard.
    std::map<std::pair<std::array<uint8_t, 16>, uint32_t>, std::optional<Mac>> next_hops_;
};

} // namespace lowlat
