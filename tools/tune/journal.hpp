// SPDX-License-Identifier: MIT
// What tune changes, with each old value. It is written down before any of it is done.
#pragma once

#include "common/host/cpu_set.hpp"
#include "common/host/tuning.hpp"

namespace lowlat::tune {

// Where old and new are equal, an entry says only that the thing was there before the tuning.
struct FileChange {
    std::string path, old_value, new_value;

    bool operator==(const FileChange &) const = default;
};

struct TaskChange {
    uint32_t tid = 0;
    uint64_t started = 0;
    sys::CpuSet old_cpus, new_cpus;

    bool operator==(const TaskChange &) const = default;
};

struct Changes {
    std::vector<FileChange> files;
    std::vector<TaskChange> tasks;
};

struct Journal {
    sys::Tuning tuning;
    Changes changes;
};

// Lines to follow write_tuning()'s, or earlier ones.
std::string write_changes(const Changes &changes);

Journal parse_journal(std::string_view text);

} // namespace lowlat::tune
