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
    std::vector<ChannelStats> channels; // as they are shown
    std::vector<ChannelStats> totals;
    Clock::time_point at;
};

// What a channel counted between two samples.
struct Interval {
    ChannelStats stats;
    std::chrono::nanoseconds length;
};

// Nothing for a channel that is new, or was made again.
std::optional<Interval> interval_of(const Sample &before, const Sample &now, size_t index) {
    const ChannelStats &total = now.totals.at(index);
    const auto earlier = std::ranges::find(before.totals, total.name, &ChannelStats::name);
    if (earlier == before.totals.end() || total.rx_messages < earlier->rx_messages ||
        total.tx_messages < earlier->tx_messages)
        return std::nullopt;
    const std::chrono::nanoseconds length = now.at - before.at;
    return Interval{total.since(*earlier, static_cast<uint64_t>(length.count())), length};
}

Counter rate(const std::optional<Interval> &interval, Counter ChannelStats::*counter) {
    const Counter count = interval ? interval->stats.*counter : std::nullopt;
    if (!interval || !count)
        return std::nullopt;
    return std::llround(static_cast<double>(*count) /
                        std::chrono::duration<double>(interval->length).count());
}

std::string number(const Counter &value, const char *none = "unknown") {
    return value ? std::to_string(*value) : none;
}

std::string duration(const Counter &ns) { return ns ? show_duration(*ns) : "-"; }

size_t count_attached(const ChannelStats &channel) {
    return static_cast<size_t>(std::ranges::count_if(
        channel.workers, [](const WorkerStats &each) { return each.attached.has_value(); }));
}

std::string traffic_table(const Sample &now, const Sample *before) {
    std::vector<Row> rows = {{"CHANNEL", "STATE", "RX", "TX", "LOST", "DROPPED", "OVERRUN",
                              "RESYNCS", "BACKLOG", "LAST", "ATTACHED"}};
    if (before != nullptr)
        rows[0].insert(rows[0].begin() + 2, {"RX/S", "TX/S"});
    for (size_t i = 0; i < now.channels.size(); i++) {
        const ChannelStats &each = now.channels[i];
        Row &row = rows.emplace_back(
            Row{each.name, each.state, number(each.rx_messages), number(each.tx_messages),
                number(each.rx_lost), number(each.rx_dropped), number(each.rx_overrun),
                number(each.rx_resyncs), number(each.backlog), duration(each.last_message_age_ns),
                attached_text(each.attached, count_attached(each), each.workers.size())});
        if (before == nullptr)
            continue;
        const auto interval = interval_of(*before, now, i);
        row.insert(row.begin() + 2, {number(rate(interval, &ChannelStats::rx_messages), "-"),
                                     number(rate(interval, &ChannelStats::tx_messages), "-")});
    }
    return format_table(rows);
}

