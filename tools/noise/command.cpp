// SPDX-License-Identifier: MIT
#include "tools/noise/command.hpp"

#include "common/report/text.hpp"
#include "common/util/failure.hpp"
#include "common/util/units.hpp"

namespace lowlat {
namespace {

using noise::CpuNoise;
using noise::Source;

std::string details(const CpuNoise &cpu, uint64_t threshold_ns) {
    constexpr size_t most_sources = 8;
    std::string text = fmt::format("CPU {}: {} gaps of {} or more in {}\n{}", cpu.cpu, cpu.gaps,
                                   show_duration(threshold_ns), show_duration(cpu.time_ns),
                                   format_histogram(cpu.histogram));
    std::vector<Row> rows = {{"", "KIND", "COUNT", "TIME", "SOURCE"}};
    for (const Source &source : cpu.sources)
        if (rows.size() <= most_sources)
            rows.push_back({"", noise::kind_name(source.kind),
                            source.count ? std::to_string(*source.count) : "-",
                            source.time_ns ? show_duration(*source.time_ns) : "-", source.name});
    return cpu.sources.empty() ? text : text + format_table(rows);
}

std::string ranking(const noise::Report &report) {
    std::vector<Row> rows = {{"RANK", "CPU", "CORE", "LOST", "GAPS", "LONGEST", "MAIN SOURCE"}};
    for (const CpuNoise &cpu : report.cpus)
        rows.push_back({std::to_string(rows.size()), std::to_string(cpu.cpu),
                        fmt::format("{}{}", cpu.fast ? "fast" : "slow", cpu.near ? "" : ",remote"),
                        fmt::format("{:.3f}%", 100 * static_cast<double>(cpu.lost_ns) /
                                                   static_cast<double>(cpu.time_ns)),
                        std::to_string(cpu.gaps),
                        cpu.gaps == 0 ? "-" : show_duration(cpu.longest_ns),
                        cpu.sources.empty() ? "-" : cpu.sources.front().name});
    return format_table(rows);
}

} // namespace

int run_noise(const NoiseArguments &arguments) {
    const noise::Options &options = arguments.options;
    sys::check_rdma_device({}, options.device);
    const noise::Report report = noise::measure(options);
    if (arguments.json) {
        fmt::print("{}", noise_json(report, options));
        return 0;
    }

    // On a large host, only the best and the worst in full, unless they were asked for by name.
    constexpr size_t few = 4;
    for (const CpuNoise &cpu : report.cpus)
        if (!options.cpus.empty() || report.cpus.size() <= few || &cpu == &report.cpus.front() ||
            &cpu == &report.cpus.back())
            fmt::print("{}\n", details(cpu, options.threshold_ns));
    fmt::print("{}", ranking(report));
    for (const std::string &what : report.unseen)
        fmt::print("Not measured: {}\n", what);
    return 0;
}

} // namespace lowlat
