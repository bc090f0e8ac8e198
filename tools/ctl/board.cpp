// SPDX-License-Identifier: MIT
// `lowlatctl board list`. It listens for itself, so it needs neither lowlatd nor root.
#include "common/board/listener.hpp"
#include "common/host/links.hpp"
#include "common/host/rdma.hpp"
#include "common/report/json.hpp"
#include "common/report/text.hpp"
#include "common/util/units.hpp"
#include "tools/ctl/commands.hpp"

#include <algorithm>
#include <chrono>
#include <poll.h>

namespace lowlat {
namespace {

using Clock = std::chrono::steady_clock;

// Two broadcasts, in case one is lost.
constexpr uint64_t usual_listening_ns = 2'200'000'000;
constexpr size_t most_boards = 1024;

struct Found {
    board::Announcement board;
    std::optional<std::string> interface, device;
    bool reachable = false; // the interface has an address on the board's subnet
};

Found locate(const board::Listener::Heard &heard) {
    Found found{heard.announcement, std::nullopt, rdma_device_on(heard.interface)};
    if (found.device)
        found.device = printable(*found.device);
    if (const auto link = NetworkLink::read(heard.interface))
        found.interface = printable(link->name);
    found.reachable = std::ranges::any_of(link_addresses(), [&](const LinkAddress &each) {
        return each.interface == heard.interface && each.subnet.contains(found.board.address);
    });
    return found;
}

// In the order of their addresses. One that several links hear is shown on each.
std::vector<Found> listen_for(std::chrono::nanoseconds time) {
    const board::Listener listener;
    std::map<std::pair<std::array<uint8_t, 16>, uint32_t>, board::Listener::Heard> latest;
    const auto start = Clock::now();
    while (Clock::now() - start < time) {
        pollfd readable{listener.fd(), POLLIN, 0};
        poll(&readable, 1, 50);
        for (const auto &heard : listener.read())
            if (latest.size() < most_boards)
                latest[{heard.announcement.address.gid, heard.interface}] = heard;
    }
    std::vector<Found> boards;
    boards.reserve(latest.size());
    for (const auto &[key, heard] : latest)
        boards.push_back(locate(heard));
    return boards;
}

void print_json(const std::vector<Found> &boards) {
    Json list = Json::array();
    for (const auto &[board, interface, device, reachable] : boards)
        list.push_back({{"address", board.address.text()},
                        {"port", board.port},
                        {"serial", board.serial},
                        {"version", board.version},
                        {"mac", board.mac},
                        {"type", board.type.empty() ? Json() : Json(board.type)},
                        {"device", or_null(device)},
                        {"interface", or_null(interface)},
                        {"reachable", reachable}});
    fmt::print("{}\n", Json{{"boards", list}}.dump(2));
}

void print_text(const std::vector<Found> &boards) {
    std::vector<Row> rows = {{"ADDRESS", "PORT", "SERIAL", "VERSION", "DEVICE", "INTERFACE"}};
    std::string notes;
    for (const auto &[board, interface, device, reachable] : boards) {
        rows.push_back({board.address.text(), std::to_string(board.port), board.serial,
                        fmt::format("{:#06x}", board.version), device.value_or("-"),
                        interface.value_or("-")});
        if (!reachable)
            notes += fmt::format("{0} has no address on the subnet of {1}; give it one with: sudo "
                                 "ip address add ADDRESS/PREFIX dev {0}\n",
                                 interface.value_or("-"), board.address.text());
    }
    fmt::print("{}{}{}", format_table(rows), notes.empty() ? "" : "\n", notes);
}

} // namespace

int board_list(const Arguments &arguments) {
    const uint64_t ns = arguments.timeout_ns.value_or(usual_listening_ns);
    const std::vector<Found> boards = listen_for(std::chrono::nanoseconds(ns));
    if (arguments.json)
        print_json(boards);
    else if (!boards.empty())
        print_text(boards);
    else
        fmt::print("No board was heard in {}. Check its cable, that the link is up, and that no "
                   "firewall drops broadcasts to UDP port {}.\n",
                   show_duration(ns), board::Listener::port);
    return 0;
}

} // namespace lowlat
