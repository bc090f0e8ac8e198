// SPDX-License-Identifier: MIT
// Applying a plan, and undoing it. Either may be killed at any moment, and revert still restores.
#pragma once

#include "common/util/handle.hpp"
#include "tools/tune/plan.hpp"

#include <functional>

namespace lowlat::tune {

inline constexpr const char *persisted_path = "/etc/lowlat/tune.conf";

struct Outcome {
    size_t files = 0;
    size_t tasks = 0;
    std::vector<std::string> fixed_interrupts; // which the kernel lets nobody move
    std::vector<std::string> notes;
    std::vector<std::string> failures;
};

// It holds a lock, so that there is one at a time.
class Tuner {
public:
    using SetAffinity = std::function<int(uint32_t tid, const sys::CpuSet &cpus)>;

    explicit Tuner(sys::Files files, SetAffinity set_affinity = sys::set_affinity);

    // A second time, with the same CPUs, it moves what has come since.
    Outcome apply(const Plan &plan);

    // Nothing if no tuning is applied. After a failure, the journal stays for another try.
    std::optional<Outcome> revert();

    void persist(const sys::Tuning &tuning);
    // Whether there was one.
    bool forget();

private:
    void record(const Changes &changes);
    void change_file(const FileChange &change, Outcome &outcome);
    size_t move_tasks(const std::vector<TaskChange> &changes, Outcome &outcome);
    void restore_files(const Journal &journal, Outcome &outcome);
    void restore_tasks(const Journal &journal, Outcome &outcome);

    sys::Files files_;
    SetAffinity set_affinity_;
    Fd lock_;
    std::string journal_; // as it is on disk
};

} // namespace lowlat::tune
