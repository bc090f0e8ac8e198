// SPDX-License-Identifier: MIT
// Deciding what to change. Nothing here changes anything.
#pragma once

#include "common/host/tasks.hpp"
#include "tools/tune/journal.hpp"

namespace lowlat::tune {

inline constexpr const char *default_affinity_path = "/proc/irq/default_smp_affinity";

struct Request {
    std::vector<uint32_t> cpus; // or else these two:
    std::string device;
    std::optional<uint64_t> cores;
    std::optional<uint64_t> huge_pages;
};

struct Plan {
    sys::Tuning tuning;
    sys::CpuSet quiet; // the chosen CPUs, with the other threads of their cores
    sys::CpuSet rest;
    sys::CpuSet refuge; // for an interrupt that had only quiet CPUs
    Changes changes;
    std::vector<std::string> notes;
};

// With nothing asked for, it is the applied tuning, if there is one.
sys::Tuning choose(const sys::Files &files, const Request &request);

Plan make_plan(const sys::Files &files, const sys::Tuning &tuning);

// Pollers stay, and so does a task that may run nowhere but on the quiet CPUs.
std::vector<TaskChange> plan_tasks(const sys::Files &files, const std::vector<sys::Task> &tasks,
                                   const Plan &plan);

bool is_movable(const sys::Task &task);

// Each interrupt's smp_affinity_list.
std::vector<std::string> interrupt_paths(const sys::Files &files);

// What would keep the rest of the kernel off the quiet CPUs, if the command line lacks it.
std::string boot_parameters(const sys::Files &files, const Plan &plan);

} // namespace lowlat::tune
