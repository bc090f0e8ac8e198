// SPDX-License-Identifier: MIT
#include "common/host/port_counters.hpp"
#include "common/report/prometheus.hpp"
#include "common/report/text.hpp"
#include "common/util/units.hpp"
#include "tools/ctl/commands.hpp"
#include "tools/ctl/daemon_client.hpp"

#include <nlohmann/json.hpp>

#include <chrono>
#include <thread>

namespace lowlat {
namespace {

using Clock = std::chrono::steady_clock;
using Counter = ChannelStats::Counter;

struct Sample {
    std::vector<ChannelStats> channels;
    Clock::time_point at;
};

// Per second since the sample before; unknown for a channel that is new, or was made again.
Counter rate(const Sample &before, const Sample &now, const ChannelStats &channel,
             Counter ChannelStats::*counter) {
    const auto earlier = std::ranges::find(before.channels, channel.name, &ChannelStats::name);
    if (earlier == before.channels.end())
        return std::nullopt;
    const Counter &first = (*earlier).*counter;
    const Counter &last = channel.*counter;
    if (!first || !last || *last < *first)
        return std::nullopt;
    const std::chrono::duration<double> elapsed = now.at - before.at;
    return std::llround(static_cast<double>(*last - *first) / elapsed.count());
}

std::string number(const Counter &value, const char *none = "unknown") {
    return value ? std::to_string(*value) : none;
}

std::string duration(const Counter &ns) { return ns ? show_duration(*ns) : "-"; }

std::string traffic_table(const Sample &now, const Sample *before) {
    std::vector<Row> rows = {{"CHANNEL", "STATE", "RX", "TX", "LOST", "DROPPED", "OVERRUN",
                              "RESYNCS", "BACKLOG", "LAST", "ATTACHED"}};
    if (before != nullptr)
        rows[0].insert(rows[0].begin() + 2, {"RX/S", "TX/S"});
    for (const auto &each : now.channels) {
        Row &row = rows.emplace_back(
            Row{each.name, each.state, number(each.rx_messages), number(each.tx_messages),
                number(each.rx_lost), number(each.rx_dropped), number(each.rx_overrun),
                number(each.rx_resyncs), number(each.backlog), duration(each.last_message_age_ns),
                each.attached ? each.attached->text() : "-"});
        if (before != nullptr)
            row.insert(row.begin() + 2,
                       {number(rate(*before, now, each, &ChannelStats::rx_messages), "-"),
                        number(rate(*before, now, each, &ChannelStats::tx_messages), "-")});
    }
    return format_table(rows);
}

std::string timing_table(const Sample &now) {
    std::vector<Row> rows = {
        {"TURNAROUND", "P50", "P99", "P99.9", "MAX", "BUDGET", "MISSES", "LONGEST STALL"}};
    for (const auto &each : now.channels) {
        const Turnaround &times = each.turnaround;
        rows.push_back({each.name, duration(times.p50_ns), duration(times.p99_ns),
                        duration(times.p999_ns), duration(times.max_ns),
                        duration(each.turnaround_budget_ns), number(each.budget_misses, "-"),
                        duration(each.longest_stall_ns)});
    }
    return format_table(rows);
}

// Faults that are too rare to deserve a column.
std::string rare_faults(const ChannelStats &channel) {
    std::string text = channel.needs_reprogramming ? note_on_reprogramming(channel.name) : "";
    for (const auto &[what, count] : {std::pair{"invalid arrivals", channel.rx_invalid},
                                      {"failed sends", channel.tx_failed},
                                      {"queue pair resets", channel.qp_resets}})
        if (count.value_or(0) != 0)
            text += fmt::format("{}: {}: {}\n", channel.name, what, *count);
    return text;
}

std::string histogram(const Turnaround &times) {
    if (times.count == 0)
        return "";
    std::string text = "\nTurnaround histogram (poll to reply; without the NIC and the wire)\n" +
                       format_histogram(times.histogram);
    std::vector<std::string> worst;
    worst.reserve(times.worst.size());
    for (const WorstCase &each : times.worst)
        worst.push_back(fmt::format("{} ({} ago)", show_duration(each.turnaround_ns),
                                    show_duration(each.age_ns)));
    return text + fmt::format("Worst: {}\n", fmt::join(worst, ", "));
}

std::string as_text(const Sample &now, const Sample *before, bool one_channel) {
    if (now.channels.empty())
        return "No channels. Add one with: sudo lowlatctl channel add NAME --wire hsb\n";
    std::string faults;
    for (const auto &each : now.channels)
        faults += rare_faults(each);
    return traffic_table(now, before) + "\n" + timing_table(now) +
           (faults.empty() ? "" : "\n" + faults) +
           (one_channel ? histogram(now.channels.front().turnaround) : "");
}

std::string as_json(const Sample &now, const Sample *before) {
    Json channels = now.channels;
    for (size_t i = 0; before != nullptr && i < now.channels.size(); i++) {
        for (const auto &[key, counter] : {std::pair{"rx_per_second", &ChannelStats::rx_messages},
                                           {"tx_per_second", &ChannelStats::tx_messages}}) {
            const Counter value = rate(*before, now, now.channels[i], counter);
            channels[i][key] = value ? Json(*value) : Json();
        }
    }
    // One line for each report, when there are many.
    return Json{{"channels", channels}}.dump(before != nullptr ? -1 : 2) + "\n";
}

std::string as_prometheus(const Sample &now) {
    PortCounters ports;
    for (const auto &each : now.channels)
        if (each.device && !ports.contains(*each.device))
            ports[*each.device] = read_port_counters(*each.device);
    return format_prometheus(now.channels, ports);
}

// In several replies, since one could pass the bus's limit for a message.
std::vector<ChannelStats> read_all(DaemonClient &daemon) {
    std::vector<ChannelStats> all;
    for (std::string last;; last = all.back().name) {
        const auto page = daemon.call<std::vector<ChannelStats>>("GetStatsAfter", last);
        if (page.empty())
            return all;
        all.insert(all.end(), page.begin(), page.end());
    }
}

class Reporter {
public:
    explicit Reporter(const Arguments &arguments) : arguments_(arguments) {}

