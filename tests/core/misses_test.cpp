// SPDX-License-Identifier: MIT
// What the engine tells of a run: why it missed, and what the tap saw.
#include "tests/catch.hpp"
#include "tests/fake/recorder.hpp"
#include "tests/fake/rig.hpp"

#include <algorithm>

namespace lowlat::test {
namespace {

constexpr uint64_t miss_budget = 4000;

std::vector<lowlat_miss> misses_of(const Rig &rig) {
    std::vector<lowlat_miss> misses(size_t{2} * LOWLAT_MISSES_KEPT);
    misses.resize(lowlat_stats_read_misses(rig.engine.stats, misses.data()));
    std::ranges::sort(misses, {}, &lowlat_miss::id);
    return misses;
}

// The poller keeps turning meanwhile.
void idle(Rig &rig, uint64_t ns) {
    for (; ns != 0; ns -= 100) {
        rig.pass(100);
        rig.drain();
    }
}

void answer_all(Rig &rig) {
    for (const auto &message : rig.receive_all()) {
        rig.send("reply", &message);
        rig.release(message);
    }
    rig.drain();
    rig.transmit();
}

void answer_after(Rig &rig, uint64_t ns) {
    rig.frames();
    rig.drain();
    idle(rig, ns);
    answer_all(rig);
    idle(rig, 100);
}

TEST_CASE(
    "a stalled decoder is one entry, with the frames that it held and those that overflowed") {
    Rig rig(timed(hsb(8, 32), miss_budget, 0));
    rig.attach();
    answer_after(rig, 100);
    rig.skip(2);
    const uint64_t gap = GENERATE(100U, 10'000U);
    for (int frame = 0; frame < 12; frame++) {
        rig.frames();
        rig.drain();
        idle(rig, gap);
    }
    idle(rig, 2 * miss_budget);
    answer_all(rig);

    const auto misses = misses_of(rig);
    REQUIRE(misses.size() == 1);
    CHECK(misses[0].frame == 3);
    CHECK(misses[0].count == 12);
    CHECK(misses[0].cause == LOWLAT_C_MISSES_DECODER);
    CHECK(misses[0].decoder_ns + misses[0].poller_ns == 12 * gap + 2 * miss_budget);
    CHECK(misses[0].poller_ns <= 100);
    CHECK(rig.count(LOWLAT_C_MISSES_DECODER) == 8);
    CHECK(rig.count(LOWLAT_C_MISSES_RING_FULL) == 4);
    CHECK(rig.count(LOWLAT_C_BUDGET_MISSES) == 12);
}

TEST_CASE("a stalled poller is blamed, whether it was late to the frame or to the reply") {
    Rig rig(timed(hsb(8, 32), miss_budget, 0));
    rig.attach();
    rig.frames(3);
    if (GENERATE(true, false))
        rig.drain();
    rig.pass(50'000);
    rig.drain();
    idle(rig, 200);
    answer_all(rig);

    const auto misses = misses_of(rig);
    REQUIRE(misses.size() == 1);
    CHECK(misses[0].count == 3);
    CHECK(misses[0].cause == LOWLAT_C_MISSES_POLLER);
    CHECK(misses[0].poller_ns == 50'000);
    CHECK(misses[0].decoder_ns == 200);
}

TEST_CASE("frames that find no application are one entry, and invalid ones another") {
    Rig rig(timed(hsb(8, 32), miss_budget, 0));
    for (int frame = 0; frame < 5; frame++) {
        rig.frames();
        idle(rig, 2 * miss_budget);
    }
    rig.arrive({1, rig.psn << 12U | 0xfffU, 32});
    rig.drain();

    const auto misses = misses_of(rig);
    REQUIRE(misses.size() == 2);
    CHECK(misses[0].cause == LOWLAT_C_MISSES_NO_APPLICATION);
    CHECK(misses[0].count == 5);
    CHECK(misses[1].cause == LOWLAT_C_MISSES_INVALID);
    CHECK(misses[1].frame == 5);
}

TEST_CASE("the worst stalls outlast the latest, until a new run starts") {
    Rig rig(timed(hsb(8, 32), 500, 0));
    rig.attach();
    answer_after(rig, 9000);
    for (int stall = 0; stall < 200; stall++)
        answer_after(rig, 700);

    auto misses = misses_of(rig);
    REQUIRE(misses.size() == size_t{2} * LOWLAT_MISSES_KEPT);
    CHECK(misses.front().poller_ns + misses.front().decoder_ns == 9000);
    CHECK(misses.back().frame == 200);

    lowlat_engine_start_run(&rig.engine);
    answer_after(rig, 700);
    misses = misses_of(rig);
    REQUIRE(misses.size() == 1);
    CHECK(misses[0].frame == 0);
    CHECK(rig.engine.stats->worst[0].turnaround_ns == 700);
    CHECK(rig.count(LOWLAT_C_BUDGET_MISSES) == 202);
}

TEST_CASE("a budget can be set while frames are held, and the slots cannot change") {
    Rig rig(hsb(8, 32));
    rig.attach();
    rig.frames();
    idle(rig, 2 * miss_budget);
    const lowlat_settings wanted = timed(hsb(8, 32), miss_budget, 0);
    const lowlat_settings larger = hsb(16, 32);
    CHECK(!lowlat_engine_can_retune(&rig.engine, &larger));
    REQUIRE(lowlat_engine_can_retune(&rig.engine, &wanted));
    lowlat_engine_retune(&rig.engine, &wanted);
    idle(rig, 100);
    CHECK(rig.count(LOWLAT_C_BUDGET_MISSES) == 0);
    answer_after(rig, 2 * miss_budget);
    CHECK(rig.count(LOWLAT_C_MISSES_DECODER) == 2);
}

struct Tapped : Recorder {
    Tapped(const lowlat_settings &settings, uint32_t snap_length)
        : Recorder(settings, snap_length), rig(settings) {
        rig.engine.tap = &tap;
    }

    Rig rig;
};

TEST_CASE("the tap has what arrived and what left, cut to the snap length") {
    Tapped tapped(timed(hsb(8, 64), 0, miss_budget), 6);
    Rig &rig = tapped.rig;
    lowlat_fallback rule{};
    rule.length = 1;
    rule.payload[0] = 'F';
    rig.set_fallback(rule);
    rig.frames();
    rig.attach(GENERATE(0U, LOWLAT_ATTACH_TAGGED_WORDS));
    rig.frames(2);
    rig.drain();
    const auto frames = rig.receive_all();
    rig.send("a long reply", &frames.at(1));
    rig.send("own");
    idle(rig, 2 * miss_budget);
    CHECK(tapped.read() == std::vector<std::string>{"20" + pattern(0, 6), "40F",
                                                    "11" + pattern(1, 6), "12" + pattern(2, 6),
                                                    "32a long", "50own", "41F"});
}

TEST_CASE("the tap leaves a lone frame to the client until its reply, and no longer than it must") {
    Tapped tapped(hsb(8, 64), 6);
    Rig &rig = tapped.rig;
    rig.attach();
    rig.pass(100);
    const uint64_t arrived_at = rig.os.now;
    const auto frames = deliver(rig, 1);
    idle(rig, LOWLAT_TAP_WAIT_NS - 100);
    REQUIRE(tapped.read().empty());

    Recorder::Packets expected{"10" + pattern(0, 6)};
    SECTION("its reply") {
        rig.send("reply", &frames.at(0));
        rig.drain();
        expected.emplace_back("30reply");
    }
    SECTION("another frame") {
        distribute(rig, 1);
        expected.push_back("11" + pattern(1, 6));
    }
    SECTION("the end of the wait") { idle(rig, 100); }
    SECTION("the poller's sleep") { lowlat_engine_park(&rig.engine); }
    CHECK(tapped.read() == expected);
    CHECK(feed_entry(&tapped.reader, 1)->time_ns == arrived_at);
}

TEST_CASE("the tap has each frame's own bytes, however few the slots and however long the burst") {
    const uint32_t slots = GENERATE(1U, 2U, 4U * LOWLAT_MAX_BATCH);
    lowlat_settings settings = hsb(slots, 64);
    settings.batch = LOWLAT_MAX_BATCH;
    Tapped tapped(settings, 6);
    const uint32_t burst = std::min<uint32_t>(slots, LOWLAT_MAX_BATCH);
    for (const uint32_t count : {1U, 1U, burst, 1U, std::max(burst - 1, 1U), 1U})
        distribute(tapped.rig, count);
    idle(tapped.rig, LOWLAT_TAP_WAIT_NS);

    Recorder::Packets expected;
    for (uint64_t frame = 0; frame < tapped.rig.number; frame++)
        expected.push_back("2" + std::to_string(frame) + pattern(frame, 6));
    CHECK(tapped.read() == expected);
}

TEST_CASE("a frame that the FPGA overwrites while the poller stalls is tapped with the new bytes") {
    constexpr uint32_t slots = 8;
    Tapped tapped(hsb(slots, 64), 6);
    tapped.rig.attach();
    deliver(tapped.rig, 1);
    REQUIRE(tapped.read().empty());

    distribute(tapped.rig, slots);
    idle(tapped.rig, LOWLAT_TAP_WAIT_NS);
    const Recorder::Packets packets = tapped.read();
    REQUIRE(packets.size() == slots + 1);
    CHECK(packets.at(0) == "10" + pattern(slots, 6));
    CHECK(packets.at(1) == "11" + pattern(1, 6));
}

TEST_CASE("a recorder that was lapped skips ahead, and the numbers say how far") {
    lowlat_settings settings = hsb(8, LOWLAT_MAX_SNAP_LENGTH);
    settings.flags = LOWLAT_SETTING_REFLECT;
    Tapped tapped(settings, LOWLAT_MAX_SNAP_LENGTH);
    const uint32_t frames = tapped.reader.mask / 2 + 3;
    for (uint32_t frame = 0; frame < frames; frame++) {
        tapped.rig.frames();
        tapped.rig.drain();
        REQUIRE(tapped.rig.transmit().size() == 1);
    }
    CHECK(tapped.read().size() == 4);
    CHECK(tapped.reader.next == 2 * frames + 1);
}

} // namespace
} // namespace lowlat::test
