// SPDX-License-Identifier: MIT
// From samples to figures, and from rounds to a verdict.
#pragma once

#include "common/report/report.hpp"
#include "tools/bench/measure/tally.hpp"

#include <array>
#include <span>
#include <string_view>

namespace lowlat::bench {

struct Percentile {
    std::string_view heading;
    std::string_view key;
    uint64_t one_in; // are slower
};

inline constexpr std::array percentiles = {
    Percentile{"P50", "p50_ns", 2}, Percentile{"P99", "p99_ns", 100},
    Percentile{"P99.9", "p999_ns", 1000}, Percentile{"P99.99", "p9999_ns", 10'000}};

struct TailPoint {
    double one_in = 1; // take this long or longer
    uint64_t ns = 0;
};

struct Distribution {
    uint64_t count = 0;
    std::optional<uint64_t> min_ns, mean_ns, max_ns;
    // Exact, by nearest rank; empty where there are too few samples to tell it from the maximum.
    std::array<std::optional<uint64_t>, percentiles.size()> percentile_ns;
    std::vector<Bucket> histogram; // eight buckets to a doubling
    std::vector<TailPoint> tail;

    static Distribution of(std::vector<uint64_t> samples);
};

// Means, which add up to the mean round trip. Parts are differences, so one can be negative.
struct Split {
    std::optional<int64_t> sender_ns, poller_ns, application_ns, rest_ns;

    static Split of(const Distribution &round_trip, const Durations &lateness,
                    const Inside &inside);
};

double median(std::vector<double> values);

// Of one contender's figure to another's, round by round.
struct Ratio {
    double median = 1;
    // Holds the true median with at least 95% confidence. Fewer than six rounds give none.
    std::optional<std::pair<double, double>> interval;

    // Rounds in which either has no figure are left out; nothing if that is all of them.
    static std::optional<Ratio> of(std::span<const std::optional<double>> figures,
                                   std::span<const std::optional<double>> against);
};

enum class Verdict { faster, slower, inside_noise, too_few_rounds };

// A difference counts if its interval leaves out 1 and it is larger than the control's.
Verdict judge(const Ratio &ratio, const Ratio &control, bool more_is_faster);

} // namespace lowlat::bench
