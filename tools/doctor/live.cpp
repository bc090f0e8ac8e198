// SPDX-License-Identifier: MIT
#include "tools/doctor/live.hpp"

#include "common/util/failure.hpp"
#include "common/util/units.hpp"
#include "common/util/words.hpp"
#include "tools/doctor/nccl_settings.hpp"

namespace lowlat::doctor {
namespace {

// The environment wins over the user's file, and that over the host's.
Variables read_nccl(const sys::Files &files, const Probes &probes,
                    std::vector<std::string> &unseen) {
    constexpr size_t longest_file = 65536;
    Variables settings;
    std::string own_file;
    for (const auto &[name, value] : probes.environment) {
        offer_variable(settings, name, value);
        if (name == "NCCL_CONF_FILE" || (name == "HOME" && own_file.empty()))
            own_file = name == "HOME" ? value + "/.nccl.conf" : value;
    }
    for (const std::string &path : {own_file, std::string("/etc/nccl.conf")}) {
        const std::string text = files.bytes(path, longest_file + 1).value_or("");
        if (text.size() > longest_file) {
            unseen.push_back(
                fmt::format("NCCL's variables in {}: it is larger than {}, which is the limit.",
                            quote(path), show_size(longest_file)));
            continue;
        }
        for (auto line : sys::split(text, "\r\n")) {
            const auto name = sys::take(line, '=');
            offer_variable(settings, name, line);
        }
    }
    return settings;
}

void read_memory(const sys::Files &files, const Probes &probes, System &system) {
    system.memlock_bytes = probes.memlock_bytes;
    system.memlock_waived = probes.memlock_waived;
    system.huge_pages = files.number("/sys/kernel/mm/hugepages/hugepages-2048kB/nr_hugepages");
    const std::string memory = files.text("/proc/meminfo");
    system.cma_total_kib = sys::leading_number(sys::after(memory, "CmaTotal:")).value_or(0);
    system.cma_free_kib = sys::leading_number(sys::after(memory, "CmaFree:")).value_or(0);
}

} // namespace

Host read_live(const sys::Files &files, const Probes &probes) {
    Host host = read_devices(files, probes);
    System &system = host.system.emplace();
    system.hostname = printable(files.text("/proc/sys/kernel/hostname"));
    system.kernel = printable(files.text("/proc/sys/kernel/osrelease"));
    system.nccl = read_nccl(files, probes, host.unseen);
    read_memory(files, probes, system);
    read_gpudirect(files, host);

    std::vector<Counts> before;
    before.reserve(host.ports.size());
    for (const RdmaPort &port : host.ports)
        before.push_back(read_counters(files, probes, port));
    read_pollers(files, probes, host);
    for (size_t index = 0; index < host.ports.size(); index++) {
        RdmaPort &port = host.ports[index];
        for (const auto &[name, value] : read_counters(files, probes, port))
            if (const auto first = before[index].find(name);
                first != before[index].end() && value > first->second)
                port.risen[name] = value - first->second;
        if (port.active() && port.path_mtu == 0 &&
            (port.is_roce() || port.link_layer == "InfiniBand"))
            host.unseen.push_back(fmt::format(
                "The path MTU of {}: its interface or its verbs device is out of reach.",
                port.label()));
    }
    if (!host.ports.empty())
        host.unseen.emplace_back("Switches and peers, and a job's own NCCL variables and memlock: "
                                 "run doctor where the job runs, and compare hosts with --save.");
    return host;
}

} // namespace lowlat::doctor
