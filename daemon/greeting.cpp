// SPDX-License-Identifier: MIT
#include "daemon/greeting.hpp"

#include "common/util/failure.hpp"

#include <lowlat/abi/channel.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <bit>

namespace lowlat {
namespace {

using Document = nlohmann::json;

constexpr uint32_t max_24_bits = 0xffffff;
constexpr size_t longest_problem = 512;
constexpr int deepest = 4;

[[noreturn]] void refuse(const char *field) {
    throw Failure(Cause::invalid, "the peer's greeting has no valid '{}'", field);
}

uint32_t number(const Document &object, const char *field, uint32_t most) {
    const auto found = object.find(field);
    if (found == object.end() || !found->is_number_unsigned() || found->get<uint64_t>() > most)
        refuse(field);
    return found->get<uint32_t>();
}

std::string text(const Document &object, const char *field) {
    const auto found = object.find(field);
    if (found == object.end() || !found->is_string())
        refuse(field);
    return found->get<std::string>();
}

std::vector<Address> gids(const Document &object) {
    const auto found = object.find("gids");
    if (found == object.end() || !found->is_array() || found->size() > Greeting::most_gids)
        refuse("gids");
    std::vector<Address> result;
    for (const Document &item : *found) {
        const auto gid = Address::parse(item.is_string() ? item.get<std::string>() : "");
        if (!gid || !gid->is_unicast())
            refuse("gids");
        result.push_back(*gid);
    }
    return result;
}

Greeting::End parse_end(const Document &object) {
    Greeting::End end{.wire = text(object, "wire"),
                      .slot_size = number(object, "slot_size", UINT32_MAX),
                      .qkey = number(object, "qkey", UINT32_MAX),
                      .mtu = number(object, "mtu", LOWLAT_MAX_DATAGRAM),
                      .gids = gids(object),
                      .qpn = number(object, "qpn", max_24_bits - 1),
                      .psn = number(object, "psn", max_24_bits),
                      .peer_qpn = number(object, "peer_qpn", max_24_bits),
                      .peer_psn = number(object, "peer_psn", max_24_bits)};
    if (end.qpn == 1)
        refuse("qpn");
    if (end.qpn != 0 && (end.mtu < 256 || !std::has_single_bit(end.mtu)))
        refuse("mtu");
    return end;
}

std::string list_text(const std::vector<Address> &addresses) {
    std::vector<std::string> texts(addresses.size());
    std::ranges::transform(addresses, texts.begin(), &Address::text);
    return texts.empty() ? "none" : fmt::format("{}", fmt::join(texts, ", "));
}

} // namespace

Greeting Greeting::parse(std::string_view line) {
    const auto is_shallow = [](int depth, auto /*event*/, Document & /*parsed*/) {
        return depth <= deepest;
    };
    const Document json =
        line.size() > longest_line ? Document() : Document::parse(line, is_shallow, false);
    if (!json.is_object() || !json.contains("lowlat"))
        throw Failure(Cause::invalid, "the peer is not a lowlatd; it said {}", quote(line));
    if (const uint32_t theirs = number(json, "lowlat", UINT32_MAX); theirs != version)
        throw Failure(Cause::invalid,
                      "one lowlatd speaks version {} of the greeting, and the other version {}; "
                      "upgrade the older",
                      theirs, version);

    Greeting greeting;
    const std::string step = text(json, "step");
    if (step != "check" && step != "join")
        refuse("step");
    greeting.step = step == "join" ? Step::join : Step::check;
    if (json.contains("end"))
        greeting.end = parse_end(json["end"]);
    if (json.contains("problem"))
        greeting.problem = printable(text(json, "problem").substr(0, longest_problem));
    if (!greeting.end && greeting.problem.empty())
        refuse("end");
    return greeting;
}

std::string Greeting::line() const {
    Document json = {{"lowlat", version}, {"step", step == Step::join ? "join" : "check"}};
    if (!problem.empty())
        json["problem"] = problem.substr(0, longest_problem);
    if (end) {
        std::vector<std::string> addresses(end->gids.size());
        std::ranges::transform(end->gids, addresses.begin(), &Address::text);
        json["end"] = {
            {"wire", end->wire}, {"slot_size", end->slot_size}, {"qkey", end->qkey},
            {"mtu", end->mtu},   {"gids", addresses},           {"qpn", end->qpn},
            {"psn", end->psn},   {"peer_qpn", end->peer_qpn},   {"peer_psn", end->peer_psn}};
    }
    return json.dump(-1, ' ', true, Document::error_handler_t::replace) + "\n";
}

void check_ends_match(const Greeting::End &listener, const Greeting::End &dialler) {
    const auto differ = [](const char *setting, const auto &listeners, const auto &diallers) {
        throw Failure(Cause::invalid,
                      "the listening end has {0} {1} and the dialling end has {0} {2}; make them "
                      "the same",
                      setting, listeners, diallers);
    };
    if (listener.wire != dialler.wire)
        differ("wire", quote(listener.wire), quote(dialler.wire));
    if (listener.slot_size != dialler.slot_size)
        differ("slot_size", listener.slot_size, dialler.slot_size);
    if (listener.qkey != dialler.qkey)
        differ("qkey", fmt::format("{:#x}", listener.qkey), fmt::format("{:#x}", dialler.qkey));
}

bool are_connected(const Greeting::End &one, const Greeting::End &other) {
    return one.qpn != 0 && other.qpn != 0 && one.peer_qpn == other.qpn &&
           other.peer_qpn == one.qpn && one.peer_psn == other.psn && other.peer_psn == one.psn;
}

GidPair choose_gids(const Greeting::End &listener, const Greeting::End &dialler) {
    for (const Address &ours : listener.gids) {
        const Address *nearest = nullptr;
        for (const Address &theirs : dialler.gids)
            if (theirs.is_ipv4() == ours.is_ipv4() &&
                theirs.is_link_local() == ours.is_link_local() &&
                (nearest == nullptr || ours.common_prefix(theirs) > ours.common_prefix(*nearest)))
                nearest = &theirs;
        if (nearest != nullptr)
            return {ours, *nearest};
    }
    throw Failure(Cause::failed,
                  "the two devices have no RoCEv2 addresses of one kind: the listening end has {}, "
                  "and the dialling end {}",
                  list_text(listener.gids), list_text(dialler.gids));
}

} // namespace lowlat
