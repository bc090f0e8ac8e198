// SPDX-License-Identifier: MIT
// Fields may be added, and none may ever change its meaning.
#include "common/report/json.hpp"
#include "tools/noise/command.hpp"

namespace lowlat {
namespace {

Json cpu_json(const noise::CpuNoise &cpu) {
    Json histogram = Json::array();
    for (const Bucket &bucket : cpu.histogram)
        histogram.push_back(
            {{"low_ns", bucket.low_ns}, {"high_ns", bucket.high_ns}, {"count", bucket.count}});
    Json sources = Json::array();
    for (const noise::Source &source : cpu.sources)
        sources.push_back({{"kind", noise::kind_name(source.kind)},
                           {"name", source.name},
                           {"count", or_null(source.count)},
                           {"time_ns", or_null(source.time_ns)}});
    return {{"cpu", cpu.cpu},
            {"fast", cpu.fast},
            {"near", cpu.near},
            {"time_ns", cpu.time_ns},
            {"gaps", cpu.gaps},
            {"lost_ns", cpu.lost_ns},
            {"longest_ns", cpu.longest_ns},
            {"preemptions", cpu.preemptions},
            {"histogram", histogram},
            {"sources", sources}};
}

} // namespace

std::string noise_json(const noise::Report &report, const noise::Options &options) {
    Json cpus = Json::array();
    for (const noise::CpuNoise &cpu : report.cpus)
        cpus.push_back(cpu_json(cpu));
    const Json json = {
        {"threshold_ns", options.threshold_ns}, {"cpus", cpus}, {"unseen", report.unseen}};
    return json.dump(2) + "\n";
}

} // namespace lowlat
