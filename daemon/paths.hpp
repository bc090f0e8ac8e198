// SPDX-License-Identifier: MIT
// Keeps each channel's queue pair pointed at its peers, in the way that its wire needs.
#pragma once

#include "common/host/cpus.hpp"
#include "common/host/links.hpp"
#include "daemon/engine.hpp"
#include "daemon/greeting.hpp"
#include "daemon/routes.hpp"
#include "daemon/wanted.hpp"

#include <random>

namespace lowlat {

// What one request has read of the host, so that it reads nothing twice.
class PortCache {
public:
    const RdmaPort &of(const std::string &device);
    bool is_online(uint32_t cpu);

private:
    std::optional<CpuList> online_;
    std::map<std::string, RdmaPort> ports_;
};

// A channel that has a device, with all that is known of it.
struct Bound {
    Engine &engine;
    const Observed &channel;
    const Wanted &wanted;
    const RdmaPort &port;
};

// The link that a channel's path leaves by or, with no path, its device's own.
NetworkLink link_of(const Observed &channel, const RdmaPort &port);

// Its functions throw while something is in the way.
class Paths {
public:
    explicit Paths(Routes &routes) : routes_(routes) {}

    // Disconnects a channel whose path the host no longer has. Returns whether it did.
    bool drop_outdated_path(const Bound &bound);

    // For a channel that does not listen or dial. Returns whether it now has the wanted peer.
    bool follow_peer(const Bound &bound);

    // On hsb: tells the engine how large the peer's packets are likely to be.
    void follow_packet_sizes(const Bound &bound);

    // On ud: groups, and the routes that it has or waits for.
    void follow_datagrams(const Bound &bound);
    void give_wanted_route(const Bound &bound);
    void forget(const std::string &name) {
        datagrams_.erase(name);
        packet_sizes_.erase(name);
    }

    // For one that does. `near` is our address on the connection between the daemons.
    Greeting::End own_end(const Observed &channel, const Settings &settings, const Address &near);
    lowlat_path path_between(const Bound &bound, const Greeting::End &ours,
                             const Greeting::End &theirs);

private:
    using Destination = std::pair<std::array<uint8_t, 16>, uint32_t>;

    struct Datagrams {
        uint32_t generation = 0;
        std::map<Destination, lowlat_path> routes;
        std::vector<Fd> memberships;
    };

    lowlat_path path_to(const Bound &bound, const Peer &peer, const std::vector<Gid> &gids);
    bool peer_has_moved(const Bound &bound, const lowlat_path &path);
    bool is_outdated(const Bound &bound, const lowlat_path &path);
    Datagrams &datagrams_of(const Observed &channel);
    void give_route(const Bound &bound, const Destination &destination, bool even_if_known);
    void join_groups(const Bound &bound);
    uint32_t random_psn();

    Routes &routes_;
    std::random_device random_;
    std::map<std::string, Datagrams> datagrams_;
    std::map<std::string, std::pair<uint32_t, uint32_t>> packet_sizes_; // as last told
};

// Why an rc connection ended.
std::string describe_fault(const Observed &channel);

} // namespace lowlat
