// SPDX-License-Identifier: MIT
// JSON and CSV, which share their names.
#include "tools/bench/report/report.hpp"

#include "common/report/json.hpp"
#include "common/util/failure.hpp"

#include <nlohmann/json.hpp>

namespace lowlat::bench {
namespace {

constexpr int format_version = 1;

// Printable, since JSON cannot hold bytes that are not UTF-8.
Json text_or_null(const std::optional<std::string> &text) {
    return text ? Json(printable(*text)) : Json();
}

Json counts(const Contender &each) {
    return {{"name", each.name},
            {"answered", each.answered},
            {"lost", each.lost},
            {"poll_interval_ns", or_null(each.inside.turns.mean_ns())}};
}

// The figures that are single numbers.
Json figures(Measure measure, const Point &point, const Contender &each) {
    Json json = counts(each);
    if (measure != Measure::latency) {
        const auto &rate = each.messages_per_second;
        json["messages_per_second"] = or_null(rate);
        json["bytes_per_second"] = rate ? Json(*rate * point.size) : Json();
        return json;
    }
    json["misses"] = or_null(each.misses);
    json["min_ns"] = or_null(each.round_trip.min_ns);
    for (size_t at = 0; at < percentiles.size(); at++)
        json[std::string(percentiles[at].key)] = or_null(each.round_trip.percentile_ns[at]);
    json["max_ns"] = or_null(each.round_trip.max_ns);
    json["mean_ns"] = or_null(each.round_trip.mean_ns);

    const Split split = each.split();
    json["sent_late_ns"] = or_null(split.sender_ns);
    json["poller_ns"] = or_null(split.poller_ns);
    json["application_ns"] = or_null(split.application_ns);
    json["rest_ns"] = or_null(split.rest_ns);
    json["worst_sent_late_ns"] = or_null(each.lateness.worst());
    json["worst_application_ns"] = or_null(each.inside.application.worst());
    json["worst_inside_ns"] = or_null(each.inside.both.worst());
    return json;
}

Json datapath_json(const std::optional<Datapath> &datapath) {
    return {{"datapath", datapath ? Json(datapath->name) : Json()},
            {"blueflame", datapath ? or_null(datapath->blueflame) : Json()}};
}

// These two are empty for a wire that has no lanes.
Json nics_json(const Scene &scene, const Point &point) {
    if (!has_lanes(scene.wire))
        return Json::object();
    return {{"nics", point.nics},
            {"ceiling_bytes_per_second", or_null(scene.ceiling_bytes_per_second(point.nics))}};
}

Json growth_json(const Result &result, const Point &point, const Contender &each) {
    if (!has_lanes(result.scene.wire))
        return Json::object();
    const Growth growth = result.growth(point, each);
    return {{"speedup", or_null(growth.over_one)}, {"stopped_growing", growth.has_stopped}};
}

Json contender_json(Measure measure, const Point &point, const Contender &each) {
    Json json = figures(measure, point, each);
    json.update(datapath_json(each.datapath));
    Json &rounds = json["rounds"] = Json::array();
    for (const auto &figure : each.rounds)
        rounds.push_back(or_null(figure));
    if (measure == Measure::latency) {
        Json &histogram = json["histogram"] = Json::array();
        for (const Bucket &bucket : each.round_trip.histogram)
            histogram.push_back(
                {{"low_ns", bucket.low_ns}, {"high_ns", bucket.high_ns}, {"count", bucket.count}});
    }
    return json;
}

Json comparison_json(const Comparison &comparison) {
    constexpr std::array verdicts = {"faster", "slower", "inside-noise", "too-few-rounds"};
    const auto &interval = comparison.ratio.interval;
    return {{"contender", comparison.contender},
            {"against", comparison.against},
            {"ratio", comparison.ratio.median},
            {"low", interval ? Json(interval->first) : Json()},
            {"high", interval ? Json(interval->second) : Json()},
            {"verdict", comparison.verdict
                            ? Json(verdicts.at(static_cast<size_t>(*comparison.verdict)))
                            : Json()}};
}

Json point_json(const Point &point) {
    return {{"size", point.size},
            {"batch", point.batch},
            {"idle_channels", point.idle_channels},
            {"window", point.window},
            {"interval_ns", or_null(point.interval_ns)}};
}

Json scene_json(const Scene &scene) {
    return {{"wire", scene.wire},
            {"path", scene.path},
            {"device", text_or_null(scene.device)},
            {"peer_device", text_or_null(scene.peer_device)},
            {"emulated", scene.emulated},
            {"reflect", scene.reflect}};
}

// A spreadsheet would run text that starts as a formula does.
std::string csv_cell(const Json &value) {
    if (!value.is_string())
        return value.is_null() ? "" : value.dump();
    std::string text = value.get<std::string>();
    if (text.find_first_of("=+-@") == 0)
        text.insert(text.begin(), '\'');
    if (text.find_first_of(",;\"") == std::string::npos)
        return text;
    std::string quoted = "\"";
    for (const char c : text)
        quoted.append(c == '"' ? 2 : 1, c);
    return quoted + '"';
}

} // namespace

std::string to_json_text(const Result &result) {
    const Scene &scene = result.scene;
    Json json = {{"version", format_version}, {"measure", measure_name(result.measure)}};
    json.update(scene_json(scene));
    json.update({{"via", text_or_null(scene.via)},
                 {"poller_cpu", or_null(scene.cpus.poller)},
                 {"application_cpu", or_null(scene.cpus.application)},
                 {"peer_cpu", or_null(scene.cpus.peer)},
                 {"application_sleeps", scene.application_sleeps},
                 {"peer_sleeps", scene.peer_sleeps},
                 {"clock_resolution_ns", scene.clock.resolution_ns},
                 {"clock_cost_ns", scene.clock.cost_ns},
                 {"budget_ns", or_null(result.budget_ns)},
                 {"cut_short", text_or_null(result.cut_short)},
                 {"notes", Json::array()},
                 {"points", Json::array()}});
    for (const std::string &note : scene.notes)
        json["notes"].push_back(printable(note));
    for (const Point &point : result.points) {
        Json entry = point_json(point);
        entry.update(nics_json(scene, point));
        for (const Contender &each : point.contenders)
            entry["contenders"]
                .emplace_back(contender_json(result.measure, point, each))
                .update(growth_json(result, point, each));
        entry["comparisons"] = Json::array();
        for (const Comparison &comparison : point.comparisons)
            entry["comparisons"].push_back(comparison_json(comparison));
        json["points"].push_back(std::move(entry));
    }
    return json.dump(2) + "\n";
}

std::string to_csv(const Result &result) {
    std::string text;
    for (const Point &point : result.points) {
        for (const Contender &each : point.contenders) {
            Json row = scene_json(result.scene);
            row.update(point_json(point));
            row.update(figures(result.measure, point, each));
            row.update(nics_json(result.scene, point));
            row.update(growth_json(result, point, each));
            std::vector<std::string> names;
            std::vector<std::string> cells;
            for (const auto &item : row.items()) {
                names.push_back(item.key());
                cells.push_back(csv_cell(item.value()));
            }
            if (text.empty())
                text = fmt::format("{}\n", fmt::join(names, ","));
            text += fmt::format("{}\n", fmt::join(cells, ","));
        }
    }
    return text;
}

} // namespace lowlat::bench
