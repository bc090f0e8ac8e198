// SPDX-License-Identifier: MIT
// All that a run found. An empty optional is unknown, or does not apply.
#pragma once

#include "tools/bench/measure/placement.hpp"
#include "tools/bench/measure/plan.hpp"
#include "tools/bench/measure/summary.hpp"

namespace lowlat::bench {

// Where the messages went.
struct Scene {
    std::string wire;
    std::string path; // loop, one-device, two-devices or two-hosts
    std::optional<std::string> device, peer_device, via;
    bool emulated = false;
    bool reflect = false;
    Placement cpus;
    bool application_sleeps = false;
    bool peer_sleeps = false;
    ClockQuality clock;
    std::vector<std::string> notes;
    // With lanes: the most that the links allow each way, through 1, 2, ... NICs.
    std::vector<std::optional<uint64_t>> ceilings_mbps;

    [[nodiscard]] std::optional<double> ceiling_bytes_per_second(uint32_t nics) const;
};

// As `channel show` has it. The loop wire has none.
struct Datapath {
    std::string name; // direct or verbs
    std::optional<bool> blueflame;
    std::string text;
};

struct Contender {
    std::string name; // an engine, "plain" or "control"
    std::optional<Datapath> datapath;
    uint64_t answered = 0;
    uint64_t lost = 0;
    std::optional<uint64_t> misses;
    Distribution round_trip;
    Durations lateness;
    Inside inside;
    std::optional<double> messages_per_second;
    std::vector<std::optional<double>> rounds; // the p50 or the rate of each

    [[nodiscard]] Split split() const { return Split::of(round_trip, lateness, inside); }
};

struct Comparison {
    std::string contender;
    std::string against;
    Ratio ratio;
    std::optional<Verdict> verdict; // none for the control
};

// One combination of the values that are swept.
struct Point {
    uint32_t size = 0;
    uint32_t batch = 0;
    uint32_t idle_channels = 0;
    uint32_t window = 0; // for each NIC
    std::optional<uint64_t> interval_ns;
    std::vector<Contender> contenders;
    std::vector<Comparison> comparisons;
    uint32_t nics = 1;
};

// Of a contender's rate with the number of NICs.
struct Growth {
    std::optional<double> over_one, over_one_fewer;
    bool has_stopped = false; // the last NIC added less than half of what one gives alone
};

struct Result {
    Measure measure = Measure::latency;
    Scene scene;
    std::optional<uint64_t> budget_ns;
    std::vector<Point> points;
    std::optional<std::string> cut_short; // why

    // Whether it ran to its end with no loss and no miss.
    [[nodiscard]] bool fine() const;
    // If the plain loop, which has no application, is set beside engines that have one.
    [[nodiscard]] std::optional<std::string> note_on_rival() const;
    [[nodiscard]] Growth growth(const Point &point, const Contender &contender) const;
};

} // namespace lowlat::bench
