// SPDX-License-Identifier: MIT
#include "tools/bench/report/report.hpp"

#include "common/report/text.hpp"
#include "common/util/failure.hpp"
#include "common/util/units.hpp"

#include <cmath>

namespace lowlat::bench {
namespace {

std::string time_text(const std::optional<uint64_t> &ns) { return ns ? show_duration(*ns) : "-"; }

std::string part_text(const std::optional<int64_t> &ns) {
    return ns ? show_duration(static_cast<uint64_t>(*ns)) : "-";
}

std::string scaled(const std::optional<double> &value, double factor, const char *unit) {
    if (!value)
        return "-";
    double amount = *value * factor;
    size_t power = 0;
    for (; amount >= 999.5 && power < 4; power++)
        amount /= 1000;
    return fmt::format("{:.3g} {}{}", amount, std::array{"", "k", "M", "G", "T"}.at(power), unit);
}

bool varies(const Result &result, uint32_t Point::*value) {
    return std::ranges::any_of(result.points, [&](const Point &point) {
        return point.*value != result.points.front().*value;
    });
}

std::string route(const Scene &scene) {
    const std::string device = printable(scene.device.value_or(""));
    const std::string peer = printable(scene.peer_device.value_or(""));
    if (scene.path == "loop")
        return "from an application to the poller and back, with no NIC";
    if (scene.path == "one-device")
        return fmt::format("from {}{} to itself and back, with no cable",
                           scene.ceilings_mbps.size() > 1 ? "each of " : "", device);
    return fmt::format("from {} to {}{} and back", peer, device,
                       scene.via ? " (through " + quote(*scene.via) + ")" : "");
}

std::string conditions(const Result &result) {
    const Scene &scene = result.scene;
    std::vector<std::string> threads;
    const auto add = [&](const char *name, const std::optional<uint32_t> &cpu, bool sleeps) {
        if (cpu)
            threads.push_back(fmt::format("{} on {}{}", name, *cpu, sleeps ? " (sleeps)" : ""));
    };
    add("poller", scene.cpus.poller, false);
    add("application", scene.cpus.application, scene.application_sleeps);
    add("peer", scene.cpus.peer, scene.peer_sleeps);

    std::string text = fmt::format("CPUs: {}.\n", fmt::join(threads, ", "));
    if (result.measure == Measure::latency)
        text += fmt::format("Clock: steps of {}, and {} a read. Times run from when a message "
                            "was due.\n",
                            show_duration(scene.clock.resolution_ns),
                            show_duration(scene.clock.cost_ns));
    for (const std::string &note : scene.notes)
        text += printable(note) + "\n";
    return text;
}

// A row for each contender at each point.
template <typename Cells> std::string table(const Result &result, Row headings, Cells cells) {
    const bool batches = varies(result, &Point::batch);
    const bool idle = std::ranges::any_of(result.points, &Point::idle_channels);
    const auto lead = [&](Row row, std::array<std::string, 5> first) {
        const std::array shown = {true, batches, idle, has_lanes(result.scene.wire), true};
        for (size_t at = first.size(); at-- != 0;)
            if (shown.at(at))
                row.insert(row.begin(), first.at(at));
        return row;
    };
    std::vector<Row> rows = {
        lead(std::move(headings), {"BYTES", "BATCH", "IDLE", "NICS", "ENGINE"})};
    for (const Point &point : result.points)
        for (const Contender &each : point.contenders)
            rows.push_back(
                lead(cells(point, each),
                     {std::to_string(point.size), std::to_string(point.batch),
                      std::to_string(point.idle_channels), std::to_string(point.nics), each.name}));
    return "\n" + format_table(rows);
}

std::string round_trips(const Result &result) {
    Row headings = {"EVERY", "ANSWERED", "LOST", "MIN"};
    for (const Percentile &percentile : percentiles)
        headings.emplace_back(percentile.heading);
    headings.emplace_back("MAX");
    if (result.budget_ns)
        headings.emplace_back("MISSES");

    return table(result, headings, [](const Point &point, const Contender &each) {
        Row row = {time_text(point.interval_ns), std::to_string(each.answered),
                   std::to_string(each.lost), time_text(each.round_trip.min_ns)};
        for (const auto &ns : each.round_trip.percentile_ns)
            row.push_back(time_text(ns));
        row.push_back(time_text(each.round_trip.max_ns));
        if (each.misses)
            row.push_back(std::to_string(*each.misses));
        return row;
    });
}

std::string splits(const Result &result) {
    const auto with_worst = [](const std::optional<int64_t> &mean, const Durations &part) {
        return mean ? fmt::format("{} ({})", part_text(mean), time_text(part.worst())) : "-";
    };
    return "\nWhere the time goes, as means (and the worst):" +
           table(result,
                 {"ROUND TRIP", "= SENT LATE", "+ POLLER", "+ APPLICATION", "+ THE REST",
                  "WORST INSIDE", "POLL INTERVAL"},
                 [&](const Point &, const Contender &each) {
                     const Split split = each.split();
                     return Row{time_text(each.round_trip.mean_ns),
                                with_worst(split.sender_ns, each.lateness),
                                part_text(split.poller_ns),
                                with_worst(split.application_ns, each.inside.application),
                                part_text(split.rest_ns),
                                time_text(each.inside.both.worst()),
                                time_text(each.inside.turns.mean_ns())};
                 });
}

std::string rates(const Result &result) {
    const bool lanes = has_lanes(result.scene.wire);
    Row headings = {"WINDOW", "ANSWERED", "LOST", "MESSAGES", "EACH WAY", "", "POLL INTERVAL"};
    if (lanes)
        headings.insert(headings.end() - 1, {"CEILING", "SPEEDUP"});

    return table(result, headings, [&](const Point &point, const Contender &each) {
        Row row = {std::to_string(point.window),
                   std::to_string(each.answered),
                   std::to_string(each.lost),
                   scaled(each.messages_per_second, 1, "msg/s"),
                   scaled(each.messages_per_second, point.size, "B/s"),
                   scaled(each.messages_per_second, 8.0 * point.size, "b/s")};
        if (lanes) {
            const auto speedup = result.growth(point, each).over_one;
            row.push_back(scaled(result.scene.ceiling_bytes_per_second(point.nics), 8, "b/s"));
            row.push_back(speedup ? fmt::format("{:.2f}x", *speedup) : "-");
        }
        row.push_back(time_text(each.inside.turns.mean_ns()));
        return row;
    });
}

std::string nics_text(uint32_t count) {
    return fmt::format("{} NIC{}", count, count == 1 ? "" : "s");
}

// For the first row in which one more NIC did not help.
std::string end_of_growth(const Result &result) {
    const Scene &scene = result.scene;
    for (const Point &point : result.points) {
        for (const Contender &each : point.contenders) {
            const Growth growth = result.growth(point, each);
            if (!growth.has_stopped || each.name == "control")
                continue;
            const auto ceiling = scene.ceiling_bytes_per_second(point.nics);
            const auto before = scene.ceiling_bytes_per_second(point.nics - 1);
            return fmt::format(
                "\nIt stops growing at {}: {} give {:.2f}x as much ({}, {} B){}.\n{}"
                "To see what holds them back, run this{}:\n  lowlatctl doctor\n",
                nics_text(point.nics - 1), point.nics, growth.over_one_fewer.value_or(0), each.name,
                point.size,
                ceiling && before > 0
                    ? fmt::format(", and the links allow {:.2f}x", *ceiling / before.value_or(1))
                    : "",
                result.measure == Measure::rate
                    ? "One thread sends, so for small messages its CPU may be the limit.\n"
                    : "",
                scene.via ? " on both hosts" : "");
        }
    }
    return "";
}

// For a sweep they would bury the tables.
std::string histograms(const Result &result) {
    if (result.points.size() != 1)
        return "";
    std::string text;
    for (const Contender &each : result.points.front().contenders)
        if (each.name != "control" && each.answered != 0)
            text += fmt::format("\nRound trips, {}:\n{}", each.name,
                                format_histogram(each.round_trip.histogram));
    return text;
}

std::string sentence(const Comparison &comparison) {
    const auto say = [&](fmt::format_string<const std::string &, const std::string &> form) {
        return fmt::format(form, comparison.contender, comparison.against);
    };
    if (!comparison.verdict)
        return say("the {}, which is {} against itself");
    switch (*comparison.verdict) {
    case Verdict::faster:
        return say("{} is faster than {}");
    case Verdict::slower:
        return say("{} is slower than {}");
    case Verdict::inside_noise:
        return say("{} against {} is inside the noise");
    default:
        return say("{} against {} needs at least 6 rounds for a verdict");
    }
}

std::string comparisons(const Result &result) {
    std::string text;
    for (const Point &point : result.points) {
        const std::string label = point_label(result, point);
        for (const Comparison &comparison : point.comparisons) {
            const auto &interval = comparison.ratio.interval;
            text += fmt::format(
                "{}{:.3f}x{}  {}\n", label.empty() ? "" : label + ": ", comparison.ratio.median,
                interval ? fmt::format(" ({:.3f} to {:.3f})", interval->first, interval->second)
                         : "",
                sentence(comparison));
        }
    }
    if (text.empty())
        return "";
    return fmt::format("\nRatios of {}, as the median of the rounds (and its 95% interval):\n{}",
                       result.measure == Measure::latency ? "p50" : "rate", text);
}

// The name of the largest part. One that was not timed counts as the smallest.
const char *largest(std::initializer_list<std::pair<std::optional<int64_t>, const char *>> parts) {
    return std::ranges::max_element(parts, {}, [](const auto &part) { return part.first; })->second;
}

std::string likeliest_cause(const Scene &scene, const Contender &each, uint64_t budget_ns) {
    if (each.lost * 2 > each.misses)
        return "lost messages, which point to the link, its MTU or a full ring";
    if (scene.emulated)
        return "emulation, which is far slower than hardware";
    const bool loop = scene.wire == "loop";
    if (const auto median_ns = each.round_trip.percentile_ns.front(); median_ns > budget_ns) {
        const Split split = each.split();
        return fmt::format(
            "the usual round trip of {}, whose largest part is {}", time_text(median_ns),
            largest({{split.sender_ns, "the sender's lateness"},
                     {split.poller_ns, "the poller"},
                     {split.application_ns, "the application"},
                     {split.rest_ns, loop ? "the way back" : "the NICs and the network"}}));
    }
    // The worst of each part need not be the same message's, so this is a guess.
    const auto ns = [](uint64_t value) { return static_cast<int64_t>(value); };
    const int64_t late = ns(each.lateness.worst_ns);
    const int64_t inside = ns(each.inside.both.worst_ns);
    const int64_t application = ns(each.inside.application.worst_ns);
    const int64_t rest = ns(each.round_trip.max_ns.value_or(0)) - std::max(late, inside);
    // A stall elsewhere fills the window and makes the sender late too, by somewhat less.
    return fmt::format("a stall of {}",
                       largest({{inside - application, "the poller's CPU"},
                                {application, "the application's CPU"},
                                {late - inside, "the sender's CPU"},
                                {rest, loop ? "the application's or the poller's CPU"
                                            : "the sender's CPU, a NIC or the network"}}));
}

// For the contender with the most misses.
std::string advice(const Result &result) {
    const Contender *worst = nullptr;
    for (const Point &point : result.points)
        for (const Contender &each : point.contenders)
            if (each.misses > (worst != nullptr ? worst->misses : 0U))
                worst = &each;
    if (worst == nullptr || !result.budget_ns)
        return "";
    return fmt::format("The likeliest cause is {}.\nFor what to change, run this{}:\n"
                       "  lowlatctl doctor --budget {}\n",
                       likeliest_cause(result.scene, *worst, *result.budget_ns),
                       result.scene.via ? " on both hosts" : "", write_duration(*result.budget_ns));
}

std::string judgement(const Result &result) {
    uint64_t messages = 0;
    uint64_t lost = 0;
    uint64_t misses = 0;
    for (const Point &point : result.points) {
        for (const Contender &each : point.contenders) {
            messages += each.answered + each.lost;
            lost += each.lost;
            misses += each.misses.value_or(0);
        }
    }
    std::string text;
    if (lost != 0)
        text += fmt::format("{} of {} messages got no reply.\n", lost, messages);
    if (result.budget_ns)
        text += fmt::format("{} of {} round trips missed the budget of {}{}.\n",
                            misses == 0 ? "None" : std::to_string(misses), messages,
                            write_duration(*result.budget_ns),
                            result.scene.wire == "loop" ? ", with no NIC in them" : "");
    if (result.cut_short)
        text += fmt::format("The run was cut short: {}.\n", printable(*result.cut_short));
    return text.empty() ? "" : "\n" + text + advice(result);
}

} // namespace

std::string headline(const Result &result) {
    const Scene &scene = result.scene;
    const char *answerer = scene.reflect ? "; the poller reflects" : "; an application echoes";
    const bool any_engine = std::ranges::any_of(
        result.points, [](const Point &point) { return point.contenders.front().name != plain; });
    return fmt::format("{}{}{} {}{}.", scene.emulated ? "EMULATED: " : "",
                       result.measure == Measure::latency ? "Round trips" : "A stream",
                       has_lanes(scene.wire) ? " on " + scene.wire : "", route(scene),
                       scene.wire != "loop" && any_engine ? answerer : "");
}

std::string point_label(const Result &result, const Point &point) {
    std::vector<std::string> parts;
    if (varies(result, &Point::size))
        parts.push_back(fmt::format("{} B", point.size));
    if (varies(result, &Point::batch))
        parts.push_back(fmt::format("batch {}", point.batch));
    if (varies(result, &Point::idle_channels))
        parts.push_back(fmt::format("{} idle", point.idle_channels));
    if (varies(result, &Point::nics))
        parts.push_back(nics_text(point.nics));
    return fmt::format("{}", fmt::join(parts, ", "));
}

std::string to_text(const Result &result) {
    return headline(result) + "\n" + conditions(result) +
           (result.measure == Measure::latency
                ? round_trips(result) + splits(result) + histograms(result)
                : rates(result)) +
           comparisons(result) + end_of_growth(result) + judgement(result);
}

} // namespace lowlat::bench
