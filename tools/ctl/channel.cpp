// SPDX-License-Identifier: MIT
#include "common/host/check.hpp"
#include "common/host/rdma.hpp"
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

using Clock = std::chrono::steady_clock;

// lowlatd has done its part. Any other peer is the user's to program, perhaps only after this.
bool is_serving(const ChannelInfo &info) {
    return info.state == "up" && !(info.board && info.needs_reprogramming);
}

std::string state_text(const ChannelInfo &info) {
    return info.state + (info.needs_reprogramming ? ", needs reprogramming" : "");
}

std::string peer_text(const ChannelInfo &info) {
    if (!info.peer)
        return "-";
    return fmt::format("{} QP {}", *info.peer, info.peer_qpn.value_or(0));
}

std::string hex(uint64_t value) { return fmt::format("{0} ({0:#x})", value); }

// What the peer must know, and what is known of it.
void add_rows_for_peer(const ChannelInfo &info, std::vector<Row> &rows) {
    if (info.qpn && info.device != virtual_device) {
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
    if (info.board)
        rows.push_back(
            {"board", fmt::format("{}, sensor {}", *info.board, info.sensor.value_or(0))});
    if (info.packet_size)
        rows.push_back({"packets", fmt::format("{} bytes", *info.packet_size)});
    if (info.peer)
        rows.push_back({"peer", peer_text(info) + (info.peer_mac ? " at " + *info.peer_mac : "")});
}

void add_rows_for_applications(const ChannelInfo &info, std::vector<Row> &rows) {
    rows.push_back({"open to", "root" + (info.user ? ", user " + *info.user : "") +
                                   (info.group ? ", group " + *info.group : "")});
    if (info.workers > 1 || info.steer)
        rows.push_back(
            {"workers", fmt::format("{}, chosen by {}", info.workers,
                                    info.steer ? "bytes " + *info.steer : "the least in hand")});
    rows.push_back({"attached", info.attached ? info.attached->text() : "-"});
    for (size_t i = 1; i < info.holders.size(); i++)
        rows.push_back({"attached", info.holders[i].text()});
    for (const Holder &standby : info.standbys)
        rows.push_back({"standby", standby.text()});
}

std::vector<Row> details(const ChannelInfo &info) {
    std::vector<Row> rows = {{"name", info.name}, {"state", state_text(info)}};
    if (info.detail)
        rows.push_back({"detail", *info.detail});
    if (info.warning)
        rows.push_back({"warning", *info.warning});
    rows.push_back({"generation", std::to_string(info.generation)});
    rows.push_back({"wire", info.wire + (info.metadata ? ", with metadata" : "") +
                                (info.numbering == "page" ? ", numbered by page" : "") +
                                (info.reflect ? ", reflecting" : "")});
    if (info.device)
        rows.push_back({"device", *info.device});
    if (info.datapath)
        rows.push_back({"datapath", info.datapath_text()});
    if (info.completion_error)
        rows.push_back({"last error", *info.completion_error});
    add_rows_for_peer(info, rows);
    rows.push_back(
        {"poller",
         info.engine == "application"
             ? fmt::format("none: application engine, batch {}", info.batch)
             : fmt::format("{} engine, CPU {}, batch {}, idle {}", info.engine, info.cpu,
                           info.batch, info.idle_ns ? write_duration(*info.idle_ns) : "never")});
    if (info.turnaround_budget_ns)
        rows.push_back({"budget", write_duration(*info.turnaround_budget_ns)});
    if (info.deadline_ns)
        rows.push_back({"deadline", write_duration(*info.deadline_ns)});
    if (info.fallback)
        rows.push_back(
            {"fallback", *info.fallback +
                             (info.fallback_copy ? ", copy " + *info.fallback_copy : "") +
                             (info.fallback_when ? ", when " + *info.fallback_when : "")});
    rows.push_back({"memory", show_size(info.memory_bytes)});
    add_rows_for_applications(info, rows);
    if (info.file)
        rows.push_back({"file", *info.file});
    return rows;
}

void print_json(const Json &json) { fmt::print("{}\n", json.dump(2)); }

// After a change: gives a peer a moment to answer, and says so if it has not.
// Returns whether the channel is up, or lacks only its application.
bool settle(DaemonClient &daemon, ChannelInfo info, bool json) {
    const auto deadline = Clock::now() + peer_patience;
    const bool awaits_application = info.engine == "application" && !info.attached;
    const bool seeks_peer = (info.peer || info.dial) && !awaits_application;
    while (seeks_peer && !is_serving(info) && Clock::now() < deadline) {
        std::this_thread::sleep_for(peer_poll);
        info = daemon.call<ChannelInfo>("GetChannel", info.name);
    }
    if (json)
        print_json(info);
    if (awaits_application)
        return true;
    if (info.state != "up" && (seeks_peer || info.state != "ready" ||
                               (info.listen && info.detail.value_or("").starts_with("cannot"))))
        fmt::print(stderr, "lowlatctl: channel '{}' is {}, and lowlatd keeps trying: {}\n",
                   info.name, info.state, info.detail.value_or("see: journalctl -u lowlatd"));
    else if (info.board && info.detail)
        fmt::print(stderr, "lowlatctl: channel '{}': {}\n", info.name, *info.detail);
    return info.state == "up";
}

// Whether frames are coming now. One that came lately may have been the last of a test.
bool has_live_traffic(DaemonClient &daemon, const ChannelInfo &info) {
    const auto sample = [&] {
        return daemon.call<std::vector<ChannelStats>>("GetStats", info.name).at(0);
    };
    const auto arrivals = [](const ChannelStats &stats) {
        return stats.rx_messages.value_or(0) + stats.rx_dropped.value_or(0);
    };
    // A test's stand-in sends often, and a real peer perhaps only once a second.
    const std::chrono::milliseconds longest_gap(info.lent ? 100 : 1500);
    const ChannelStats first = sample();
    if (!info.peer || !first.last_message_age_ns)
        return false;
    const auto deadline =
        Clock::now() + longest_gap - std::chrono::nanoseconds(*first.last_message_age_ns);
    while (Clock::now() < deadline) {
        std::this_thread::sleep_for(peer_poll);
        if (arrivals(sample()) != arrivals(first))
            return true;
    }
    return false;
}

// Nothing once the channel serves. Units start in any order, so lowlatd and the channel may be yet
// to come.
std::optional<std::string> why_not_serving(DaemonClient &daemon, const std::string &name) {
    try {
        const auto info = daemon.call<ChannelInfo>("GetChannel", name);
        if (is_serving(info))
            return std::nullopt;
        return fmt::format("channel '{}' is {}{}", name, state_text(info),
                           info.detail ? ": " + *info.detail : "");
    } catch (const DaemonAbsent &absent) {
        return absent.what();
    } catch (const Failure &failure) {
        if (failure.cause() != Cause::not_found)
            throw;
        return failure.what();
    }
}

} // namespace

