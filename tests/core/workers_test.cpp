// SPDX-License-Identifier: MIT
// Several workers on one hsb channel. The first byte of frame n is n, which suits steering.
#include "tests/catch.hpp"
#include "tests/fake/workers_rig.hpp"

#include <algorithm>
#include <bit>

namespace lowlat::test {
namespace {

using Numbers = std::vector<uint32_t>;
using Payloads = std::vector<std::string>;

constexpr lowlat_fallback fallback_with_first_byte = {0, 0, 0, 0, 1, 1, 2, {'F'}};

void attach_all(Rig &rig) {
    for (uint32_t worker = 0; worker < rig.engine.settings.workers; worker++) {
        rig.act_as(worker);
        rig.attach(worker % 2 == 0 ? 0 : LOWLAT_ATTACH_TAGGED_WORDS);
    }
}

std::vector<lowlat_message> taken_by(Rig &rig, uint32_t worker) {
    rig.act_as(worker);
    return rig.receive_all();
}

Numbers numbers_of(const std::vector<lowlat_message> &frames) {
    Numbers numbers;
    numbers.reserve(frames.size());
    for (const auto &frame : frames)
        numbers.push_back(*static_cast<const uint8_t *>(frame.data));
    return numbers;
}

Payloads sent_after(Rig &rig, uint64_t ns) {
    rig.pass(ns);
    rig.drain();
    return rig.transmit();
}

TEST_CASE("a frame goes to the worker with the least in hand, and of equals to the first") {
    Rig rig(shared_by(3, hsb(16, 32)));
    attach_all(rig);
    distribute(rig, 7);
    CHECK(numbers_of(taken_by(rig, 0)) == Numbers{0, 3, 6});

    const auto second = taken_by(rig, 1);
    CHECK(numbers_of(second) == Numbers{1, 4});
    rig.send("an answer counts as much as a release", &second.at(0));
    rig.send("so", &second.at(1));
    const auto third = taken_by(rig, 2);
    rig.release(third.at(0));
    rig.drain();
    distribute(rig, 1);
    rig.release(third.at(1));
    distribute(rig, 3);
    CHECK(taken_by(rig, 0).empty());
    CHECK(numbers_of(taken_by(rig, 1)) == Numbers{7, 9});
    CHECK(numbers_of(taken_by(rig, 2)) == Numbers{8, 10});
}

TEST_CASE("a worker that has stopped, or answers and never releases, holds up no other") {
    Rig rig(shared_by(3, hsb(4, 32)));
    attach_all(rig);
    for (int frame = 0; frame < 100; frame++) {
        distribute(rig, 1);
        for (const uint32_t worker : {1U, 2U})
            for (const auto &message : taken_by(rig, worker)) {
                REQUIRE(rig.send("answer", &message));
                if (worker == 2)
                    rig.release(message);
            }
        sent_after(rig, 10);
    }
    CHECK(rig.count(LOWLAT_C_RX_DROPPED) == 0);
    CHECK(report_of(rig, 0).counters.rx_messages == 1);
    CHECK(report_of(rig, 0).counters.rx_overrun == 1);
    CHECK(report_of(rig, 1).backlog == 4);
    CHECK(report_of(rig, 2).counters.tx_messages == 95);
    CHECK(rig.count(LOWLAT_C_BACKLOG) == 5);
}

TEST_CASE("the steering bytes are a little-endian number, modulo the workers") {
    const uint32_t workers = GENERATE(2U, 7U, 64U);
    const auto [offset, length] =
        GENERATE(std::pair(0U, 1U), std::pair(3U, 2U), std::pair(4U, 8U), std::pair(36U, 64U));
    Rig rig(steered(offset, length, shared_by(workers, hsb(64, 100))));
    attach_all(rig);
    for (uint64_t number = 0; number < 20; number++) {
        uint32_t expected = 0;
        uint32_t weight = 1;
        for (const char byte : pattern(number, 100).substr(offset, length)) {
            expected = (expected + weight * static_cast<uint8_t>(byte)) % workers;
            weight = weight * 256 % workers;
        }
        distribute(rig, 1);
        REQUIRE(numbers_of(taken_by(rig, expected)) == Numbers{static_cast<uint32_t>(number)});
    }
}

TEST_CASE("steering bytes beyond the end of a short frame count as zero") {
    Rig rig(steered(7, 2, shared_by(3, hsb(8, 32))));
    attach_all(rig);
    auto slots = rig.memory.subspan(rig.engine.layout.pair.rx_slots_offset);
    std::ranges::fill(slots, 1);
    rig.arrive({1, 0, 9});
    rig.arrive({1, 1U << 12U | 1, 8});
    rig.arrive({1, 2U << 12U | 2, 7});
    rig.drain();
    CHECK(taken_by(rig, 257 % 3).at(0).length == 9);
    CHECK(taken_by(rig, 1).at(0).length == 8);
    CHECK(taken_by(rig, 0).at(0).length == 7);
}

TEST_CASE("a frame for an absent worker gets its fallback at once, past those that still wait") {
    Rig rig(timed(steered(0, 1, shared_by(2, hsb(8, 32))), 1000, 4000));
    rig.set_fallback(fallback_with_first_byte);
    rig.attach();
    rig.frames(4);
    CHECK(sent_after(rig, 0) == Payloads{"F\1", "F\3"});
    CHECK(rig.count(LOWLAT_C_MISSES_NO_APPLICATION) == 2);
    CHECK(report_of(rig, 1).counters.rx_dropped == 2);

    const auto frames = rig.receive_all();
    CHECK(frames.at(1).lost_before == 0);
    rig.send("R", &frames.at(0));
    CHECK(sent_after(rig, 0) == Payloads{"R"});
    rig.detach();
    CHECK(sent_after(rig, 0) == Payloads{"F\2"});
    CHECK(sent_after(rig, 5000).empty());
    CHECK(report_of(rig, 0).counters.rx_abandoned == 1);
}

TEST_CASE("every worker hears of a loss and of a resync, since any may have been meant") {
    Rig rig(steered(0, 1, shared_by(2, hsb(16, 32))));
    attach_all(rig);
    distribute(rig, 2);
    rig.skip(2);
    distribute(rig, 2);
    rig.psn = rig.page = 0;
    distribute(rig, 2);
    for (const uint32_t worker : {0U, 1U}) {
        const auto frames = taken_by(rig, worker);
        REQUIRE(frames.size() == 3);
        CHECK(frames[1].lost_before == 2);
        CHECK((frames[2].flags & LOWLAT_RX_RESYNC) != 0);
    }
    CHECK(rig.count(LOWLAT_C_RX_LOST) == 2);
    CHECK(rig.count(LOWLAT_C_RX_RESYNCS) == 1);
}

TEST_CASE("every worker hears of frames that were overwritten before they could be steered") {
    const uint32_t waiting = GENERATE(14U, 20U);
    Rig rig(steered(0, 1, shared_by(3, hsb(16, 32))));
    attach_all(rig);
    distribute(rig, 1);
    rig.pass(1'000'000);
    distribute(rig, waiting);
    distribute(rig, 3);
    for (const uint32_t worker : {0U, 1U, 2U})
        CHECK(taken_by(rig, worker).back().lost_before == waiting - 14);
}

TEST_CASE("a worker that keeps the send queue full does not starve the others") {
    Rig rig(shared_by(3, hsb(2048, 300)));
    attach_all(rig);
    const auto flood = [&](uint32_t worker) {
        rig.act_as(worker);
        while (rig.send(pattern(worker, 300))) {
        }
    };
    flood(0);
    rig.drain();
    flood(1);
    flood(2);
    for (int round = 0; round < 60; round++) {
        rig.transmit(1);
        rig.drain();
    }
    CHECK(report_of(rig, 1).counters.tx_messages >= 10);
    CHECK(report_of(rig, 2).counters.tx_messages >= 10);
}

TEST_CASE("a vacant worker keeps its frames for the standby, and gets more only if it must") {
    const bool steers = GENERATE(false, true);
    Rig rig(steered(0, steers ? 1 : 0, shared_by(2, hsb(16, 32))));
    attach_all(rig);
    distribute(rig, 2);
    rig.engine.has_standby = true;
    rig.detach();
    CHECK(report_of(rig, 1).state == LOWLAT_WORKER_VACANT);
    distribute(rig, 4);
    rig.attach();
    CHECK(numbers_of(taken_by(rig, 1)) == (steers ? Numbers{1, 3, 5} : Numbers{1}));
    CHECK(rig.count(LOWLAT_C_RX_MESSAGES) == 6);
    CHECK(rig.count(LOWLAT_C_RX_ABANDONED) == 0);
}

TEST_CASE("a send that pins its slot holds up only its own worker's ring") {
    Rig rig(shared_by(2, hsb(8, 300)));
    attach_all(rig);
    const auto unfinished = [&](uint32_t worker) {
        rig.act_as(worker);
        return rig.ring.tx_next - rig.ring.tx_progress->tx_done;
    };
    for (const auto &[worker, length] : {std::pair(0U, 300U), {0U, 1U}, {1U, 1U}}) {
        rig.act_as(worker);
        rig.send(pattern(worker, length));
        rig.drain();
    }
    CHECK(unfinished(0) == 2);
    CHECK(unfinished(1) == 0);
    rig.send(pattern(1, 300));
    rig.drain();
    rig.transmit(2);
    rig.drain();
    CHECK(unfinished(0) == 0);
    CHECK(unfinished(1) == 1);

    rig.reset_nic(true);
    CHECK(unfinished(1) == 0);
    CHECK(rig.ring.tx_progress->tx_failed == 1);
    CHECK(rig.count(LOWLAT_C_TX_FAILED) == 1);
}

TEST_CASE("a reply leaves in the next turn, and any other send within one round of the workers") {
    constexpr uint32_t workers = 8;
    Rig rig(steered(0, 1, shared_by(workers, hsb(64, 32))));
    attach_all(rig);
    for (uint32_t worker = 0; worker < workers; worker++) {
        distribute(rig, 1);
        const auto frame = taken_by(rig, worker).at(0);
        rig.send("reply", &frame);
        rig.poll();
        CHECK(rig.transmit() == Payloads{"reply"});
        CHECK(std::has_single_bit(rig.engine.watched));

        rig.send("unasked");
        for (uint32_t turn = 0; turn < workers; turn++)
            rig.poll();
        CHECK(rig.transmit() == Payloads{"unasked"});
    }
}

TEST_CASE("a frame wakes its own worker alone, and any worker's send ends the poller's sleep") {
    Rig rig(steered(0, 1, shared_by(4, hsb(8, 32))));
    attach_all(rig);
    for (uint32_t worker = 0; worker < 4; worker++) {
        rig.act_as(worker);
        REQUIRE(lowlat_ring_arm(&rig.ring, LOWLAT_WAIT_RX));
    }
    rig.skip(2);
    rig.frames();
    rig.poll();
    CHECK(rig.os.notified == 1U << 2U);

    for (uint32_t worker = 0; worker < 4; worker++) {
        rig.act_as(worker);
        REQUIRE(lowlat_engine_park(&rig.engine));
        rig.send("wake up");
        CHECK(lowlat_ring_must_kick(&rig.ring, LOWLAT_KICK_ON_SEND));
        CHECK(!lowlat_engine_park(&rig.engine));
        lowlat_engine_resume(&rig.engine, rig.os.now);
        rig.poll();
        CHECK(rig.transmit().size() == 1);
    }
}

TEST_CASE("a stuck worker's stall does not swallow another's misses") {
    Rig rig(timed(steered(0, 1, shared_by(2, hsb(16, 32))), 1000, 0));
    attach_all(rig);
    distribute(rig, 1);
    for (const uint64_t pause : {2000U, 2000U})
        sent_after(rig, pause);
    sent_after(rig, 1);
    distribute(rig, 1);
    sent_after(rig, 2000);
    std::array<lowlat_miss, size_t{2} * LOWLAT_MISSES_KEPT> misses{};
    CHECK(lowlat_stats_read_misses(rig.engine.stats, misses.data()) == 2);
    CHECK(report_of(rig, 0).counters.budget_misses == 1);
    CHECK(report_of(rig, 1).counters.budget_misses == 1);
}

TEST_CASE("workers divide the TX slots, share the RX slots, and each start on a page") {
    const uint32_t page = GENERATE(4096U, 65536U);
    const uint32_t workers = GENERATE(2U, 7U, 64U);
    const auto settings = shared_by(workers, hsb(GENERATE(64U, 100U, 4096U), 200));
    lowlat_layout layout{};
    lowlat_layout_plan(&layout, &settings, page);
    uint64_t next_tx_slot = layout.pair.tx_slots_offset;
    REQUIRE(layout.worker_stride % page == 0);
    REQUIRE(workers * layout.worker_stride <= next_tx_slot);
    for (uint32_t worker = 0; worker < workers; worker++) {
        const lowlat_ring_pair pair = lowlat_layout_pair(&layout, worker, workers);
        const uint64_t header = worker * layout.worker_stride;
        REQUIRE(pair.rx_descriptors_offset + pair.descriptors * layout.cell_size <=
                layout.worker_stride);
        REQUIRE(header + pair.rx_slots_offset == layout.pair.rx_slots_offset);
        REQUIRE(header + pair.tx_slots_offset == next_tx_slot);
        REQUIRE(pair.slots >= settings.slots / workers);
        next_tx_slot += uint64_t{pair.slots} * pair.slot_stride;
    }
    CHECK(next_tx_slot ==
          layout.pair.tx_slots_offset + uint64_t{settings.slots} * layout.pair.slot_stride);
}

TEST_CASE("an engine refuses workers or steering that cannot work") {
    auto reflecting = shared_by(2, hsb(8, 32));
    reflecting.flags = LOWLAT_SETTING_REFLECT;
    for (const auto &settings :
         {shared_by(65, hsb(128, 32)), shared_by(9, hsb(8, 32)), shared_by(2, loop(8, 32)),
          reflecting, steered(31, 2, hsb(8, 32)), steered(~0U, 2, hsb(8, 32)),
          steered(0, 65, hsb(8, 100)), steered(0, 1, loop(8, 32))})
        CHECK(!lowlat_settings_valid(&settings));

    const Rig rig(shared_by(2, hsb(8, 32)));
    for (const auto &settings : {shared_by(3, hsb(8, 32)), steered(0, 1, rig.engine.settings)})
        CHECK(!lowlat_engine_can_retune(&rig.engine, &settings));
}

} // namespace
} // namespace lowlat::test
