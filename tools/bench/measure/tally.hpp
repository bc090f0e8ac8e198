// SPDX-License-Identifier: MIT
// What is counted while messages flow.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <vector>

namespace lowlat::bench {

struct Durations {
    uint64_t count = 0;
    uint64_t total_ns = 0;
    uint64_t worst_ns = 0;

    void add(uint64_t ns) { add({1, ns, ns}); }
    void add(const Durations &more) {
        count += more.count;
        total_ns += more.total_ns;
        worst_ns = std::max(worst_ns, more.worst_ns);
    }
    [[nodiscard]] std::optional<uint64_t> mean_ns() const {
        return count != 0 ? std::optional((total_ns + count / 2) / count) : std::nullopt;
    }
    [[nodiscard]] std::optional<uint64_t> worst() const {
        return count != 0 ? std::optional(worst_ns) : std::nullopt;
    }
};

// By the side that sends.
struct Tally {
    uint64_t answered = 0;
    uint64_t lost = 0;
    uint64_t elapsed_ns = 0;              // of floods, each to its last reply
    std::vector<uint64_t> round_trips_ns; // of paced messages, from when each was due
    Durations lateness;                   // from when each was due to when it was sent
};

// By the side that answers.
struct Inside {
    Durations both; // the poller and the application
    Durations application;
    Durations turns; // of the poller

    void add(const Inside &more) {
        both.add(more.both);
        application.add(more.application);
        turns.add(more.turns);
    }
};

} // namespace lowlat::bench
