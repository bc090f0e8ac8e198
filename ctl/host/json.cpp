// SPDX-License-Identifier: MIT
// Fields may be added to these, and none may ever change its meaning.
#include "ctl/host/commands.hpp"
#include "host/doctor/topology.hpp"

#include <nlohmann/json.hpp>

#include <cmath>

namespace lowlat {
namespace {

template <typename T> Json or_null(const std::optional<T> &value) {
    return value ? Json(*value) : Json();
}

Json or_null(const std::string &text) { return text.empty() ? Json() : Json(text); }

Json or_null(uint32_t number) { return number == 0 ? Json() : Json(number); }

Json device_json(const doctor::Topology &topology, uint32_t index, const std::string &source) {
    const doctor::Device &device = topology[index];
    Json json = {{"address", or_null(device.address)},
                 {"name", or_null(device.name)},
                 {"numa_node", or_null(device.node)},
                 {"link_gts", device.running.known() ? Json(device.running.mts / 1000.0) : Json()},
                 {"link_width", or_null(device.running.width)},
                 {"gpudirect", or_null(device.gpudirect)},
                 {"source", source}};
    if (device.role != doctor::Role::nic)
        return json;
    json["ports"] = Json::array();
    for (const doctor::RdmaPort *port : topology.ports_of(index))
        json["ports"].push_back({{"name", port->label()},
                                 {"mbps", or_null(port->mbps)},
                                 {"state", or_null(port->state)},
                                 {"netdev", or_null(port->netdev)},
                                 {"path_mtu", or_null(port->path_mtu)}});
    return json;
}

Json finding_json(const doctor::Finding &finding, const std::string &source) {
    return {{"id", finding.id},           {"severity", doctor::severity_name(finding.severity)},
            {"devices", finding.devices}, {"ports", finding.ports},
            {"cpus", finding.cpus},       {"evidence", finding.evidence},
            {"cost", finding.cost},       {"fix", finding.fix},
            {"source", or_null(source)}};
}

Json source_json(const doctor::Case &one) {
    Json bandwidth = Json::array();
    for (const double gbps : one.diagnosis.bandwidth_gbps)
        bandwidth.push_back(std::round(gbps * 10) / 10);
    return {{"name", one.source},
            {"kind", doctor::origin_name(one.host.origin)},
            {"gb10", one.host.gb10},
            {"bandwidth_gbps", bandwidth},
            {"unseen", one.diagnosis.unseen}};
}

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

std::string doctor_json(const std::vector<doctor::Case> &cases,
                        const std::vector<doctor::Finding> &differences) {
    Json json;
    for (const char *key : {"gpus", "nics", "findings", "sources"})
        json[key] = Json::array();
    for (const doctor::Case &one : cases) {
        const doctor::Topology topology(one.host);
        for (const uint32_t gpu : topology.gpus())
            json["gpus"].push_back(device_json(topology, gpu, one.source));
        for (const uint32_t nic : topology.nics())
            json["nics"].push_back(device_json(topology, nic, one.source));
        for (const doctor::Finding &finding : one.diagnosis.findings)
            json["findings"].push_back(finding_json(finding, one.source));
        json["sources"].push_back(source_json(one));
    }
    for (const doctor::Finding &finding : differences)
        json["findings"].push_back(finding_json(finding, ""));
    return json.dump(2) + "\n";
}

std::string noise_json(const noise::Report &report, const noise::Options &options) {
    Json cpus = Json::array();
    for (const noise::CpuNoise &cpu : report.cpus)
        cpus.push_back(cpu_json(cpu));
    const Json json = {
        {"threshold_ns", options.threshold_ns}, {"cpus", cpus}, {"unseen", report.unseen}};
    return json.dump(2) + "\n";
}

std::string plan_json(const tune::Plan &plan, const std::string &boot_parameters) {
    Json files = Json::array();
    for (const tune::FileChange &file : plan.changes.files)
        if (file.old_value != file.new_value)
            files.push_back(
                {{"path", file.path}, {"from", file.old_value}, {"to", file.new_value}});
    Json tasks = Json::array();
    for (const tune::TaskChange &task : plan.changes.tasks)
        if (task.old_cpus != task.new_cpus)
            tasks.push_back({{"tid", task.tid},
                             {"from", sys::write_cpu_list(task.old_cpus)},
                             {"to", sys::write_cpu_list(task.new_cpus)}});
    const Json json = {{"cpus", plan.tuning.cpus},
                       {"quiet", std::vector(plan.quiet.begin(), plan.quiet.end())},
                       {"huge_pages", plan.tuning.huge_pages},
                       {"files", files},
                       {"tasks", tasks},
                       {"boot_parameters", or_null(boot_parameters)},
                       {"notes", plan.notes}};
    return json.dump(2) + "\n";
}

} // namespace lowlat
