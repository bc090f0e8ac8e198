// SPDX-License-Identifier: MIT
// The input is a listener's line and a dialler's.
#include "daemon/greeting.hpp"

#include "tests/fuzz/target.hpp"

#include <nlohmann/json.hpp>

#include <set>

namespace lowlat::fuzz {
namespace {

using End = Greeting::End;

void check_end(const End &end, const nlohmann::json &said) {
    const std::vector<std::pair<const char *, uint32_t>> numbers = {{"slot_size", end.slot_size},
                                                                    {"qkey", end.qkey},
                                                                    {"mtu", end.mtu},
                                                                    {"qpn", end.qpn},
                                                                    {"psn", end.psn},
                                                                    {"peer_qpn", end.peer_qpn},
                                                                    {"peer_psn", end.peer_psn}};
    for (const auto &[field, value] : numbers)
        require(said.at(field).dump() == std::to_string(value), "a number is the one in the line");
    require(said.at("wire") == end.wire && said.at("gids").size() == end.gids.size(),
            "the wire and the GIDs are those in the line");

    require((end.qpn | end.psn | end.peer_qpn | end.peer_psn) >> 24U == 0,
            "QP numbers and PSNs have 24 bits");
    require(end.qpn != 1 && end.qpn != 0xffffff, "the QP is not one of the fabric's own");
    require(end.qpn == 0 || std::set<uint32_t>{256, 512, 1024, 2048, 4096}.contains(end.mtu),
            "an end with a device has one of RoCE's MTUs");
    require(end.gids.size() <= Greeting::most_gids &&
                std::ranges::none_of(end.gids, &Address::is_multicast),
            "the GIDs are few, and none is a group");
}

std::optional<End> read_end(std::string_view line) {
    auto greeting = unless_refused([&] { return Greeting::parse(line); });
    if (!greeting)
        return std::nullopt;
    require(line.size() <= Greeting::longest_line, "a greeting is within the limit");
    require(greeting->end || !greeting->problem.empty(), "a greeting has an end or a problem");
    require(is_printable(greeting->problem), "the problem is safe to print");
    const auto said = nlohmann::json::parse(line);
    require(said.at("lowlat") == Greeting::version, "the version is ours");
    require((said.at("step") == "join") == (greeting->step == Greeting::Step::join),
            "the step is the one in the line");
    if (!greeting->end)
        return std::nullopt;
    check_end(*greeting->end, said.at("end"));
    return greeting->end;
}

// Whatever lowlatd has to complain of, its peer can read the complaint and the end.
void check_round_trip(End end, std::string_view problem) {
    end.wire = "rc";
    const Greeting sent{Greeting::Step::join, end, std::string(problem)};
    const std::string line = sent.line();
    require(line.size() <= Greeting::longest_line && line.find('\n') == line.size() - 1,
            "a greeting is one line within the limit");
    const Greeting received = Greeting::parse(line);
    require(received.step == sent.step && received.end == sent.end, "an end survives its line");
    require(!is_printable(problem) || (problem.starts_with(received.problem) &&
                                       problem.empty() == received.problem.empty()),
            "the start of a problem survives its line");
}

bool are_of_one_kind(const Address &one, const Address &other) {
    return one.family() == other.family() && one.is_link_local() == other.is_link_local();
}

void check_meeting(const End &listener, const End &dialler) {
    const auto matched = unless_refused([&] { return check_ends_match(listener, dialler), true; });
    require(matched.has_value() ==
                (listener.wire == dialler.wire && listener.qkey == dialler.qkey &&
                 listener.slot_size == dialler.slot_size),
            "ends match if their settings do");
    require(are_connected(listener, dialler) == are_connected(dialler, listener),
            "both ends agree on whether they are connected");

    const auto pair = unless_refused([&] { return choose_gids(listener, dialler); }, Cause::failed);
    const auto usable = std::ranges::find_first_of(listener.gids, dialler.gids, are_of_one_kind);
    require(pair.has_value() == (usable != listener.gids.end()), "GIDs are chosen if any can be");
    require(!pair || (pair->listener == *usable && are_of_one_kind(*usable, pair->dialler) &&
                      std::ranges::count(dialler.gids, pair->dialler) != 0),
            "the pair is the listener's first usable GID, and one of the dialler's");
}

} // namespace

void check(std::string_view input) {
    const std::string_view first = input.substr(0, input.find('\n'));
    const std::string_view second = input.substr(std::min(first.size() + 1, input.size()));
    const auto listener = read_end(first);
    if (!listener)
        return;
    check_round_trip(*listener, second);
    if (const auto dialler = read_end(second))
        check_meeting(*listener, *dialler);
}

std::vector<std::string> seeds() {
    const std::string listener =
        R"({"lowlat":1,"step":"check","end":{"wire":"rc","slot_size":64,"qkey":0,"mtu":1024,)"
        R"("gids":["fe80::1","192.0.2.1"],"qpn":17,"psn":5,"peer_qpn":18,"peer_psn":16777215}})"
        "\n";
    const std::string dialler =
        R"({"lowlat":1,"step":"join","end":{"wire":"rc","slot_size":64,"qkey":0,"mtu":4096,"gids":)"
        R"(["2001:db8::2","192.0.2.2","192.0.2.130"],"qpn":18,"psn":16777215,"peer_qpn":17,)"
        R"("peer_psn":5}})";
    const std::string refusal =
        R"({"lowlat":1,"step":"join","problem":"no\u001b","x":[[[[[1]]]]]})";
    End stranger;
    stranger.wire = "rc";
    stranger.gids.assign(Greeting::most_gids, Address::parse("2001:db8::3").value());
    const std::string of_another_kind = Greeting{Greeting::Step::check, stranger, ""}.line();
    const std::string longest = std::string(Greeting::longest_line - dialler.size(), ' ') + dialler;
    return {listener + of_another_kind, longest, listener + dialler,
            listener + refusal,         refusal, listener + std::string(600, '\1')};
}

} // namespace lowlat::fuzz
