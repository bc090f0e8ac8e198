// SPDX-License-Identifier: MIT
#include "tools/tune/tuner.hpp"

#include "common/host/cores.hpp"
#include "common/util/failure.hpp"
#include "common/util/file.hpp"
#include "common/util/words.hpp"

#include <algorithm>
#include <fcntl.h>
#include <map>
#include <sys/file.h>
#include <sys/stat.h>

namespace lowlat::tune {
namespace {

using sys::CpuSet;

// A task can fork before its turn comes, and its child then needs another pass.
constexpr int most_passes = 5;

int make_folder(const std::string &path) {
    constexpr mode_t readable_by_all = 0755;
    if (mkdir(path.c_str(), readable_by_all) != 0)
        return errno == EEXIST ? 0 : errno;
    return chmod(path.c_str(), readable_by_all) == 0 ? 0 : errno;
}

Failure cannot_write(const char *path, int error) {
    return {Cause::failed, "cannot write {}: {}", path, describe_errno(error)};
}

std::string_view interrupt_of(std::string_view path) {
    if (!path.ends_with("/smp_affinity_list"))
        return "";
    path = sys::after(path, "/proc/irq/");
    return sys::take(path, '/');
}

// Works out the CPUs that each task would have had with no tuning.
class Ancestry {
public:
    Ancestry(const Journal &journal, const std::vector<sys::Task> &tasks, CpuSet online)
        : online_(std::move(online)) {
        for (const TaskChange &change : journal.changes.tasks)
            changes_[{change.tid, change.started}].push_back(&change);
        for (const sys::Task &task : tasks)
            tasks_[task.tid] = &task;
    }

    // Only what tune did is undone: a task that has chosen other CPUs since keeps them.
    [[nodiscard]] CpuSet untuned(const sys::Task &task, CpuSet cpus) const {
        if (const auto own = changes_.find({task.tid, task.started}); own != changes_.end())
            return undo(own->second, std::move(cpus));
        // One that began since has inherited from its process, or from an ancestor.
        const sys::Task *elder = &task;
        for (size_t step = 0; step < tasks_.size(); step++) {
            const auto next = tasks_.find(elder->tid != elder->pid ? elder->pid : elder->parent);
            if (next == tasks_.end())
                break;
            elder = next->second;
            if (const auto found = changes_.find({elder->tid, elder->started});
                found != changes_.end())
                return undo(found->second, std::move(cpus));
        }
        return cpus;
    }

private:
    // The kernel may drop CPUs that are offline from what it is given.
    [[nodiscard]] CpuSet undo(const std::vector<const TaskChange *> &changes, CpuSet cpus) const {
        for (size_t index = changes.size(); index-- > 0;)
            if (sys::shared(cpus, online_) == sys::shared(changes[index]->new_cpus, online_))
                cpus = changes[index]->old_cpus;
        return cpus;
    }

