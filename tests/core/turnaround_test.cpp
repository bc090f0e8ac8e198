// SPDX-License-Identifier: MIT
#include "tests/catch.hpp"
#include "tests/fake/random.hpp"
#include "tests/fake/rig.hpp"

#include <array>

namespace lowlat::test {
namespace {

constexpr uint64_t budget = 4000;

lowlat_settings with_budget(uint32_t flags = 0) {
    auto settings = hsb(8, 32);
    settings.flags = flags;
    settings.idle_ns = LOWLAT_IDLE_NEVER;
    settings.budget_ns = budget;
    return settings;
}

void wait(Rig &rig, uint64_t ns) {
    rig.pass(ns);
    rig.drain();
}

TEST_CASE("turnaround runs from the last empty poll to the first reply's post") {
    Rig rig(hsb(8, 32));
    rig.attach();
    rig.poll();
    rig.pass(300);
    const auto message = deliver(rig, 1).at(0);
    rig.pass(500);
    rig.send("reply", &message);
    rig.send("not a reply");
    rig.poll();
    rig.send("a second reply", &message);
    wait(rig, 9000);

    CHECK(rig.count(LOWLAT_C_TURNAROUND_SUM_NS) == 800);
    CHECK(rig.count(LOWLAT_C_LAST_MESSAGE_AGE_NS) == 9500);
    CHECK(rig.count(LOWLAT_C_LONGEST_STALL_NS) == 9000);
    CHECK(!rig.maybe(LOWLAT_C_BUDGET_MISSES));
}

TEST_CASE("time asleep is neither a stall nor a turnaround, but time to wake is") {
    Rig rig(hsb(8, 32));
    rig.attach();
    CHECK(!rig.maybe(LOWLAT_C_LAST_MESSAGE_AGE_NS));
    REQUIRE(lowlat_engine_park(&rig.engine));
    rig.pass(1'000'000'000);
    lowlat_engine_resume(&rig.engine, rig.os.now);
    rig.pass(70);
    const auto message = deliver(rig, 1).at(0);
    rig.send("reply", &message);
    rig.poll();
    CHECK(rig.count(LOWLAT_C_TURNAROUND_SUM_NS) == 70);
    CHECK(rig.count(LOWLAT_C_LONGEST_STALL_NS) == 70);
}

TEST_CASE("the budget") {
    Rig rig(with_budget());
    rig.attach();
    uint64_t misses = 0;

    SECTION("a reply on the budget is no miss, though its frame stays held") {
        const auto message = deliver(rig, 1).at(0);
        rig.send("reply", &message);
        wait(rig, budget);
    }
    SECTION("a late reply is one") {
        const auto message = deliver(rig, 1).at(0);
        rig.send("reply", &message);
        rig.release(message);
        wait(rig, budget + 1);
        misses = 1;
    }
    SECTION("a hung application misses with no reply at all, and once only") {
        const auto message = deliver(rig, 3).at(0);
        wait(rig, budget + 1);
        CHECK(rig.count(LOWLAT_C_BUDGET_MISSES) == 3);
        rig.send("too late", &message);
        misses = 3;
    }
    SECTION("a frame released in time is no miss, even behind one that is held") {
        rig.release(deliver(rig, 2).at(1));
        misses = 1;
    }
    SECTION("a stalled poller misses, however quick the application") {
        rig.pass(budget + 1);
        for (const auto &message : deliver(rig, 2))
            rig.release(message);
        misses = 2;
    }
    SECTION("dropped frames miss") {
        for (const auto &message : deliver(rig, 11))
            rig.release(message);
        misses = 3;
    }
    SECTION("frames that a departing application never answered miss") {
        rig.release(deliver(rig, 3).at(0));
        rig.detach();
        misses = 2;
    }
    wait(rig, 10 * budget);
    CHECK(rig.count(LOWLAT_C_BUDGET_MISSES) == misses);
}

TEST_CASE("a stall is a miss for a reflecting channel too") {
    Rig rig(with_budget(LOWLAT_SETTING_REFLECT));
    rig.frames(2);
    wait(rig, budget);
    CHECK(rig.count(LOWLAT_C_BUDGET_MISSES) == 0);
    rig.frames(40);
    wait(rig, budget + 1);
    CHECK(rig.count(LOWLAT_C_BUDGET_MISSES) == 40);
}

TEST_CASE("every time falls in a narrow bucket that holds it, and the worst are kept") {
    Random random(GENERATE(range(0, 5)));
    const auto all = std::make_unique<lowlat_stats>();
    std::array<lowlat_bucket, LOWLAT_BUCKETS> buckets{};
    std::vector<uint64_t> times;

    for (int i = 0; i < 200; i++) {
        const uint64_t ns = (uint64_t{random.word()} << 6U) >> random.below(39);
        times.push_back(ns);
        lowlat_stats_add_turnaround(all.get(), ns, ns + 1);

        const auto one = std::make_unique<lowlat_stats>();
        lowlat_stats_add_turnaround(one.get(), ns, 0);
        REQUIRE(lowlat_stats_read_histogram(one.get(), buckets.data()) == 1);
        const auto [low, high, count] = buckets[0];
        REQUIRE((low <= ns && ns <= high && count == 1));
        REQUIRE((high - low <= low / 16 || ns > 30'000'000'000));
    }

    std::array<lowlat_worst, LOWLAT_WORST_KEPT> worst{};
    REQUIRE(lowlat_stats_read_worst(all.get(), worst.data()) == worst.size());
    std::sort(times.rbegin(), times.rend());
    for (size_t i = 0; i < worst.size(); i++) {
        CHECK(worst.at(i).turnaround_ns == times[i]);
        CHECK(worst.at(i).at_ns == times[i] + 1);
    }
}

} // namespace
} // namespace lowlat::test
