// SPDX-License-Identifier: MIT
// The host's threads, from /proc.
#pragma once

#include "common/host/cpu_set.hpp"
#include "common/host/files.hpp"

namespace lowlat::sys {

struct Task {
    uint32_t pid = 0;
    uint32_t tid = 0;
    uint32_t parent = 0;
    std::string name;     // safe to print
    uint64_t started = 0; // which tells it from a later one with its id
    uint64_t ticks = 0;   // of running, in hundredths of a second
    uint32_t cpu = 0;     // where it last ran
    bool in_kernel = false;
    bool bound = false; // the kernel lets nobody move it

    // "lowlat/N", a thread of the kernel or of lowlatd.
    [[nodiscard]] bool is_poller() const;
    [[nodiscard]] std::string folder() const;
    [[nodiscard]] std::string label() const;
};

// Without the caller's own.
std::vector<Task> read_tasks(const Files &files);

// Empty if it has ended.
CpuSet allowed_cpus(const Files &files, const Task &task);

CpuSet poller_cpus(const std::vector<Task> &tasks);

// Those that a running irqbalance may send interrupts to.
CpuSet balanced_cpus(const Files &files, const std::vector<Task> &tasks);

} // namespace lowlat::sys
