// SPDX-License-Identifier: MIT
// The CPU that a poller has. Until one runs, what is wrong with its CPU costs nothing, and is info.
#include "common/host/cpu_set.hpp"
#include "tools/doctor/checks.hpp"

#include <algorithm>

namespace lowlat::doctor {
namespace {

constexpr const char *move_channel =
    "Remove `cpu` from the channel's settings, or set it to the one that this names:\n"
    "lowlatctl tune plan";

// A first, shallow idle state is left within a few microseconds.
constexpr uint64_t shallow_us = 10;
// One or two interrupts may be those that wake a sleeping poller.
constexpr uint64_t steady = 3;

class PollerCheck {
public:
    PollerCheck(const System &system, const PollerCpu &poller, const std::string &all_cpus,
                Diagnosis &diagnosis)
        : system_(system), poller_(poller), all_cpus_(all_cpus), diagnosis_(diagnosis),
          subject_(fmt::format("CPU {}, {},", poller.cpu,
                               poller.running ? "which has a poller" : "where a poller would run")),
          tune_(poller.running
                    ? fmt::format("sudo lowlatctl tune apply --cpus {} --persist", all_cpus)
                    : "sudo lowlatctl tune apply --persist") {}

    void place(const std::set<uint32_t> &nic_nodes) {
        if (!poller_.fast)
            add("poller-slow-core", true,
                fmt::format("is a slow core; the fast ones are {}.", system_.fast_cpus),
                "Each turn of the poller takes longer.", move_channel);
        if (poller_.node && !nic_nodes.empty() && !nic_nodes.contains(*poller_.node))
            add("poller-remote-core", true,
                fmt::format("is on NUMA node {}, where no RDMA port is up.", *poller_.node),
                "Each completion and each doorbell crosses between nodes.", move_channel);
    }

    void company() {
        if (!poller_.rivals_ms.empty())
            add("poller-shared-core", true,
                fmt::format("shared its physical core within {} ms with {}.", system_.sample_ms,
                            listed(poller_.rivals_ms, "{} for {} ms")),
                "A message that comes while another task has the CPU waits for milliseconds.",
                "Run the application on another core, and move the rest away:\n" + tune_);
    }

    void idle_states() {
        Counts deep = poller_.idle_exit_us;
        std::erase_if(deep, [](const auto &state) { return state.second <= shallow_us; });
        if (!deep.empty())
            add("deep-idle", true,
                fmt::format("may enter idle states that are slow to leave: {}.",
                            listed(deep, "{} ({} us)")),
                "A thread that sleeps there is that late for its next message. A kernel poller "
                "keeps its own core awake.",
                tune_);
    }

    void interrupts() {
        Counts fired = poller_.interrupts;
        std::erase_if(fired, [](const auto &source) { return source.second < steady; });
        constexpr const char *cost = "Each takes the CPU for some microseconds.";
        if (!fired.empty())
            add("poller-interrupts", true,
                fmt::format("was interrupted within {} ms by {}.", system_.sample_ms,
                            listed(fired, "{} {} times")),
                cost, tune_);
        else if (!poller_.interrupts.empty())
            add("poller-interrupts", false,
                fmt::format("is sent interrupts that were quiet just now: {}.",
                            listed(poller_.interrupts, "{0}")),
                cost, tune_);

        if (poller_.balanced)
            add("irqbalance", true, "is open to irqbalance, which is running.",
                "It moves interrupts there at any time, whatever tune has set.",
                fmt::format("echo IRQBALANCE_BANNED_CPULIST={} | sudo tee -a "
                            "/etc/default/irqbalance && sudo systemctl restart irqbalance",
                            all_cpus_));
    }

private:
    void add(const char *id, bool sure, const std::string &evidence, const char *cost,
             const std::string &fix) {
        diagnosis_.findings.push_back({.id = id,
                                       .severity = warning_if(sure && poller_.running),
                                       .cpus = {poller_.cpu},
                                       .evidence = subject_ + " " + evidence,
                                       .cost = cost,
                                       .fix = fix});
    }

    const System &system_;
    const PollerCpu &poller_;
    const std::string &all_cpus_;
    Diagnosis &diagnosis_;
    std::string subject_, tune_;
};

// Empty if any port that is up could be anywhere.
std::set<uint32_t> nodes_with_ports(const Topology &topology) {
    std::set<uint32_t> nodes;
    for (const RdmaPort &port : topology.host().ports) {
        if (!port.active())
            continue;
        if (!topology[port.device].node)
            return {};
        nodes.insert(*topology[port.device].node);
    }
    return nodes;
}

} // namespace

void check_cpus(const Topology &topology, const System &system, Diagnosis &diagnosis) {
    const auto nic_nodes = nodes_with_ports(topology);
    // One tuning, and one list for irqbalance, must cover them all.
    sys::CpuSet all;
    for (const PollerCpu &poller : system.pollers)
        all.insert(poller.cpu);
    const std::string cpus = sys::write_cpu_list(all);
    for (const PollerCpu &poller : system.pollers) {
        PollerCheck check(system, poller, cpus, diagnosis);
        check.place(nic_nodes);
        check.company();
        check.idle_states();
        check.interrupts();
    }
    if (system.huge_pages == 0)
        diagnosis.findings.push_back(
            {.id = "no-huge-pages",
             .severity = Severity::info,
             .evidence = "No 2 MiB huge pages are reserved.",
             .cost = "A channel of 2 MiB or more gets small pages, and more misses in the CPU's "
                     "and the NIC's address caches.",
             .fix = "sudo lowlatctl tune apply --persist"});
}

} // namespace lowlat::doctor