    CpuSet online_;
    std::map<std::pair<uint32_t, uint64_t>, std::vector<const TaskChange *>> changes_;
    std::map<uint32_t, const sys::Task *> tasks_;
};

// An interrupt that appeared since got the tuned default.
void add_new_interrupts(const sys::Files &files, std::map<std::string, FileChange> &changes) {
    const auto found = changes.find(default_affinity_path);
    if (found == changes.end())
        return;
    const CpuSet online = sys::online_cpus(files);
    const CpuSet tuned = sys::shared(sys::parse_cpu_mask(found->second.new_value), online);
    const std::string untuned = sys::write_cpu_list(sys::parse_cpu_mask(found->second.old_value));
    for (const auto &path : interrupt_paths(files))
        if (const std::string now = files.text(path);
            sys::shared(sys::parse_cpu_list(now), online) == tuned)
            changes.try_emplace(path, FileChange{path, untuned, now});
}

// Before Linux 6.11 the kernel says EIO.
bool is_fixed_interrupt(const std::string &path, int error) {
    return !interrupt_of(path).empty() && (error == EPERM || error == EIO || error == EINVAL);
}

} // namespace

Tuner::Tuner(sys::Files files, SetAffinity set_affinity)
    : files_(std::move(files)), set_affinity_(std::move(set_affinity)) {
    const std::string folder = files_.path(sys::journal_folder);
    int error = make_folder(folder);
    if (error == 0) {
        // Private, or anyone could hold it.
        lock_ = Fd(open((folder + "/lock").c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600));
        error = lock_ && flock(lock_.get(), LOCK_EX | LOCK_NB) == 0 ? 0 : errno;
    }
    if (error == EWOULDBLOCK)
        throw Failure(Cause::busy, "another `lowlatctl tune` is at work; wait for it to end");
    if (error == EACCES)
        throw Failure(Cause::denied, "only root may change the tuning; run it with sudo");
    if (error != 0)
        throw cannot_write(sys::journal_folder, error);
    if (files_.exists(sys::journal_path))
        journal_ = read_file(files_.path(sys::journal_path), sys::largest_journal);
}

void Tuner::record(const Changes &changes) {
    const std::string longer = journal_ + write_changes(changes);
    if (const int error = files_.replace(sys::journal_path, longer); error != 0)
        throw cannot_write(sys::journal_path, error);
    journal_ = longer;
}

void Tuner::change_file(const FileChange &change, Outcome &outcome) {
    if (change.old_value == change.new_value)
        return;
    const int error = files_.write(change.path, change.new_value + "\n");
    if (error == 0)
        outcome.files++;
    else if (is_fixed_interrupt(change.path, error))
        outcome.fixed_interrupts.emplace_back(interrupt_of(change.path));
    else if (error != ENOENT)
        outcome.failures.push_back(fmt::format("cannot set {} to {}: {}", change.path,
                                               change.new_value, describe_errno(error)));

    if (error == 0 && change.path.ends_with("/nr_hugepages"))
        if (const auto got = files_.number(change.path);
            got < sys::leading_number(change.new_value))
            outcome.notes.push_back(
                fmt::format("Memory is too fragmented for {} huge pages, and there are {}. "
                            "--persist reserves them at the next boot.",
                            change.new_value, got.value_or(0)));
}

size_t Tuner::move_tasks(const std::vector<TaskChange> &changes, Outcome &outcome) {
    size_t moved = 0;
    for (const TaskChange &change : changes) {
        if (change.old_cpus == change.new_cpus)
            continue;
        // It may have ended, or its cpuset or a deadline may hold it.
        const int error = set_affinity_(change.tid, change.new_cpus);
        if (error == 0)
            moved++;
        else if (error != ESRCH)
            (error == EPERM ? outcome.failures : outcome.notes)
                .push_back(
                    fmt::format("cannot move task {}: {}", change.tid, describe_errno(error)));
    }
    outcome.tasks += moved;
    return moved;
}

Outcome Tuner::apply(const Plan &plan) {
    Changes changes = plan.changes;
    Journal earlier;
    if (!journal_.empty()) {
        earlier = parse_journal(journal_);
        if (earlier.tuning.cpus != plan.tuning.cpus)
            throw Failure(Cause::exists,
                          "CPU {} is tuned already; first run: sudo lowlatctl tune revert",
                          fmt::join(earlier.tuning.cpus, ","));
        // What is in place now may be the earlier tuning's doing.
        std::erase_if(changes.files, [](auto &file) { return file.old_value == file.new_value; });
        std::erase_if(changes.tasks, [](auto &task) { return task.old_cpus == task.new_cpus; });
    }
    journal_ = sys::write_tuning(plan.tuning) + write_changes(earlier.changes);
    record(changes);

    Outcome outcome;
    for (const FileChange &file : changes.files)
        change_file(file, outcome);
    std::set<uint32_t> tried;
    for (int pass = 1; move_tasks(changes.tasks, outcome) > 0 && pass < most_passes; pass++) {
        for (const TaskChange &task : changes.tasks)
            tried.insert(task.tid);
        changes = {{}, plan_tasks(files_, sys::read_tasks(files_), plan)};
        std::erase_if(changes.tasks, [&](const TaskChange &task) {
            return task.old_cpus == task.new_cpus || tried.contains(task.tid);
        });
        try {
            record(changes);
        } catch (const Failure &failure) {
            outcome.failures.push_back(
                fmt::format("{}; tasks that began meanwhile were not moved", failure.what()));
            break;
        }
    }
    return outcome;
}

void Tuner::restore_files(const Journal &journal, Outcome &outcome) {
    // The first record of a file has the value from before any tuning.
    std::map<std::string, FileChange> changes;
    for (const FileChange &change : journal.changes.files)
        if (const auto [first, is_new] = changes.try_emplace(change.path, change); !is_new)
            first->second.new_value = change.new_value;
    add_new_interrupts(files_, changes);

    for (const auto &[path, change] : changes) {
        if (change.old_value == change.new_value || files_.text(path) == change.old_value)
            continue;
        const int error = files_.write(path, change.old_value + "\n");
        if (error == 0)
            outcome.files++;
        else if (error == EINVAL || (error != ENOENT && !is_fixed_interrupt(path, error)))
            // No later try helps an interrupt whose old CPUs are offline.
            (is_fixed_interrupt(path, error) ? outcome.notes : outcome.failures)
                .push_back(fmt::format("cannot set {} back to {}: {}", printable(path),
                                       printable(change.old_value), describe_errno(error)));
    }
}

void Tuner::restore_tasks(const Journal &journal, Outcome &outcome) {
    std::set<uint32_t> tried;
    for (int pass = 0; pass < most_passes; pass++) {
        const auto tasks = sys::read_tasks(files_);
        const Ancestry ancestry(journal, tasks, sys::online_cpus(files_));
        std::vector<TaskChange> changes;
        for (const sys::Task &task : tasks) {
            if (!is_movable(task) || !tried.insert(task.tid).second)
                continue;
            if (const CpuSet cpus = sys::allowed_cpus(files_, task); !cpus.empty())
                changes.push_back({task.tid, task.started, cpus, ancestry.untuned(task, cpus)});
        }
        if (move_tasks(changes, outcome) == 0)
            break;
    }
}

std::optional<Outcome> Tuner::revert() {
    if (!files_.exists(sys::journal_path))
        return std::nullopt;
    const Journal journal = parse_journal(journal_);
    Outcome outcome;
    restore_files(journal, outcome);
    restore_tasks(journal, outcome);
    if (!outcome.failures.empty())
        return outcome;
    if (unlink(files_.path(sys::journal_path).c_str()) != 0)
        outcome.failures.emplace_back(cannot_write(sys::journal_path, errno).what());
    else
        journal_.clear();
    return outcome;
}

void Tuner::persist(const sys::Tuning &tuning) {
    int error = make_folder(files_.path("/etc/lowlat"));
    if (error == 0)
        error =
            files_.replace(persisted_path, "# lowlat-tune.service applies this at each boot.\n" +
                                               sys::write_tuning(tuning));
    if (error != 0)
        throw cannot_write(persisted_path, error);
}

bool Tuner::forget() {
    if (unlink(files_.path(persisted_path).c_str()) == 0)
        return true;
    const int error = errno;
    // A read-only disk refuses even to delete a file that it does not have.
    if (!files_.exists(persisted_path))
        return false;
    throw Failure(Cause::failed, "cannot delete {}: {}; the next boot applies it again",
                  persisted_path, describe_errno(error));
}

} // namespace lowlat::tune