int channel_add(const Arguments &arguments) {
    Words words = arguments.words;
    if (words.contains("device"))
        words["device"] = device_without_port(words["device"]);
    // lowlatd checks too, but could not name the flag.
    check_against_host(Settings::from_words(words));
    DaemonClient daemon;
    auto info = daemon.call<ChannelInfo>("AddChannel", arguments.name, words, arguments.save);
    if (info.warning)
        fmt::print(stderr, "lowlatctl: warning: {}\n", *info.warning);
    settle(daemon, std::move(info), arguments.json);
    return 0;
}

int channel_connect(const Arguments &arguments) {
    const Words peer = Peer::from_only_words(arguments.words).to_words();
    DaemonClient daemon;
    auto info = daemon.call<ChannelInfo>("ConnectChannel", arguments.name, peer, arguments.save);
    return settle(daemon, std::move(info), arguments.json) ? 0 : 1;
}

int channel_set(const Arguments &arguments) {
    Words changes = arguments.words;
    for (const std::string &setting : arguments.command) {
        const size_t equals = setting.find('=');
        if (equals == std::string::npos)
            throw Failure(Cause::invalid, "{} is not a setting; use such as --batch 8 or batch=8",
                          quote(setting));
        std::string key = setting.substr(0, equals);
        std::ranges::replace(key, '-', '_');
        changes[key] = setting.substr(equals + 1);
    }
    if (changes.empty())
        throw Failure(Cause::invalid, "name a setting to change, such as --turnaround-budget 4us");
    const auto info =
        DaemonClient().call<ChannelInfo>("SetChannel", arguments.name, changes, arguments.save);
    if (arguments.json)
        print_json(info);
    return 0;
}

int channel_lend(const Arguments &arguments) {
    const Words stand_in = Peer::from_only_words(arguments.words).to_words();
    DaemonClient daemon;
    auto info = daemon.call<ChannelInfo>("GetChannel", arguments.name);
    if (info.wire == "hsb" && !info.board && has_live_traffic(daemon, info))
        throw Failure(Cause::busy,
                      "channel '{}' has live traffic from {}; stop that, or use another channel",
                      info.name, peer_text(info));

    info = daemon.call<ChannelInfo>("LendChannel", arguments.name, stand_in);
    if (info.lent_from)
        fmt::print(stderr, "lowlatctl: warning: channel '{}' is taken from its peer {} for now\n",
                   info.name, *info.lent_from);
    if (settle(daemon, std::move(info), false))
        return 0;
    daemon.call<ChannelInfo>("ReclaimChannel", arguments.name);
    return 1;
}

int channel_reclaim(const Arguments &arguments) {
    DaemonClient daemon;
    settle(daemon, daemon.call<ChannelInfo>("ReclaimChannel", arguments.name), false);
    return 0;
}

int channel_wait(const Arguments &arguments) {
    constexpr std::chrono::milliseconds interval(100);
    constexpr std::chrono::seconds before_explaining(10);
    const std::chrono::nanoseconds timeout(arguments.timeout_ns.value_or(INT64_MAX));
    const auto start = Clock::now();
    DaemonClient daemon;
    bool explained = false;
    while (const auto reason = why_not_serving(daemon, arguments.name)) {
        const auto waited = Clock::now() - start;
        if (waited >= timeout)
            throw Failure(Cause::failed, "timed out: {}", *reason);
        if (!arguments.timeout_ns && waited >= before_explaining && !std::exchange(explained, true))
            fmt::print(stderr, "lowlatctl: still waiting: {}\n", *reason);
        std::this_thread::sleep_for(interval);
    }
    return 0;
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
                        attached_text(each.attached, each.holders.size(), each.workers)});
    std::string notes;
    for (const auto &each : channels)
        if (each.needs_reprogramming)
            notes += note_on_reprogramming(each.name);
    fmt::print("{}{}{}", format_table(rows), notes.empty() ? "" : "\n", notes);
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
