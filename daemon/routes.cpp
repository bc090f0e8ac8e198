// SPDX-License-Identifier: MIT
#include "daemon/routes.hpp"

#include "daemon/socket_address.hpp"

#include <boost/asio/ip/udp.hpp>
#include <netlink/route/addr.h>
#include <netlink/route/link.h>
#include <netlink/route/neighbour.h>

#include <algorithm>
#include <sys/socket.h>

namespace lowlat {
namespace {

using NetlinkAddress = Handle<nl_addr, nl_addr_put>;
using Cache = Handle<nl_cache, nl_cache_free>;
using Neighbour = Handle<rtnl_neigh, rtnl_neigh_put>;

// Anybody can send a datagram from a new address.
constexpr size_t most_next_hops = 65536;
constexpr uint8_t hop_limit = 64;

NetlinkAddress to_netlink(const Address &address) {
    return NetlinkAddress(
        nl_addr_build(address.family(), address.bytes().data(), address.bytes().size()));
}

std::span<const uint8_t> bytes_of(const nl_addr *address) {
    if (address == nullptr)
        return {};
    return {static_cast<const uint8_t *>(nl_addr_get_binary_addr(address)),
            nl_addr_get_len(address)};
}

std::optional<std::array<uint8_t, 6>> to_mac(const nl_addr *address) {
    std::array<uint8_t, 6> mac{};
    if (bytes_of(address).size() != mac.size())
        return std::nullopt;
    std::ranges::copy(bytes_of(address), mac.begin());
    return mac;
}

std::optional<Address> address_in(nlmsghdr *message, int header_size, int type) {
    const nlattr *attribute = nlmsg_find_attr(message, header_size, type);
    if (attribute == nullptr)
        return std::nullopt;
    return Address::from_bytes({static_cast<const uint8_t *>(nla_data(attribute)),
                                static_cast<size_t>(nla_len(attribute))});
}

const ndmsg &neighbour_in(nlmsghdr *message) { return *static_cast<ndmsg *>(nlmsg_data(message)); }

std::optional<std::array<uint8_t, 6>> usable_mac(nlmsghdr *message) {
    constexpr unsigned usable =
        NUD_PERMANENT | NUD_NOARP | NUD_REACHABLE | NUD_STALE | NUD_DELAY | NUD_PROBE;
    const nlattr *link = nlmsg_find_attr(message, sizeof(ndmsg), NDA_LLADDR);
    std::array<uint8_t, 6> mac{};
    if ((neighbour_in(message).ndm_state & usable) == 0 || link == nullptr ||
        nla_len(link) != mac.size())
        return std::nullopt;
    nla_memcpy(mac.data(), link, mac.size());
    return mac;
}

std::string interface_name(NetlinkSocket &socket, uint32_t index) {
    rtnl_link *found = nullptr;
    if (rtnl_link_get_kernel(socket.get(), static_cast<int>(index), nullptr, &found) < 0)
        return "INTERFACE";
    const Handle<rtnl_link, rtnl_link_put> link(found);
    return printable(rtnl_link_get_name(link.get()));
}

std::array<uint8_t, 6> group_mac(const Address &group) {
    const auto &gid = group.gid;
    if (group.is_ipv4())
        return {0x01, 0x00, 0x5e, static_cast<uint8_t>(gid[13] & 0x7fU), gid[14], gid[15]};
    return {0x33, 0x33, gid[12], gid[13], gid[14], gid[15]};
}

// An empty datagram to the discard port, so that the kernel asks for the neighbour's MAC.
void knock(const Address &neighbour, uint32_t interface) {
    constexpr uint16_t discard_port = 9;
    const Fd socket(::socket(neighbour.family(), SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
    const auto to = to_asio<asio::ip::udp>({neighbour, discard_port});
    if (setsockopt(socket.get(), SOL_SOCKET, SO_BINDTOIFINDEX, &interface, sizeof(interface)) == 0)
        sendto(socket.get(), "", 0, MSG_DONTROUTE, to.data(), static_cast<socklen_t>(to.size()));
}

lowlat_path path_from(const Gid &gid) {
    lowlat_path path{};
    std::ranges::copy(gid.address.gid, std::begin(path.local_gid));
    path.hop_limit = hop_limit;
    path.gid_index = gid.index;
    return path;
}

lowlat_path path_from(const Gid &gid, const Peer &peer, const std::array<uint8_t, 6> &mac) {
    lowlat_path path = path_from(gid);
    std::ranges::copy(peer.address.gid, std::begin(path.peer_gid));
    std::ranges::copy(mac, std::begin(path.peer_mac));
    path.peer_qpn = peer.qpn;
    path.peer_psn = peer.psn;
    return path;
}

} // namespace

Routes::Routes() : requests_(NETLINK_ROUTE), events_(NETLINK_ROUTE) {
    for (const int group : {RTNLGRP_LINK, RTNLGRP_NEIGH, RTNLGRP_IPV4_IFADDR, RTNLGRP_IPV4_ROUTE,
                            RTNLGRP_IPV6_IFADDR, RTNLGRP_IPV6_ROUTE})
        events_.subscribe(group);
}

Routes::News Routes::news_of(nlmsghdr *event) {
    if (event->nlmsg_type != RTM_NEWNEIGH && event->nlmsg_type != RTM_DELNEIGH)
        return News::changed;
    const auto address = address_in(event, sizeof(ndmsg), NDA_DST);
    const auto interface = static_cast<uint32_t>(neighbour_in(event).ndm_ifindex);
    const auto known = address ? next_hops_.find({address->gid, interface}) : next_hops_.end();
    if (known == next_hops_.end())
        return News::none;
    const auto mac = event->nlmsg_type == RTM_NEWNEIGH ? usable_mac(event) : std::nullopt;
    if (std::exchange(known->second, mac) != mac)
        return News::changed;
    if (!mac)
        return News::retry_due;
    return neighbour_in(event).ndm_state == NUD_STALE ? News::check_due : News::none;
}

Routes::News Routes::read_events() {
    News news = News::none;
    const bool complete =
        events_.read_events([&](nlmsghdr *event) { news = std::max(news, news_of(event)); });
    if (!complete)
        next_hops_.clear();
    return complete ? news : News::changed;
}

std::optional<Routes::Route> Routes::look_up(const Address &peer, uint32_t interface) {
    const NetlinkMessage query(nlmsg_alloc_simple(RTM_GETROUTE, 0));
    rtmsg header{};
    header.rtm_family = static_cast<uint8_t>(peer.family());
    header.rtm_dst_len = static_cast<uint8_t>(8 * peer.bytes().size());
    check_netlink(nlmsg_append(query.get(), &header, sizeof(header), NLMSG_ALIGNTO));
    check_netlink(nla_put_addr(query.get(), RTA_DST, to_netlink(peer).get()));
    if (interface != 0)
        check_netlink(nla_put_u32(query.get(), RTA_OIF, interface));

    std::optional<Route> route;
    requests_.request(query, [&](nlmsghdr *reply) {
        const nlattr *output = nlmsg_find_attr(reply, sizeof(rtmsg), RTA_OIF);
        route = Route{.local = static_cast<rtmsg *>(nlmsg_data(reply))->rtm_type == RTN_LOCAL,
                      .interface = output != nullptr ? nla_get_u32(output) : 0,
                      .source = address_in(reply, sizeof(rtmsg), RTA_PREFSRC),
                      .gateway = address_in(reply, sizeof(rtmsg), RTA_GATEWAY)};
    });
    return route;
}

// The peer is on this host, perhaps on another port; nobody would answer ARP for it.
std::optional<Routes::Mac> Routes::own_mac(const Address &address) {
    nl_cache *allocated = nullptr;
    check_netlink(rtnl_addr_alloc_cache(requests_.get(), &allocated));
    const Cache cache(allocated);

    for (nl_object *each = nl_cache_get_first(cache.get()); each != nullptr;
         each = nl_cache_get_next(each)) {
        auto *entry = reinterpret_cast<rtnl_addr *>(each);
        if (!std::ranges::equal(bytes_of(rtnl_addr_get_local(entry)), address.bytes()))
            continue;
        rtnl_link *found = nullptr;
        check_netlink(
            rtnl_link_get_kernel(requests_.get(), rtnl_addr_get_ifindex(entry), nullptr, &found));
        const Handle<rtnl_link, rtnl_link_put> link(found);
        return to_mac(rtnl_link_get_addr(link.get()));
    }
    return std::nullopt;
}

std::optional<Routes::Mac> Routes::known_mac(const Address &address, uint32_t interface) {
    const NetlinkMessage query(nlmsg_alloc_simple(RTM_GETNEIGH, 0));
    ndmsg header{};
    header.ndm_family = static_cast<uint8_t>(address.family());
    header.ndm_ifindex = static_cast<int>(interface);
    check_netlink(nlmsg_append(query.get(), &header, sizeof(header), NLMSG_ALIGNTO));
    check_netlink(nla_put_addr(query.get(), NDA_DST, to_netlink(address).get()));

    std::optional<Mac> mac;
    requests_.request(query, [&](nlmsghdr *reply) {
        mac = usable_mac(reply);
        // RoCE bypasses the kernel, which checks a MAC only when it has something to send there.
        if (neighbour_in(reply).ndm_state == NUD_STALE)
            knock(address, interface);
    });
    if (next_hops_.size() == most_next_hops)
        next_hops_.clear();
    // Only an event may change it, or one that is still queued would seem to be no news.
    next_hops_.try_emplace({address.gid, interface}, mac);
    return mac;
}

std::optional<Routes::Mac> Routes::neighbour_mac(const Address &address, uint32_t interface) {
    if (const auto mac = known_mac(address, interface))
        return mac;

    // Have the kernel ask. On a link without ARP, that fills the entry at once.
    const Neighbour probe(rtnl_neigh_alloc());
    rtnl_neigh_set_ifindex(probe.get(), static_cast<int>(interface));
    check_netlink(rtnl_neigh_set_dst(probe.get(), to_netlink(address).get()));
    rtnl_neigh_set_flags(probe.get(), NTF_USE);
    // Only for a new entry: NTF_USE would undo a permanent one that was made a moment ago.
    if (rtnl_neigh_add(requests_.get(), probe.get(), NLM_F_CREATE | NLM_F_EXCL) < 0)
        knock(address, interface);
    return known_mac(address, interface);
}

Gid Routes::gid_for(const std::string &device, const std::vector<Gid> &gids,
                    const std::optional<Address> &peer) {
    const auto candidates = rank_gids(gids, peer);
    if (candidates.empty())
        throw Failure(Cause::failed,
                      "{} has no RoCEv2 address{}; give it one with: sudo ip "
                      "address add ADDRESS/PREFIX dev {}",
                      device, peer ? " that can reach " + peer->text() : "",
                      interface_name(requests_, gids.empty() ? 0 : gids.front().interface));
    return candidates.front();
}

lowlat_path Routes::without_peer(const std::string &device, const std::vector<Gid> &gids) {
    return path_from(gid_for(device, gids, std::nullopt));
}

lowlat_path Routes::resolve(const std::string &device, const std::vector<Gid> &gids,
                            const Peer &peer) {
    const Gid nearest = gid_for(device, gids, peer.address);
    if (peer.address.is_multicast())
        return path_from(nearest, peer, group_mac(peer.address));
    const auto candidates = rank_gids(gids, peer.address);

    // The host's own choice of source is best, if this device has it.
    auto route = look_up(peer.address, 0);
    const auto preferred = std::ranges::find_if(candidates, [&](const Gid &each) {
        return route && route->source == each.address && route->interface == each.interface;
    });
    const Gid &gid = preferred != candidates.end() ? *preferred : nearest;
    if (preferred == candidates.end() && !(route && route->local))
        route = look_up(peer.address, gid.interface);
    if (!route)
        throw Failure(Cause::failed, "no route to {0} through {1}; see: ip route get {0} oif {1}",
                      peer.address.text(), interface_name(requests_, gid.interface));

    const Address next_hop = route->gateway.value_or(peer.address);
    const auto mac = route->local ? own_mac(next_hop) : neighbour_mac(next_hop, gid.interface);
    if (!mac)
        throw Failure(Cause::failed, "waiting for {0} to answer on {1}; try: ping -I {1} {0}",
                      next_hop.text(), interface_name(requests_, gid.interface));
    return path_from(gid, peer, *mac);
}

} // namespace lowlat