std::string worker_table(const Sample &now) {
    std::vector<Row> rows = {{"CHANNEL", "WORKER", "RX", "TX", "DROPPED", "OVERRUN", "ABANDONED",
                              "LATE", "MISSES", "BACKLOG", "ATTACHED"}};
    for (const auto &channel : now.channels)
        for (const WorkerStats &each : channel.workers)
            rows.push_back({channel.name, std::to_string(each.worker), number(each.rx_messages),
                            number(each.tx_messages), number(each.rx_dropped),
                            number(each.rx_overrun), number(each.rx_abandoned),
                            number(each.tx_late_dropped), number(each.budget_misses, "-"),
                            number(each.backlog), each.attached ? each.attached->text() : "-"});
    return rows.size() > 1 ? format_table(rows) + "\n" : "";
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

std::string interval_table(const Sample &now, const Sample &before) {
    std::vector<Row> rows = {{"THIS INTERVAL", "P50", "P99", "P99.9", "MAX", "REPLIES", "MISSES"}};
    for (size_t i = 0; i < now.channels.size(); i++) {
        if (const auto interval = interval_of(before, now, i)) {
            const Turnaround &times = interval->stats.turnaround;
            rows.push_back({interval->stats.name, duration(times.p50_ns), duration(times.p99_ns),
                            duration(times.p999_ns), duration(times.max_ns),
                            std::to_string(times.count),
                            number(interval->stats.budget_misses, "-")});
        }
    }
    return rows.size() > 1 ? "\n" + format_table(rows) : "";
}

// Faults that are too rare to deserve a column.
std::string rare_faults(const ChannelStats &channel) {
    std::string text = channel.needs_reprogramming ? note_on_reprogramming(channel.name) : "";
    for (const auto &[what, count] : {std::pair{"invalid arrivals", channel.rx_invalid},
                                      {"abandoned messages", channel.rx_abandoned},
                                      {"fallbacks", channel.tx_fallbacks},
                                      {"late replies dropped", channel.tx_late_dropped},
                                      {"failed sends", channel.tx_failed},
                                      {"queue pair resets", channel.qp_resets}})
        if (count.value_or(0) != 0)
            text += fmt::format("{}: {}: {}\n", channel.name, what, *count);
    if (const std::string causes = misses_by_cause(channel); !causes.empty())
        text += fmt::format("{0}: misses: {1}; see: lowlatctl misses {0}\n", channel.name, causes);
    if (channel.baseline_age_ns)
        text += fmt::format("{}: reset {} ago\n", channel.name,
                            show_duration(*channel.baseline_age_ns));
    if (channel.last_takeover_ns)
        text += fmt::format("{}: the last takeover took {}\n", channel.name,
                            show_duration(*channel.last_takeover_ns));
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
    return traffic_table(now, before) + "\n" + worker_table(now) + timing_table(now) +
           (before != nullptr ? interval_table(now, *before) : "") +
           (faults.empty() ? "" : "\n" + faults) +
           (one_channel ? histogram(now.channels.front().turnaround) : "");
}

// The fields of an interval, in JSON and in CSV.
Json figures_of(const Interval &interval) {
    const Json all = interval.stats;
    Json figures = {{"interval_ns", interval.length.count()}};
    for (const char *key : {"rx_messages", "tx_messages", "rx_lost", "rx_dropped", "rx_overrun",
                            "tx_fallbacks", "tx_late_dropped", "budget_misses"})
        figures[key] = all.at(key);
    for (const char *key : {"count", "p50_ns", "p99_ns", "p999_ns", "max_ns"})
        figures[key] = all.at("turnaround").at(key);
    return figures;
}

// No cell needs quotes: a channel's name has only letters, digits, '_' and '-'.
std::string as_csv(const Sample &now, const Sample &before) {
    std::string text;
    const std::chrono::duration<double> time = std::chrono::system_clock::now().time_since_epoch();
    for (size_t i = 0; i < now.channels.size(); i++) {
        if (const auto interval = interval_of(before, now, i)) {
            text += fmt::format("{:.3f},{}", time.count(), interval->stats.name);
            for (const Json &value : figures_of(*interval))
                text += "," + (value.is_null() ? "" : value.dump());
            text += "\n";
        }
    }
    return text;
}

std::string csv_heading() {
    std::string text = "time,channel";
    const Json figures = figures_of({});
    for (const auto &field : figures.items())
        text += "," + field.key();
    return text + "\n";
}

std::string as_json(const Sample &now, const Sample *before) {
    Json channels = now.channels;
    for (size_t i = 0; before != nullptr && i < now.channels.size(); i++) {
        const auto interval = interval_of(*before, now, i);
        for (const auto &[key, counter] : {std::pair{"rx_per_second", &ChannelStats::rx_messages},
                                           {"tx_per_second", &ChannelStats::tx_messages}}) {
            const Counter value = rate(interval, counter);
            channels[i][key] = value ? Json(*value) : Json();
        }
        channels[i]["interval"] = interval ? figures_of(*interval) : Json();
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
        Sample now{{}, read_totals(), Clock::now()};
        for (const ChannelStats &total : now.totals)
            now.channels.push_back(
                arguments_.total || arguments_.prometheus ? total : since_reset(daemon_, total));
        return now;
    }

    void reset() {
        for (const ChannelStats &channel : read_totals())
            daemon_.call<std::vector<ChannelStats>>("ResetStats", channel.name);
    }

    [[nodiscard]] std::string render(const Sample &now, const Sample *before) const {
        if (arguments_.prometheus)
            return as_prometheus(now);
        if (arguments_.csv && before != nullptr)
            return as_csv(now, *before);
        return arguments_.json ? as_json(now, before)
                               : as_text(now, before, !arguments_.name.empty());
    }

    void watch() {
        const bool for_people = !arguments_.json && !arguments_.csv;
        const bool redraw = for_people && isatty(STDOUT_FILENO) != 0;
        const std::chrono::nanoseconds period(arguments_.interval_ns.value_or(1'000'000'000));
        // Each line of CSV is an interval, so the first waits for one.
        Sample before = arguments_.csv ? sample() : Sample{};
        if (arguments_.csv)
            fmt::print("{}", csv_heading());
        for (uint64_t done = 0; done < arguments_.count.value_or(UINT64_MAX); done++) {
            if (done != 0 || arguments_.csv)
                std::this_thread::sleep_for(period);
            try {
                Sample now = sample();
                const char *gap = !for_people || done == 0 ? "" : "\n";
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
    std::vector<ChannelStats> read_totals() {
        try {
            if (arguments_.name.empty())
                return read_all(daemon_);
        } catch (const DaemonTooOld &) {
            // The release's lowlatd gives them all at once.
        }
        return daemon_.call<std::vector<ChannelStats>>("GetStats", arguments_.name);
    }

    const Arguments &arguments_;
    DaemonClient daemon_;
};

} // namespace

ChannelStats since_reset(DaemonClient &daemon, const ChannelStats &total) {
    if (!total.baseline_age_ns)
        return total;
    const auto baseline = daemon.call<std::vector<ChannelStats>>("GetBaseline", total.name);
    return baseline.empty() ? total : total.since(baseline.front(), *total.baseline_age_ns);
}

int stats(const Arguments &arguments) {
    if (arguments.count && !arguments.watch)
        throw SettingFailure("count",
                             "it counts the reports of --watch; add that, or leave it out");
    if (arguments.interval_ns && (!arguments.watch || *arguments.interval_ns < 10'000'000))
        throw SettingFailure("interval", "it needs --watch, and is at least 10ms");
    Reporter reporter(arguments);
    if (arguments.reset)
        reporter.reset();
    else if (arguments.watch)
        reporter.watch();
    else
        fmt::print("{}", reporter.render(reporter.sample(), nullptr));
    return 0;
}

} // namespace lowlat
