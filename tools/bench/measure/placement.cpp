// SPDX-License-Identifier: MIT
#include "tools/bench/measure/placement.hpp"

#include "common/host/cores.hpp"
#include "common/host/cpus.hpp"
#include "common/host/tuning.hpp"
#include "common/util/failure.hpp"

#include <algorithm>
#include <array>
#include <sched.h>

namespace lowlat::bench {
namespace {

sys::CpuSet own_affinity() {
    constexpr size_t sets = sys::most_cpus / CPU_SETSIZE;
    std::array<cpu_set_t, sets> mask{};
    if (sched_getaffinity(0, sizeof(mask), mask.data()) != 0)
        throw Failure(Cause::failed, "cannot read the CPU affinity: {}", describe_errno(errno));
    sys::CpuSet cpus;
    for (uint32_t cpu = 0; cpu < sys::most_cpus; cpu++)
        if (CPU_ISSET_S(cpu, sizeof(mask), mask.data()))
            cpus.insert(cpu);
    return cpus;
}

} // namespace

std::vector<uint32_t> usable_cpus(const std::string &device, const std::vector<uint32_t> &busy) {
    const sys::Files files;
    const auto cores = sys::read_cores(files);
    const auto tuned = sys::applied_tuning(files).value_or(sys::Tuning{}).cpus;

    // The quiet CPUs are in no process's affinity, so ask for them, and see what is granted.
    const sys::CpuSet before = own_affinity();
    sys::CpuSet wanted = before;
    wanted.insert(tuned.begin(), tuned.end());
    for (const sys::Core &core : cores)
        if (core.isolated)
            wanted.insert(core.cpu);
    sys::set_affinity(0, wanted);
    sys::CpuSet granted = own_affinity();
    sys::set_affinity(0, before);

    std::vector<uint32_t> ranked;
    for (const auto &cpus : {std::vector{default_poller_cpu(device)}, tuned,
                             sys::rank_cores(cores, sys::cpus_near(files, device))})
        for (const uint32_t cpu : cpus)
            if (granted.erase(cpu) != 0)
                ranked.push_back(cpu);
    if (ranked.empty())
        ranked.assign(before.begin(), before.end());
    const sys::CpuSet taken = sys::whole_cores(cores, busy);
    std::stable_partition(ranked.begin(), ranked.end(),
                          [&](uint32_t cpu) { return !taken.contains(cpu); });
    return ranked;
}

bool Placement::shares_cpu(const std::optional<uint32_t> &thread) const {
    return thread && std::ranges::count(std::array{poller, application, peer}, thread) > 1;
}

size_t Placement::threads() const {
    return static_cast<size_t>(std::ranges::count_if(
        std::array{poller, application, peer}, [](const auto &cpu) { return cpu.has_value(); }));
}

Placement place(Placement wanted, const std::vector<uint32_t> &ranked) {
    for (auto *thread : {&wanted.poller, &wanted.application, &wanted.peer}) {
        if (*thread != Placement::any_cpu)
            continue;
        *thread = *std::ranges::min_element(ranked, {}, [&](uint32_t cpu) {
            return std::pair(cpu == wanted.poller, cpu == wanted.application || cpu == wanted.peer);
        });
    }
    return wanted;
}

uint32_t place_poller(const std::vector<uint32_t> &ranked, const std::vector<uint32_t> &pollers,
                      const std::optional<uint32_t> &sender) {
    return *std::ranges::min_element(ranked, {}, [&](uint32_t cpu) {
        return std::pair(cpu == sender, std::ranges::count(pollers, cpu));
    });
}

void pin_this_thread(uint32_t cpu) {
    if (const int error = sys::set_affinity(0, {cpu}))
        throw Failure(Cause::invalid, "cannot run on CPU {}: {}; those online are {}", cpu,
                      describe_errno(error), CpuList::online().text);
}

} // namespace lowlat::bench
