// SPDX-License-Identifier: MIT
#include "daemon/paths.hpp"

#include "common/board/limits.hpp"
#include "daemon/descriptors.hpp"
#include "daemon/log.hpp"

#include <algorithm>
#include <cstring>
#include <netinet/in.h>

namespace lowlat {
namespace {

// The Sensor Bridge's host code sets this whatever the link's MTU; a smaller one tears frames.
constexpr uint32_t hsb_path_mtu = 4096;

bool leads_to(const lowlat_path &path, const std::optional<Peer> &peer) {
    if (!peer)
        return path.peer_qpn == 0;
    return Address::from_bytes(path.peer_gid) == peer->address && path.peer_qpn == peer->qpn &&
           path.peer_psn == peer->psn && (peer->mtu == 0 || peer->mtu == path.mtu);
}

bool operator==(const lowlat_path &one, const lowlat_path &other) {
    return std::memcmp(&one, &other, sizeof(one)) == 0;
}

// Switches and the NIC's filter pass a group's packets only while some socket is a member.
Fd become_member(const Address &group, uint32_t interface) {
    Fd socket(::socket(group.family(), SOCK_DGRAM | SOCK_CLOEXEC, 0));
    ip_mreqn ipv4{
        .imr_multiaddr = {}, .imr_address = {}, .imr_ifindex = static_cast<int>(interface)};
    ipv6_mreq ipv6{.ipv6mr_multiaddr = {}, .ipv6mr_interface = interface};
    std::memcpy(&ipv4.imr_multiaddr, group.bytes().data(), sizeof(ipv4.imr_multiaddr));
    std::memcpy(&ipv6.ipv6mr_multiaddr, group.gid.data(), group.gid.size());
    if (!socket ||
        (group.is_ipv4()
             ? setsockopt(socket.get(), IPPROTO_IP, IP_ADD_MEMBERSHIP, &ipv4, sizeof(ipv4))
             : setsockopt(socket.get(), IPPROTO_IPV6, IPV6_JOIN_GROUP, &ipv6, sizeof(ipv6))) != 0) {
        const int number = errno;
        throw Failure(Cause::failed, "cannot join {}: {}", group.text(), describe_errno(number));
    }
    return socket;
}

} // namespace

const RdmaPort &PortCache::of(const std::string &device) {
    if (!ports_.contains(device)) {
        require_descriptors(descriptors_to_work);
        ports_.emplace(device, read_rdma_port(device));
    }
    return ports_.at(device);
}

bool PortCache::is_online(uint32_t cpu) {
    if (!online_) {
        require_descriptors(1);
        online_ = CpuList::online();
    }
    return online_->contains(cpu);
}

NetworkLink link_of(const Observed &channel, const RdmaPort &port) {
    const auto gid = channel.path
                         ? std::ranges::find(port.gids, channel.path->gid_index, &Gid::index)
                         : port.gids.end();
    return NetworkLink::read(gid != port.gids.end() ? gid->interface : port.interface())
        .value_or(NetworkLink{});
}

uint32_t Paths::random_psn() { return random_() & 0xffffffU; }

lowlat_path Paths::path_to(const Bound &bound, const Peer &peer, const std::vector<Gid> &gids) {
    const Settings &settings = bound.wanted.settings;
    const std::string &device = bound.channel.queue->device;
    if (peer.mtu > bound.port.mtu)
        throw Failure(Cause::failed,
                      "mtu is {}, and the link of {} allows {}; a link MTU of 4200 allows 4096",
                      peer.mtu, device, bound.port.mtu);

    lowlat_path path =
        peer.qpn != 0 ? routes_.resolve(device, gids, peer) : routes_.without_peer(device, gids);
    path.mtu = peer.mtu != 0 ? peer.mtu : bound.port.mtu;
    if (settings.wire == LOWLAT_WIRE_HSB)
        path.mtu = hsb_path_mtu;
    path.qkey = settings.wire == LOWLAT_WIRE_UD ? settings.qkey : 0;
    path.traffic_class = static_cast<uint8_t>(settings.traffic_class);
    return path;
}

bool Paths::peer_has_moved(const Bound &bound, const lowlat_path &path) {
    std::vector<Gid> gids = bound.port.gids;
    std::erase_if(gids, [&](const Gid &gid) { return gid.index != path.gid_index; });
    try {
        const Peer peer{Address::from_bytes(path.peer_gid), path.peer_qpn};
        return !std::ranges::equal(path_to(bound, peer, gids).peer_mac, path.peer_mac);
    } catch (const Failure &) {
        return false; // A peer that does not answer for now has not moved.
    }
}

bool Paths::is_outdated(const Bound &bound, const lowlat_path &path) {
    const auto gid = std::ranges::find(bound.port.gids, path.gid_index, &Gid::index);
    if (gid == bound.port.gids.end() || gid->address != Address::from_bytes(path.local_gid))
        return true;
    const Settings &settings = bound.wanted.settings;
    if (settings.meets_peer())
        return path.mtu > bound.port.mtu || peer_has_moved(bound, path);
    // follow_peer() moves the other wires to their new path without a pause.
    return settings.wire == LOWLAT_WIRE_RC && path.mtu > bound.port.mtu;
}

bool Paths::drop_outdated_path(const Bound &bound) {
    const Observed &channel = bound.channel;
    if (!channel.path || !is_outdated(bound, *channel.path))
        return false;
    log("channel {}: its address, its MTU or its peer's MAC has changed", channel.name);
    bound.engine.connect(channel.name, std::nullopt);
    return true;
}

bool Paths::follow_peer(const Bound &bound) {
    const Observed &channel = bound.channel;
    const auto &peer = bound.wanted.peer();
    const bool stale = channel.path && !leads_to(*channel.path, peer);
    if (stale)
        bound.engine.connect(channel.name, std::nullopt);
    if (!peer && channel.settings.wire != LOWLAT_WIRE_UD)
        return false;

    // Only the user can tell whether the far end has started its numbering again too.
    if (channel.settings.wire == LOWLAT_WIRE_RC && bound.wanted.programmed_generation != 0) {
        // The old MAC may still work, as when a second router has taken the route.
        if (!stale && channel.path && peer_has_moved(bound, *channel.path))
            throw Failure(Cause::failed, "the peer's MAC has changed, and the connection still has "
                                         "the old one; start both ends again with `lowlatctl "
                                         "channel connect`");
        return false;
    }

    // Connecting resets the queue pair, so a path that is still right is left alone.
    const lowlat_path path = path_to(bound, peer.value_or(Peer{}), bound.port.gids);
    if (stale || !channel.path || !(path == *channel.path) ||
        channel.state == LOWLAT_STATE_FAILED || channel.settings.wire == LOWLAT_WIRE_RC)
        bound.engine.connect(channel.name, path);
    return peer.has_value();
}

void Paths::follow_packet_sizes(const Bound &bound) {
    const std::pair sizes(bound.wanted.packet_size(),
                          board::packet_size_for(link_of(bound.channel, bound.port).mtu));
    const auto told = packet_sizes_.find(bound.channel.name);
    if (told != packet_sizes_.end() && told->second == sizes)
        return;
    bound.engine.set_packet_sizes(bound.channel.name, {sizes.first, sizes.second});
    packet_sizes_[bound.channel.name] = sizes;
}

Paths::Datagrams &Paths::datagrams_of(const Observed &channel) {
    Datagrams &known = datagrams_[channel.name];
    if (known.generation != channel.generation)
        known = {channel.generation, {}, {}};
    return known;
}

void Paths::give_route(const Bound &bound, const Destination &destination, bool even_if_known) {
    auto &routes = datagrams_of(bound.channel).routes;
    const lowlat_path path =
        path_to(bound, {Address{destination.first}, destination.second}, bound.port.gids);
    const auto known = routes.find(destination);
    if (!even_if_known && known != routes.end() && known->second == path)
        return;

    lowlat_path route = path;
    route.local_psn = random_psn();
    bound.engine.set_route(bound.channel.name, route);
    if (known != routes.end() || routes.size() < LOWLAT_MAX_PEERS)
        routes[destination] = path;
}

void Paths::give_wanted_route(const Bound &bound) {
    if (const auto &wanted = bound.channel.wanted)
        give_route(bound, {Address::from_bytes(wanted->gid).gid, wanted->qpn}, true);
}

void Paths::join_groups(const Bound &bound) {
    const auto &groups = bound.wanted.settings.multicast;
    auto &memberships = datagrams_of(bound.channel).memberships;
    while (memberships.size() < groups.size()) {
        const Address &group = groups.at(memberships.size());
        const Gid gid = routes_.gid_for(bound.channel.queue->device, bound.port.gids, group);
        lowlat_address address{.gid = {}, .qpn = LOWLAT_MULTICAST_QPN, .reserved = 0};
        std::ranges::copy(group.gid, std::begin(address.gid));
        bound.engine.join(bound.channel.name, address);
        memberships.push_back(become_member(group, gid.interface));
    }
}

void Paths::follow_datagrams(const Bound &bound) {
    join_groups(bound);

    // The engine has the last word: it drops routes, and keeps those that an earlier lowlatd gave.
    auto &routes = datagrams_of(bound.channel).routes;
    if (const auto addresses = bound.engine.destinations(bound.channel.name)) {
        auto given = std::exchange(routes, {});
        for (const lowlat_address &address : *addresses) {
            const Destination destination(Address::from_bytes(address.gid).gid, address.qpn);
            routes[destination] = given[destination];
        }
    }
    for (const auto &[destination, route] : std::map(routes)) {
        try {
            if (path_to(bound, {Address{destination.first}, destination.second}, bound.port.gids) ==
                route)
                continue;
        } catch (const Failure &) {
            continue; // Its neighbour entry has aged out, which says nothing against the route.
        }
        give_route(bound, destination, false);
    }
    give_wanted_route(bound);
    const auto &path = bound.channel.path;
    if (path && path->peer_qpn != 0)
        give_route(bound, {Address::from_bytes(path->peer_gid).gid, path->peer_qpn}, false);
}

Greeting::End Paths::own_end(const Observed &channel, const Settings &settings,
                             const Address &near) {
    Greeting::End end;
    end.wire = wire_name(settings.wire);
    end.slot_size = settings.slot_size;
    end.qkey = settings.wire == LOWLAT_WIRE_UD ? settings.qkey : 0;
    if (!channel.queue)
        return end;

    const RdmaPort port = PortCache().of(channel.queue->device);
    for (const Gid &gid : rank_gids(port.gids, std::nullopt))
        end.gids.insert(gid.address == near ? end.gids.begin() : end.gids.end(), gid.address);
    end.gids.resize(std::min(end.gids.size(), Greeting::most_gids));
    end.mtu = port.mtu;
    end.qpn = channel.queue->qpn;
    end.psn = random_psn();
    if (channel.path && channel.state != LOWLAT_STATE_FAILED) {
        end.psn = channel.path->local_psn;
        end.peer_qpn = channel.path->peer_qpn;
        end.peer_psn = channel.path->peer_psn;
    }
    return end;
}

lowlat_path Paths::path_between(const Bound &bound, const Greeting::End &ours,
                                const Greeting::End &theirs) {
    const bool listens = bound.wanted.settings.listen.has_value();
    const GidPair pair = listens ? choose_gids(ours, theirs) : choose_gids(theirs, ours);
    std::vector<Gid> gids = bound.port.gids;
    std::erase_if(gids, [&](const Gid &gid) {
        return gid.address != (listens ? pair.listener : pair.dialler);
    });

    const Peer peer{listens ? pair.dialler : pair.listener, theirs.qpn, theirs.psn,
                    std::min(ours.mtu, theirs.mtu)};
    lowlat_path path = path_to(bound, peer, gids);
    path.local_psn = ours.psn;
    return path;
}

std::string describe_fault(const Observed &channel) {
    const uint32_t mtu = channel.path ? channel.path->mtu : 0;
    switch (channel.fault) {
    case LOWLAT_FAULT_TOO_LONG:
        return fmt::format("the peer sent a message longer than the {}-byte slots",
                           channel.settings.slot_size);
    case LOWLAT_FAULT_REFUSED:
        return fmt::format("the peer refused a message, so its slots may be smaller than our {} "
                           "bytes, or its path MTU other than our {}",
                           channel.settings.slot_size, mtu);
    case LOWLAT_FAULT_UNANSWERED:
        return fmt::format("{} stopped answering",
                           channel.path ? Address::from_bytes(channel.path->peer_gid).text() : "");
    default:
        return fmt::format("the queue pair failed; the peer's messages must fit {} bytes, and its "
                           "path MTU must be {}",
                           channel.settings.slot_size, mtu);
    }
}

} // namespace lowlat
