// SPDX-License-Identifier: MIT
#include "tests/catch.hpp"
#include "tests/tools/bench/fake_path.hpp"
#include "tools/bench/measure/protocol.hpp"

#include <cmath>
#include <numeric>

namespace lowlat::bench {
namespace {

using Numbers = std::vector<uint32_t>;
using Figures = std::vector<std::optional<double>>;

constexpr uint64_t interval = 10'000;
constexpr uint64_t slack = 3 * FakePath::tick_ns;

Tally paced(FakePath &path, uint64_t count, uint32_t window = 512, uint64_t lead_in = 0) {
    Tally tally;
    Exchange(path, {window, 10 * millisecond}, 1, carry_on).pace({count, interval, lead_in}, tally);
    return tally;
}

ptrdiff_t slower_than(const Tally &tally, uint64_t ns) {
    return std::ranges::count_if(tally.round_trips_ns, [ns](uint64_t each) { return each > ns; });
}

Plan small_plan(std::vector<std::string> engines, bool compare) {
    Plan plan;
    plan.engines = std::move(engines);
    plan.compare = compare;
    plan.sizes = {32};
    plan.count = 241;
    plan.window = 4;
    plan.timeout_ns = millisecond;
    return plan;
}

Result run(const Plan &plan, FakeStage &stage, const std::atomic<bool> &stop = carry_on) {
    return run_rounds(plan, stage, {}, stop);
}

TEST_CASE("gaps are spread evenly around the interval, whatever the replies do") {
    FakePath path;
    path.delay_ns = 5 * interval;
    const Tally tally = paced(path, 2000, 512, 7);
    REQUIRE(path.sent_at.size() == 2007);
    CHECK(tally.round_trips_ns.size() == 2000);
    CHECK(slower_than(tally, path.delay_ns) == 2000);
    CHECK(slower_than(tally, path.delay_ns + slack) == 0);

    std::array<int, 4> quarters{};
    for (size_t at = 1; at < path.sent_at.size(); at++) {
        const uint64_t gap = path.sent_at[at] - path.sent_at[at - 1];
        REQUIRE((gap >= interval / 2 - slack && gap <= 3 * interval / 2 + slack));
        quarters.at((std::clamp(gap, interval / 2, 3 * interval / 2 - 1) - interval / 2) * 4 /
                    interval)++;
    }
    for (const int count : quarters)
        CHECK((count > 420 && count < 580));
}

TEST_CASE("a stall shows in every message that fell due during it") {
    const bool in_sender = GENERATE(true, false);
    const uint32_t window = GENERATE(1U, 512U);
    FakePath path;
    path.stall_ns = 100 * interval;
    (in_sender ? path.stall_sender_at : path.stall_answerer_at) = 100;

    const Tally tally = paced(path, 1000, window);
    CHECK(slower_than(tally, path.stall_ns) == 1);
    CHECK(slower_than(tally, path.stall_ns / 2) >= 45);
    CHECK(slower_than(tally, path.delay_ns + slack) < 150);
    CHECK(path.most_in_flight <= window);
    CHECK((tally.lateness.worst_ns > path.stall_ns / 2) == (in_sender || window == 1));
}

TEST_CASE("lost, repeated and overdue replies are told apart") {
    FakePath path;
    SECTION("a loss in the middle, and at the end") {
        path.loses = {3, 4, 99};
        path.repeat = 50;
        const Tally tally = paced(path, 100);
        CHECK(tally.lost == 3);
        CHECK(tally.answered == 97);
        CHECK(slower_than(tally, path.delay_ns + slack) == 0);
    }
    SECTION("a reply after the time-out stays lost") {
        path.stall_answerer_at = 5;
        path.stall_ns = 15 * millisecond;
        const Tally tally = paced(path, 10, 1);
        CHECK(tally.lost == 1);
        CHECK(tally.answered == 9);
    }
    SECTION("a stall of the sender past the time-out loses nothing") {
        path.stall_sender_at = 5;
        path.stall_ns = second;
        CHECK(paced(path, 10).lost == 0);
    }
    SECTION("silence ends the run") {
        path.dead_from = 10;
        CHECK_THROWS_AS(paced(path, most_messages / 100), Failure);
    }
}

TEST_CASE("a flood finds the path's rate, across the wrap of the tags") {
    FakePath path;
    path.service_ns = 500;
    Tally tally;
    Exchange(path, {16, second}, 1, carry_on).flood(50 * millisecond, tally);
    CHECK(tally.answered > UINT16_MAX);
    CHECK(tally.answered == path.sent_at.size());
    CHECK(tally.elapsed_ns / tally.answered == 500);
    CHECK(path.most_in_flight == 16);
}

TEST_CASE("percentiles are exact, and absent where samples are too few") {
    std::vector<uint64_t> samples(10'000);
    std::iota(samples.rbegin(), samples.rend(), 1);
    const auto all = Distribution::of(samples);
    CHECK(all.min_ns == 1U);
    CHECK(all.max_ns == 10'000U);
    CHECK(all.percentile_ns == decltype(all.percentile_ns){5000, 9900, 9990, 9999});
    CHECK(all.tail.back().ns == 10'000);
    uint64_t counted = 0;
    for (const Bucket &bucket : all.histogram) {
        counted += bucket.count;
        CHECK(counted == std::min<uint64_t>(bucket.high_ns, 10'000));
    }

    samples.resize(999);
    CHECK(Distribution::of(samples).percentile_ns[1]);
    CHECK(!Distribution::of(samples).percentile_ns[2]);
    CHECK(Distribution::of({3, 1, 2}).percentile_ns[0] == 2U);
    CHECK(!Distribution::of({}).max_ns);
}

TEST_CASE("the interval is the sign test's") {
    // From the binomial table, for 95%.
    const auto [count, low] =
        GENERATE(table<size_t, double>({{6, 1}, {12, 3}, {20, 6}, {100, 40}}));
    Figures figures(count);
    std::iota(figures.begin(), figures.end(), 1.0);
    const Ratio ratio = Ratio::of(figures, Figures(count, 1.0)).value_or(Ratio{});
    CHECK(ratio.median == static_cast<double>(count + 1) / 2);
    CHECK(ratio.interval == std::pair(low, static_cast<double>(count + 1) - low));
    CHECK(!Ratio::of(Figures(5, 2.0), Figures(5, 1.0)).value_or(ratio).interval);
    CHECK(!Ratio::of(Figures(9), Figures(9, 1.0)));
}

TEST_CASE("a verdict needs an interval clear of 1, and more than the control's difference") {
    const Ratio control{1.02, {}};
    CHECK(judge({0.9, {{0.8, 0.95}}}, control, false) == Verdict::faster);
    CHECK(judge({0.9, {{0.8, 0.95}}}, control, true) == Verdict::slower);
    CHECK(judge({0.9, {{0.8, 1.01}}}, control, false) == Verdict::inside_noise);
    CHECK(judge({0.99, {{0.985, 0.995}}}, control, false) == Verdict::inside_noise);
    CHECK(judge({0.5, {}}, control, false) == Verdict::too_few_rounds);
}

TEST_CASE("contenders take turns, so that a drift does not pass for a difference") {
    FakeStage stage;
    stage.delays_ns = {{"kernel", 40'000}, {"user", 20'000}, {"plain", 20'000}};
    stage.drift_ns = 300;
    const Result result = run(small_plan({"kernel", "user", "plain"}, true), stage);

    REQUIRE(result.points.size() == 1);
    const Point &point = result.points.front();
    CHECK(point.interval_ns == 200'000U);
    for (const Contender &each : point.contenders) {
        CHECK(each.answered == 241);
        CHECK(each.rounds.size() == 12);
        const Split split = each.split();
        CHECK(split.poller_ns == 400);
        CHECK(split.application_ns == 300);
        CHECK(split.sender_ns.value_or(0) + 700 + split.rest_ns.value_or(0) ==
              static_cast<int64_t>(each.round_trip.mean_ns.value_or(0)));
    }
    std::map<std::string, std::optional<Verdict>> verdicts;
    for (const Comparison &each : point.comparisons)
        verdicts[each.contender + "/" + each.against] = each.verdict;
    CHECK(verdicts == decltype(verdicts){{"kernel/plain", Verdict::slower},
                                         {"kernel/user", Verdict::slower},
                                         {"user/plain", Verdict::inside_noise},
                                         {"control/plain", std::nullopt}});
    CHECK(stage.overlaps == 0);
    CHECK(result.fine());
}

TEST_CASE("a sweep of rates reports its progress evenly") {
    FakeStage stage;
    stage.delays_ns = {{"user", 1000}};
    Plan plan = small_plan({"user"}, false);
    plan.measure = Measure::rate;
    plan.batches = {1, 2};
    plan.duration_ns = 4 * millisecond;
    std::vector<double> reports;
    const Result result = run_rounds(
        plan, stage, [&](const Setup &, double done) { reports.push_back(8 * done); }, carry_on);
    CHECK(reports == std::vector<double>{0, 1, 2, 3, 4, 5, 6, 7});
    CHECK(std::lround(result.points.at(1).contenders.at(0).messages_per_second.value_or(0) / 1e4) ==
          100);
}

TEST_CASE("an engine that cannot run is left out, and said to be") {
    FakeStage stage;
    stage.delays_ns = {{"user", 1000}};
    const Result result = run(small_plan({"kernel", "user"}, false), stage);
    CHECK(result.points.at(0).contenders.at(0).name == "user");
    CHECK(result.scene.notes == std::vector<std::string>{"Left out: kernel (no module)."});
    CHECK_THROWS_WITH(run(small_plan({"kernel"}, false), stage), "no module");
    CHECK_THROWS_AS(run(small_plan({"kernel", "user"}, true), stage), Failure);
    CHECK_THROWS_WITH(run(small_plan({"kernel", "plain"}, true), stage), "no module");
}

TEST_CASE("late and lost replies are misses, and an early end keeps what was measured") {
    FakeStage stage;
    stage.delays_ns = {{"user", 1000}};
    Plan plan = small_plan({"user"}, false);
    plan.budget_ns = 4000;
    std::atomic<bool> stop = false;
    uint64_t misses = 0;
    std::optional<std::string> cut_short;

    SECTION("none") {}
    SECTION("one late, and one lost") {
        stage.when_warm = [](FakePath &path) {
            path.stall_ns = 2500;
            path.stall_answerer_at = path.sent_at.size() + 300;
            path.loses = {path.sent_at.size() + 400};
        };
        misses = 2;
    }
    SECTION("a signal during the second size") {
        plan.sizes = {32, 64};
        stage.when_warm = [&](FakePath &) { stop = stage.opened.back().size == 64; };
        cut_short = "interrupted";
    }
    const Result result = run(plan, stage, stop);
    REQUIRE(result.points.size() == 1);
    CHECK(result.points[0].contenders.at(0).misses == misses);
    CHECK(result.cut_short == cut_short);
    CHECK(result.fine() == (misses == 0 && !cut_short));
}

TEST_CASE("sweeps are lists and doublings") {
    CHECK(parse_sweep("2..32", 2, 4096) == Numbers{2, 4, 8, 16, 32});
    CHECK(parse_sweep("0..5", 0, 9) == Numbers{0, 1, 2, 4, 5});
    CHECK(parse_sweep("56, 1KiB .. 4K,56", 2, 4096) == Numbers{56, 1024, 2048, 4096});
    for (const char *bad : {"", ",", "8,", "..", "2..", "8..4", "1", "4097", "2...8", "-2", "x",
                            "2..4..8", "4294967298"})
        CHECK(!parse_sweep(bad, 2, 4096));
}

TEST_CASE("threads get CPUs of their own while there are any, and the poller keeps its own") {
    static constexpr uint32_t any = Placement::any_cpu;
    const auto placed = [](const Placement &wanted, const Numbers &ranked) {
        const Placement cpus = place(wanted, ranked);
        return Numbers{cpus.poller.value_or(any), cpus.application.value_or(any),
                       cpus.peer.value_or(any)};
    };
    CHECK(placed({any, any, any}, {9, 8, 7, 6}) == Numbers{9, 8, 7});
    CHECK(placed({any, 9, any}, {9, 8, 7}) == Numbers{8, 9, 7});
    CHECK(placed({any, any, any}, {1, 0}) == Numbers{1, 0, 0});
    CHECK(placed({any, {}, any}, {3}) == Numbers{3, any, 3});
    const Placement crowded{1, 0, 0};
    CHECK(crowded.shares_cpu(crowded.peer));
    CHECK(!crowded.shares_cpu(crowded.poller));
}

TEST_CASE("a coarse clock is seen to be") {
    const ClockQuality quality = examine_clock([] {
        static uint64_t time = 0;
        return (time += 20) / 1000 * 1000;
    });
    CHECK(quality.resolution_ns == 1000);
    CHECK(quality.cost_ns == 20);
}

TEST_CASE("requests keep their form, and no text can add a field") {
    const std::string line = "batch=4\tengine=user\tidle_channels=9\tsize=32";
    CHECK(to_fields(Setup{"user", 32, 4, 9}).line() == line);
    CHECK(to_fields(read_setup(Fields::parse(line).value_or(Fields()))).line() == line);
    CHECK(Fields().set("device", "a\tdo=close\n").line() == "device=a\\x09do=close\\x0a");
    CHECK(!Fields::parse("Welcome to Ubuntu"));
    CHECK_THROWS_AS(read_setup(to_fields(Setup{"user", 0, 4, 0})), Failure);
    CHECK_THROWS_AS(read_target(Fields()), Failure);
}

} // namespace
} // namespace lowlat::bench
