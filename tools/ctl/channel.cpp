// SPDX-License-Identifier: MIT
#include "common/host/check.hpp"
#include "common/report/text.hpp"
#include "common/util/units.hpp"
#include "tools/ctl/commands.hpp"
#include "tools/ctl/daemon_client.hpp"

#include <nlohmann/json.hpp>

#include <chrono>
#include <thread>

namespace lowlat {
namespace {

// Long enough for ARP to ask three times.
constexpr std::chrono::milliseconds peer_patience(3500);
constexpr std::chrono::milliseconds peer_poll(50);

std::string peer_text(const ChannelInfo &info) {
    if (!info.peer)
        return "-";
    return fmt::format("{} QP {}", *info.peer, info.peer_qpn.value_or(0));
}

std::string hex(uint64_t value) { return fmt::format("{0} ({0:#x})", value); }

std::vector<Row> details(const ChannelInfo &info) {
    std::vector<Row> rows = {{"name", info.name}, {"state", info.state}};
    if (info.detail)
        rows.push_back({"detail", *info.detail});
    rows.push_back({"generation", std::to_string(info.generation)});
    rows.push_back({"wire", info.wire + (info.metadata ? ", with metadata" : "") +
                                (info.reflect ? ", reflecting" : "")});
    if (info.device)
        rows.push_back({"device", *info.device});
    if (info.datapath)
        rows.push_back({"datapath", info.datapath_text()});
    if (info.completion_error)
        rows.push_back({"last error", *info.completion_error});
    if (info.qpn) {
        rows.push_back({"qpn", hex(*info.qpn)});
        rows.push_back({"psn", std::to_string(info.psn.value_or(0))});
        rows.push_back({"gid", info.gid.value_or("none: the device has no address")});
    }
    if (info.base) {
        rows.push_back(
            {"rkey", info.rkey ? hex(*info.rkey) : "shown only to those who may attach"});
        rows.push_back({"base", std::to_string(*info.base)});
    }
    if (info.qkey)
        rows.push_back({"qkey", hex(*info.qkey)});
    if (info.mtu)
        rows.push_back(
            {"path", fmt::format("MTU {}, traffic class {}", *info.mtu, info.traffic_class)});
    for (const auto &[label, value] :
         {std::pair("listen", info.listen), std::pair("allow", info.allow),
          std::pair("dial", info.dial), std::pair("multicast", info.multicast)})
        if (value)
            rows.push_back({label, *value});
    rows.push_back({"slots", fmt::format("{} of {} bytes", info.slots, info.slot_size)});
    rows.push_back({"stride", std::to_string(info.stride)});
    if (info.peer)
        rows.push_back({"peer", peer_text(info) + (info.peer_mac ? " at " + *info.peer_mac : "")});
    rows.push_back({"poller", fmt::format("{} engine, CPU {}, batch {}, idle {}", info.engine,
                                          info.cpu, info.batch,
                                          info.idle_ns ? write_duration(*info.idle_ns) : "never")});
    if (info.turnaround_budget_ns)
        rows.push_back({"budget", write_duration(*info.turnaround_budget_ns)});
    rows.push_back({"memory", show_size(info.memory_bytes)});
    rows.push_back({"open to", "root" + (info.user ? ", user " + *info.user : "") +
                                   (info.group ? ", group " + *info.group : "")});
    rows.push_back({"attached", info.attached ? info.attached->text() : "-"});
    if (info.file)
        rows.push_back({"file", *info.file});
    return rows;
}

void print_json(const Json &json) { fmt::print("{}\n", json.dump(2)); }

// After a change: gives a peer a moment to answer, and says so if it has not. Returns whether up.
bool settle(DaemonClient &daemon, ChannelInfo info, bool json) {
    const auto deadline = std::chrono::steady_clock::now() + peer_patience;
    const bool seeks_peer = info.peer || info.dial;
    while (seeks_peer && info.state != "up" && std::chrono::steady_clock::now() < deadline) {
        std::this_thread::sleep_for(peer_poll);
        info = daemon.call<ChannelInfo>("GetChannel", info.name);
    }
    if (json)
        print_json(info);
    if (info.state != "up" && (seeks_peer || info.state != "ready" ||
                               (info.listen && info.detail.value_or("").starts_with("cannot"))))
        fmt::print(stderr, "lowlatctl: channel '{}' is {}, and lowlatd keeps trying: {}\n",
                   info.name, info.state, info.detail.value_or("see: journalctl -u lowlatd"));
    return info.state == "up";
}

} // namespace

int channel_add(const Arguments &arguments) {
    // lowlatd checks too, but could not name the flag.
    check_against_host(Settings::from_words(arguments.words));
    DaemonClient daemon;
    settle(daemon,
           daemon.call<ChannelInfo>("AddChannel", arguments.name, arguments.words, arguments.save),
           arguments.json);
    return 0;
}

int channel_connect(const Arguments &arguments) {
    const Words peer = Peer::from_only_words(arguments.words).to_words();
    DaemonClient daemon;
    auto info = daemon.call<ChannelInfo>("ConnectChannel", arguments.name, peer, arguments.save);
    return settle(daemon, std::move(info), arguments.json) ? 0 : 1;
}

int channel_remove(const Arguments &arguments) {
    const auto file =
        DaemonClient().call<std::string>("RemoveChannel", arguments.name, arguments.save);
    if (!file.empty())
        fmt::print(stderr, "lowlatctl: channel '{}' will return when lowlatd next reads {}\n",
                   arguments.name, file);
    return 0;
}

int channel_list(const Arguments &arguments) {
    const auto channels = DaemonClient().call<std::vector<ChannelInfo>>("ListChannels");
    if (arguments.json) {
        print_json({{"channels", channels}});
        return 0;
    }
    std::vector<Row> rows = {
        {"CHANNEL", "STATE", "WIRE", "DEVICE", "CPU", "SLOTS", "SIZE", "PEER", "ATTACHED"}};
    for (const auto &each : channels)
        rows.push_back({each.name, each.state, each.wire, each.device.value_or("-"),
                        std::to_string(each.cpu), std::to_string(each.slots),
                        std::to_string(each.slot_size), peer_text(each),
                        each.attached ? each.attached->text() : "-"});
    fmt::print("{}", format_table(rows));
    return 0;
}

int channel_show(const Arguments &arguments) {
    const auto info = DaemonClient().call<ChannelInfo>("GetChannel", arguments.name);
    if (arguments.json)
        print_json(info);
    else
        fmt::print("{}", format_table(details(info)));
    return 0;
}

} // namespace lowlat