    Sample sample() {
        try {
            if (arguments_.name.empty())
                return {read_all(daemon_), Clock::now()};
        } catch (const DaemonTooOld &) {
            // The release's lowlatd gives them all at once.
        }
        return {daemon_.call<std::vector<ChannelStats>>("GetStats", arguments_.name), Clock::now()};
    }

    [[nodiscard]] std::string render(const Sample &now, const Sample *before) const {
        if (arguments_.prometheus)
            return as_prometheus(now);
        return arguments_.json ? as_json(now, before)
                               : as_text(now, before, !arguments_.name.empty());
    }

    void watch() {
        const bool redraw = !arguments_.json && isatty(STDOUT_FILENO) != 0;
        Sample before;
        for (uint64_t done = 0; done < arguments_.count.value_or(UINT64_MAX); done++) {
            if (done != 0)
                std::this_thread::sleep_for(std::chrono::seconds(1));
            try {
                Sample now = sample();
                const char *gap = arguments_.json || done == 0 ? "" : "\n";
                fmt::print("{}{}", redraw ? "\033[H\033[J" : gap, render(now, &before));
                flush_output();
                before = std::move(now);
            } catch (const DaemonAbsent &absent) {
                // Channels outlive a restart of lowlatd, and so should watching them.
                if (done == 0)
                    throw;
                fmt::print(stderr, "lowlatctl: {}\n", absent.what());
            }
        }
    }

private:
    const Arguments &arguments_;
    DaemonClient daemon_;
};

} // namespace

int stats(const Arguments &arguments) {
    if (arguments.count && !arguments.watch)
        throw SettingFailure("count",
                             "it counts the reports of --watch; add that, or leave it out");
    Reporter reporter(arguments);
    if (arguments.watch)
        reporter.watch();
    else
        fmt::print("{}", reporter.render(reporter.sample(), nullptr));
    return 0;
}

} // namespace lowlat
