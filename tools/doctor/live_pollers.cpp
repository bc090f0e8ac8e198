// SPDX-License-Identifier: MIT
// The pollers' CPUs, and what else happens on them during a short sample.
#include "common/host/cores.hpp"
#include "common/host/interrupts.hpp"
#include "common/host/tasks.hpp"
#include "common/util/failure.hpp"
#include "tools/doctor/live.hpp"

#include <algorithm>
#include <cstring>

namespace lowlat::doctor {
namespace {

// The longest wake-up that a CPU's own limit, and the host's, allow.
uint64_t latency_limit_us(const sys::Files &files, uint32_t cpu) {
    const std::string path = sys::cpu_folder(cpu) + "/power/pm_qos_resume_latency_us";
    if (files.text(path) == "n/a")
        return 0;
    uint64_t limit = files.number(path).value_or(0);
    if (limit == 0)
        limit = UINT64_MAX;
    uint32_t everywhere = 0;
    if (const auto bytes = files.bytes("/dev/cpu_dma_latency", sizeof(everywhere));
        bytes && bytes->size() == sizeof(everywhere)) {
        std::memcpy(&everywhere, bytes->data(), sizeof(everywhere));
        limit = std::min<uint64_t>(limit, everywhere);
    }
    return limit;
}

Counts idle_states(const sys::Files &files, uint32_t cpu) {
    const uint64_t limit = latency_limit_us(files, cpu);
    const std::string folder = sys::cpu_folder(cpu) + "/cpuidle/";
    Counts states;
    for (const auto &state : files.list(folder)) {
        const auto latency = files.number(folder + state + "/latency");
        if (latency && *latency <= limit && files.number(folder + state + "/disable") != 1)
            states[printable(files.text(folder + state + "/name"))] = *latency;
    }
    return states;
}

struct Sample {
    std::vector<sys::Task> tasks;
    sys::Interrupts interrupts;
};

Sample take_sample(const sys::Files &files) {
    return {sys::read_tasks(files),
            sys::parse_interrupts(files.bytes("/proc/interrupts").value_or(""))};
}

Counts interrupts_on(const sys::Files &files, uint32_t cpu, const Sample &before,
                     const Sample &now) {
    Counts found;
    for (const auto &entry : now.interrupts) {
        if (!entry.second.from_device)
            continue;
        // Each CPU has queues of its own that stay silent unless it does I/O, so one that has
        // never come here does not count.
        const uint64_t count = sys::rise(before.interrupts, entry, cpu);
        if (count != 0 || (entry.second.counts.contains(cpu) &&
                           sys::parse_cpu_list(
                               files.text("/proc/irq/" + entry.first + "/effective_affinity_list"))
                               .contains(cpu)))
            found[entry.second.name] = count;
    }
    return found;
}

Counts rivals_on(const sys::Core &core, const Sample &before, const Sample &now) {
    // A single tick can fall on a task that barely ran.
    constexpr uint64_t fewest_ticks = 2;
    constexpr uint64_t tick_ms = 10;
    std::map<uint32_t, uint64_t> earlier;
    for (const sys::Task &task : before.tasks)
        earlier[task.tid] = task.ticks;
    Counts found;
    for (const sys::Task &task : now.tasks)
        if (core.threads.contains(task.cpu) && !(task.is_poller() && task.cpu == core.cpu) &&
            task.ticks >= earlier[task.tid] + fewest_ticks)
            found[task.label()] += (task.ticks - earlier[task.tid]) * tick_ms;
    return found;
}

void describe_cores(const std::vector<sys::Core> &cores, System &system) {
    std::map<int, sys::CpuSet> cpus;
    std::map<int, std::set<int>> sockets;
    sys::CpuSet fast;
    for (const sys::Core &core : cores) {
        cpus[core.node].insert(core.cpu);
        sockets[core.node].insert(core.socket);
        if (core.fast)
            fast.insert(core.cpu);
    }
    system.fast_cpus = sys::write_cpu_list(fast);
    for (const auto &[number, members] : cpus) {
        NumaNode &node = system.nodes.emplace_back();
        node.number = static_cast<uint32_t>(std::max(number, 0));
        node.cpus = sys::write_cpu_list(members);
        if (const auto &on = sockets[number]; on.size() == 1 && *on.begin() >= 0)
            node.socket = static_cast<uint32_t>(*on.begin());
    }
}

} // namespace

void read_pollers(const sys::Files &files, const Probes &probes, Host &host) {
    System &system = *host.system;
    const auto cores = sys::read_cores(files);
    describe_cores(cores, system);

    const Sample before = take_sample(files);
    system.sample_ms = probes.wait();
    const Sample now = take_sample(files);

    const sys::CpuSet running = sys::poller_cpus(now.tasks);
    const sys::CpuSet wanted =
        running.empty() ? sys::CpuSet{sys::choose_poller_cpu(files, "")} : running;
    const sys::CpuSet balanced = sys::balanced_cpus(files, now.tasks);
    for (const sys::Core &core : cores) {
        if (!wanted.contains(core.cpu))
            continue;
        PollerCpu &poller = system.pollers.emplace_back();
        poller.cpu = core.cpu;
        poller.node = static_cast<uint32_t>(std::max(core.node, 0));
        poller.running = !running.empty();
        poller.fast = core.fast;
        poller.balanced = balanced.contains(core.cpu);
        poller.interrupts = interrupts_on(files, core.cpu, before, now);
        if (poller.running)
            poller.rivals_ms = rivals_on(core, before, now);
        // The module holds a latency limit of its own, which sysfs does not show.
        if (std::ranges::none_of(now.tasks, [&](const sys::Task &task) {
                return task.is_poller() && task.in_kernel && task.cpu == core.cpu;
            }))
            poller.idle_exit_us = idle_states(files, core.cpu);
    }
    if (std::ranges::none_of(now.tasks, &sys::Task::in_kernel))
        host.unseen.emplace_back("Pollers, irqbalance and other tasks: /proc hides them, as it "
                                 "does in a container. Run this on the host, or as root.");
}

} // namespace lowlat::doctor
