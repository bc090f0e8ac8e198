// SPDX-License-Identifier: MIT
#include "tools/tune/journal.hpp"

#include "common/util/failure.hpp"
#include "common/util/units.hpp"
#include "common/util/words.hpp"

namespace lowlat::tune {
namespace {

bool parse_change(const std::vector<std::string_view> &words, Changes &changes) {
    if (words.size() == 4 && words[0] == "file") {
        changes.files.push_back(
            {std::string(words[1]), std::string(words[2]), std::string(words[3])});
        return (words[1].starts_with("/proc/irq/") || words[1].starts_with("/sys/")) &&
               !sys::contains(words[1], "..");
    }
    if (words.size() != 5 || words[0] != "task")
        return false;
    const uint64_t tid = parse_number(words[1]).value_or(0);
    const auto started = parse_number(words[2]);
    const TaskChange &task = changes.tasks.emplace_back(
        TaskChange{static_cast<uint32_t>(tid), started.value_or(0), sys::parse_cpu_list(words[3]),
                   sys::parse_cpu_list(words[4])});
    return tid != 0 && tid <= INT32_MAX && started && !task.old_cpus.empty() &&
           !task.new_cpus.empty();
}

} // namespace

std::string write_changes(const Changes &changes) {
    std::string text;
    for (const FileChange &file : changes.files)
        text += fmt::format("file {} {} {}\n", file.path, file.old_value, file.new_value);
    for (const TaskChange &task : changes.tasks)
        text += fmt::format("task {} {} {} {}\n", task.tid, task.started,
                            sys::write_cpu_list(task.old_cpus), sys::write_cpu_list(task.new_cpus));
    return text;
}

Journal parse_journal(std::string_view text) {
    Journal journal;
    journal.tuning = sys::take_tuning(text, sys::journal_path);
    for (const auto line : sys::split(text, "\n"))
        if (!parse_change(sys::split(line), journal.changes))
            throw Failure(Cause::invalid,
                          "{} has a damaged line, {}; mend or delete that line, or reboot, which "
                          "also undoes the tuning",
                          sys::journal_path, quote(line));
    return journal;
}

} // namespace lowlat::tune
