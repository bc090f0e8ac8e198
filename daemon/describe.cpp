// SPDX-License-Identifier: MIT
#include "daemon/describe.hpp"

namespace lowlat {
namespace {

std::optional<std::string> unless_empty(const std::string &text) {
    return text.empty() ? std::nullopt : std::optional(text);
}

std::optional<std::string> detail(const Observed &channel, const Wanted &wanted,
                                  const std::optional<std::string> &problem) {
    if (channel.state == LOWLAT_STATE_DOWN && channel.queue)
        return fmt::format("the link of {} is down; see: rdma link",
                           printable(channel.queue->device));
    if (problem)
        return problem;
    if (const auto &listen = wanted.settings.listen; listen && channel.state == LOWLAT_STATE_READY)
        return fmt::format("waiting for the other end to dial {}", listen->text());
    if (wanted.settings.meets_peer())
        return std::nullopt;
    if (channel.settings.wire == LOWLAT_WIRE_RC && wanted.programmed_generation != 0 &&
        channel.state != LOWLAT_STATE_UP)
        return fmt::format("{}; start both ends again with `lowlatctl channel connect`",
                           channel.path ? describe_fault(channel) : "the QP has changed");
    if (channel.state == LOWLAT_STATE_READY && !wanted.peer())
        return fmt::format("no peer; give it one with: lowlatctl channel connect {} --peer IP "
                           "--qpn N",
                           channel.name);
    if (wanted.programmed_generation != 0 && wanted.programmed_generation != channel.generation)
        return "the QP number or rkey has changed, so the peer needs reprogramming; "
               "`lowlatctl channel connect` clears this note";
    return std::nullopt;
}

} // namespace

ChannelInfo describe(const Observed &channel, const Wanted &wanted,
                     const std::optional<std::string> &problem, const Caller &caller,
                     PortCache &ports) {
    const auto &peer = wanted.peer();
    ChannelInfo info = channel.info();
    info.detail = detail(channel, wanted, problem);
    info.engine = wanted.settings.engine;
    info.user = unless_empty(wanted.settings.user);
    info.group = unless_empty(attach_group(wanted.settings));
    info.file = unless_empty(wanted.file);
    const Words words = wanted.settings.to_words();
    for (const auto &[key, field] :
         {std::pair("listen", &info.listen), std::pair("dial", &info.dial),
          std::pair("allow", &info.allow), std::pair("multicast", &info.multicast)})
        if (words.contains(key))
            *field = words.at(key);
    info.traffic_class = wanted.settings.traffic_class;
    if (wanted.settings.wire == LOWLAT_WIRE_UD)
        info.qkey = wanted.settings.qkey;
    if (!info.device)
        info.device = unless_empty(wanted.settings.device);
    if (peer) {
        info.peer = peer->address.text();
        info.peer_qpn = peer->qpn;
    }
    if (!may_attach(caller, wanted.settings))
        info.rkey.reset();

    if (channel.queue && !channel.path) {
        try {
            const auto ranked = rank_gids(ports.of(channel.queue->device).gids,
                                          peer ? std::optional(peer->address) : std::nullopt);
            if (!ranked.empty()) {
                info.gid = ranked.front().address.gid_text();
                info.gid_index = ranked.front().index;
            }
        } catch (const Failure &failure) {
            info.detail = failure.what();
        }
    }
    return info;
}

} // namespace lowlat
