// SPDX-License-Identifier: MIT
// NCCL's variables, read as NCCL reads them.
#include "common/util/words.hpp"
#include "tools/doctor/checks.hpp"

#include <algorithm>

namespace lowlat::doctor {
namespace {

using Ports = std::vector<const RdmaPort *>;

// "^" excludes, "=" asks for whole names instead of prefixes, and ":N" for one port.
bool selects(std::string_view setting, const RdmaPort &port) {
    constexpr size_t most_entries = 32; // NCCL's own limit
    const bool exclude = setting.starts_with('^');
    setting.remove_prefix(exclude ? 1 : 0);
    const bool exact = setting.starts_with('=');
    setting.remove_prefix(exact ? 1 : 0);

    bool matched = setting.empty();
    for (size_t entries = 0; entries < most_entries && !setting.empty(); entries++) {
        auto entry = sys::take(setting, ',');
        const auto name = sys::take(entry, ':');
        matched = matched ||
                  (!name.empty() && (exact ? port.name == name : port.name.starts_with(name)) &&
                   (entry.empty() || sys::leading_number(entry) == port.number));
    }
    return matched != exclude;
}

std::vector<std::string> labels(const Ports &ports) {
    std::vector<std::string> names;
    for (const RdmaPort *port : ports)
        names.push_back(port->label());
    return names;
}

Finding about(const Topology &topology, const Ports &ports, Finding finding) {
    Indices devices;
    for (const RdmaPort *port : ports)
        devices.insert(port->device);
    finding.devices = addresses(topology, devices);
    finding.ports = labels(ports);
    return finding;
}

void check_hca(const Topology &topology, const std::string &setting, const Ports &chosen,
               Ports left_out, Diagnosis &diagnosis) {
    // Leaving out what is slower, unaddressed or on another fabric is what the variable is for.
    uint32_t fastest = 0;
    std::set<std::string> fabrics;
    for (const RdmaPort *port : chosen) {
        fastest = std::max(fastest, port->mbps);
        fabrics.insert(port->link_layer);
    }
    std::erase_if(left_out, [&](const RdmaPort *port) {
        return !chosen.empty() &&
               (port->mbps < fastest || (port->is_roce() && port->best_gid() == nullptr) ||
                (port->mbps == fastest && !fabrics.contains(port->link_layer)));
    });
    if (left_out.empty())
        return;

    // With a NIC for each GPU, the rest are usually for storage.
    const size_t needed = topology.host().gb10 ? 2 : topology.gpus().size();
    Ports all = chosen;
    all.insert(all.end(), left_out.begin(), left_out.end());
    diagnosis.findings.push_back(about(
        topology, left_out,
        {.id = "nccl-hca",
         .severity = warning_if(needed == 0 || chosen.size() < needed),
         .evidence = fmt::format("NCCL_IB_HCA={} selects {} and leaves out {}.", setting,
                                 chosen.empty() ? "no port that is up" : listed(labels(chosen)),
                                 listed(labels(left_out))),
         .cost = chosen.empty()
                     ? "NCCL falls back to TCP."
                     : fmt::format("NCCL uses {} of {} ports.", chosen.size(), all.size()),
         .fix = fmt::format("Unless they are kept for other traffic, unset it, or set it where it "
                            "is set now to:\nNCCL_IB_HCA={}",
                            shell_word(fmt::format("={}", fmt::join(labels(all), ","))))}));
}

// Empty if nothing is wrong.
std::string fault_of_gid(const RdmaPort &port, uint64_t index) {
    const auto gid = std::ranges::find(port.gids, index, &GidEntry::index);
    if (gid == port.gids.end())
        return "empty";
    if (!gid->v2)
        return "RoCEv1";
    return gid->link_local ? "link-local" : "";
}

void check_gid_index(const Topology &topology, const std::string &setting, const Ports &chosen,
                     Diagnosis &diagnosis) {
    // With -1, NCCL chooses.
    const auto index = sys::leading_number(setting);
    if (!index)
        return;
    Ports wrong;
    std::vector<std::string> faults;
    for (const RdmaPort *port : chosen) {
        const GidEntry *best = port->is_roce() ? port->best_gid() : nullptr;
        const std::string fault = best == nullptr ? "" : fault_of_gid(*port, *index);
        if (fault.empty())
            continue;
        wrong.push_back(port);
        faults.push_back(fmt::format("{} on {} (where {} is at index {})", fault, port->label(),
                                     best->address, best->index));
    }
    if (!wrong.empty())
        diagnosis.findings.push_back(about(
            topology, wrong,
            {.id = "nccl-gid-index",
             .evidence = fmt::format("NCCL_IB_GID_INDEX={} is {}.", setting, listed(faults)),
             .cost = "Connections fail, or work only without a router and without ECN.",
             .fix = "Remove it from the job's environment and from nccl.conf: NCCL 2.21 and later "
                    "choose by themselves, and an index moves when an address does.\n"
                    "unset NCCL_IB_GID_INDEX"}));
}

} // namespace

void check_nccl(const Topology &topology, const System &system, Diagnosis &diagnosis) {
    const auto setting = [&](const char *name) {
        const auto found = system.nccl.find(name);
        return found == system.nccl.end() ? "" : found->second;
    };
    const std::string hca = setting("NCCL_IB_HCA");
    Ports chosen;
    Ports left_out;
    for (const RdmaPort &port : topology.host().ports)
        if (port.active())
            (selects(hca, port) ? chosen : left_out).push_back(&port);
    check_hca(topology, hca, chosen, left_out, diagnosis);
    check_gid_index(topology, setting("NCCL_IB_GID_INDEX"), chosen, diagnosis);
}

} // namespace lowlat::doctor
