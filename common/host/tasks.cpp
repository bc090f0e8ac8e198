// SPDX-License-Identifier: MIT
#include "common/host/tasks.hpp"

#include "common/host/cores.hpp"
#include "common/util/failure.hpp"
#include "common/util/units.hpp"
#include "common/util/words.hpp"

#include <algorithm>

namespace lowlat::sys {
namespace {

// The kernel's PF_KTHREAD and PF_NO_SETAFFINITY.
constexpr uint64_t kernel_thread = 0x00200000;
constexpr uint64_t no_set_affinity = 0x04000000;

// A name may hold spaces and brackets, so fields count from the last bracket. See proc(5).
bool parse_stat(std::string_view text, Task &task) {
    const size_t open = text.find('(');
    const size_t close = text.rfind(')');
    if (close == std::string_view::npos || open > close)
        return false;
    const auto words = split(text.substr(close + 1));
    if (words.size() < 37 || words[0] == "Z")
        return false;
    const auto field = [&](size_t number) { return leading_number(words[number - 3]).value_or(0); };
    task.name = printable(text.substr(open + 1, close - open - 1));
    task.parent = static_cast<uint32_t>(field(4));
    task.in_kernel = (field(9) & kernel_thread) != 0;
    task.bound = (field(9) & no_set_affinity) != 0;
    task.ticks = field(14) + field(15);
    task.started = field(22);
    task.cpu = static_cast<uint32_t>(field(39));
    return true;
}

std::optional<uint32_t> as_id(const std::string &name) {
    const auto id = parse_number(name);
    return id ? std::optional(static_cast<uint32_t>(*id)) : std::nullopt;
}

// Nothing if the settings name none.
std::optional<CpuSet> banned_cpus(const Files &files) {
    std::optional<CpuSet> banned;
    for (const char *path : {"/etc/default/irqbalance", "/etc/sysconfig/irqbalance"}) {
        const std::string settings = files.text(path);
        for (const auto line : split(settings, "\n")) {
            const auto words = split(line, "=\"' \t");
            if (words.size() >= 2 && words[0] == "IRQBALANCE_BANNED_CPULIST")
                banned = parse_cpu_list(words[1]);
            else if (words.size() >= 2 && words[0] == "IRQBALANCE_BANNED_CPUS")
                banned = parse_cpu_mask(words[1]);
        }
    }
    return banned;
}

} // namespace

bool Task::is_poller() const {
    return name.starts_with("lowlat/") && parse_number(after(name, "/"));
}

std::string Task::folder() const { return fmt::format("/proc/{}/task/{}", pid, tid); }

std::string Task::label() const { return fmt::format("{} (pid {})", name, pid); }

std::vector<Task> read_tasks(const Files &files) {
    const auto self = as_id(files.link_name("/proc/self"));
    std::vector<Task> tasks;
    for (const auto &process : files.list("/proc")) {
        const auto pid = as_id(process);
        if (!pid || pid == self)
            continue;
        for (const auto &thread : files.list("/proc/" + process + "/task")) {
            Task task;
            task.pid = *pid;
            task.tid = as_id(thread).value_or(0);
            if (parse_stat(files.text(task.folder() + "/stat"), task))
                tasks.push_back(std::move(task));
        }
    }
    return tasks;
}

CpuSet allowed_cpus(const Files &files, const Task &task) {
    const std::string status = files.text(task.folder() + "/status");
    auto rest = after(status, "\nCpus_allowed_list:");
    return parse_cpu_list(take(rest, '\n'));
}

CpuSet poller_cpus(const std::vector<Task> &tasks) {
    CpuSet cpus;
    for (const Task &task : tasks)
        if (task.is_poller())
            cpus.insert(task.cpu);
    return cpus;
}

CpuSet balanced_cpus(const Files &files, const std::vector<Task> &tasks) {
    if (std::ranges::find(tasks, "irqbalance", &Task::name) == tasks.end())
        return {};
    // It spares isolated CPUs only while it is given no list.
    const auto banned = banned_cpus(files);
    CpuSet cpus;
    for (const Core &core : read_cores(files))
        if (banned ? !banned->contains(core.cpu) : !core.isolated)
            cpus.insert(core.cpu);
    return cpus;
}

} // namespace lowlat::sys
