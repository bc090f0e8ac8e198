// SPDX-License-Identifier: MIT
// The hsb wire: what is delivered, and how the rest is counted.
#include "tests/catch.hpp"
#include "tests/fake/random.hpp"
#include "tests/fake/rig.hpp"

namespace lowlat::test {
namespace {

lowlat_message one_frame(Rig &rig) {
    rig.frames();
    rig.drain();
    const auto message = rig.receive();
    rig.release(message);
    return message;
}

TEST_CASE("a frame is read in place, and its reply reaches the wire") {
    const uint32_t size = GENERATE(1U, 32U, 33U, 128U, 129U, 1408U, 4096U);
    Rig rig(hsb(8, size));
    rig.attach();
    rig.page = 5;
    rig.frames();
    rig.poll();

    const auto message = rig.receive();
    const auto *slot = rig.ring.rx_slots + size_t{5} * rig.ring.stride;
    CHECK(bytes_of(message) == pattern(0, size));
    CHECK(message.slot == 5);
    CHECK(message.arrival_ns == rig.os.now);
    CHECK((message.data == slot) == (size > 32));
    CHECK(std::string(slot, slot + size) == pattern(0, size));
    CHECK(rig.ring.stride == (size + 127) / 128 * 128);

    REQUIRE(rig.send(pattern(9, size), &message));
    rig.poll();
    CHECK(rig.transmit() == std::vector{pattern(9, size)});
    CHECK(rig.count(LOWLAT_C_RX_BYTES) == size);
    CHECK(rig.count(LOWLAT_C_TX_BYTES) == size);
}

TEST_CASE("the immediate of a real Sensor Bridge frame gives its page") {
    Rig rig(hsb(1024, 32));
    rig.attach();
    rig.arrive({1, 0x23456005, 32});
    rig.arrive({1, 0x23459008, 32});
    rig.drain();
    CHECK(rig.receive().slot == 5);
    CHECK(rig.receive().lost_before == 2);
    CHECK(rig.count(LOWLAT_C_RX_LOST) == 2);
}

TEST_CASE("skipped frames are counted exactly, wherever the PSN wraps") {
    const uint32_t size = GENERATE(32U, 4096U);
    const uint32_t before_wrap = GENERATE(1U, 2U, 7U, 300U);
    const uint32_t gap = GENERATE(1U, 5U, 16U, 17U, 1000U, 100'000U);
    CAPTURE(size, before_wrap, gap);
    Rig rig(hsb(16, size));
    rig.attach();
    rig.psn = (1U << 24U) - (before_wrap + 2) * (size == 32 ? 1 : 3);
    one_frame(rig);
    one_frame(rig);
    rig.skip(gap);

    CHECK(one_frame(rig).lost_before == gap);
    CHECK(one_frame(rig).lost_before == 0);
    CHECK(rig.count(LOWLAT_C_RX_LOST) == gap);
    CHECK(rig.count(LOWLAT_C_RX_RESYNCS) == 0);
}

TEST_CASE("a loss straight after the first frame of many packets is counted in frames") {
    Rig rig(hsb(16, 4096));
    rig.attach();
    one_frame(rig);
    rig.skip(4);
    CHECK(one_frame(rig).lost_before == 4);
}

TEST_CASE("a reset of the FPGA is one resync, whatever the PSN was") {
    const uint32_t size = GENERATE(32U, 4096U);
    const uint32_t old_psn = GENERATE(0U, 500U, 0x7fff0U, 0x80010U, 0xc0000U, 0xf0000U, 0xfff01U);
    const uint32_t unseen = GENERATE(0U, 3U);
    CAPTURE(size, old_psn, unseen);
    Rig rig(hsb(16, size));
    rig.attach();
    rig.psn = old_psn;
    for (int i = 0; i < 5; i++)
        one_frame(rig);
    rig.psn = rig.page = 0;
    rig.skip(unseen);

    CHECK((one_frame(rig).flags & LOWLAT_RX_RESYNC) != 0);
    CHECK((one_frame(rig).flags & LOWLAT_RX_RESYNC) == 0);
    CHECK(rig.count(LOWLAT_C_RX_RESYNCS) == 1);
    CHECK(rig.count(LOWLAT_C_RX_LOST) == 0);
    CHECK(rig.count(LOWLAT_C_RX_MESSAGES) == 7);
}

TEST_CASE("a PSN that steps back, stands still or leaps without its page is a resync") {
    const int step = GENERATE(-1000, -2, -1, 200'001);
    Rig rig(hsb(16, 32));
    rig.attach();
    rig.psn = 5000;
    one_frame(rig);
    rig.psn += static_cast<uint32_t>(step);
    one_frame(rig);
    one_frame(rig);
    CHECK(rig.count(LOWLAT_C_RX_RESYNCS) == 1);
    CHECK(rig.count(LOWLAT_C_RX_LOST) == 0);
}

TEST_CASE("a frame shorter than the slot keeps its own length") {
    Rig rig(hsb(4, 4096));
    rig.attach();
    rig.arrive({1, 0x1000, 32});
    rig.arrive({1, 0x3002, 56});
    rig.drain();
    CHECK(rig.receive().length == 32);
    CHECK(rig.receive().length == 56);
    CHECK(rig.count(LOWLAT_C_RX_LOST) == 1);
}

TEST_CASE("a frame that names no slot, or overflows one, is dropped and counted") {
    Rig rig(hsb(4, 32));
    rig.attach();
    rig.arrive({1, 0x0000, 32});
    rig.arrive({1, 0x1fff, 32});
    rig.arrive({1, 0x2002, 64});
    rig.arrive({0, 0, 0});
    rig.arrive({1, 0x3003, 32});
    rig.drain();

    const auto messages = rig.receive_all();
    REQUIRE(messages.size() == 2);
    CHECK(messages[1].lost_before == 2);
    CHECK(rig.count(LOWLAT_C_RX_DROPPED) == 2);
    CHECK(rig.count(LOWLAT_C_RX_INVALID) == 3);
    CHECK(rig.count(LOWLAT_C_RX_LOST) == 0);
}

TEST_CASE("frames are dropped while nobody is attached, and none is delivered later") {
    Rig rig(hsb(8, 32));
    rig.frames(3);
    rig.attach();
    CHECK(rig.receive_all().empty());
    rig.frames(2);
    rig.detach();
    rig.frames(4);
    rig.attach();

    const auto message = one_frame(rig);
    CHECK(bytes_of(message) == pattern(9, 32));
    CHECK(message.lost_before == 6);
    CHECK(rig.count(LOWLAT_C_RX_ABANDONED) == 2);
    CHECK(rig.count(LOWLAT_C_RX_DROPPED) == 7);
    CHECK(rig.count(LOWLAT_C_RX_MESSAGES) == 3);
}

TEST_CASE("a held frame is overrun a margin before its slot is written again") {
    Rig rig(hsb(16, 64));
    rig.attach();
    rig.frames(14);
    rig.drain();
    const auto held = rig.receive_all();
    rig.release(held[1]);
    CHECK(!rig.overrun(held[0]));

    rig.frames();
    rig.drain();
    CHECK(bytes_of(held[0]) == pattern(0, 64));
    CHECK(rig.overrun(held[0]));
    CHECK(!rig.overrun(held[2]));

    // Lost frames move the FPGA on too. The one released out of order is not counted.
    rig.skip(2);
    rig.frames();
    rig.drain();
    CHECK(rig.overrun(held[3]));
    CHECK(!rig.overrun(held[4]));
    CHECK(rig.count(LOWLAT_C_RX_OVERRUN) == 3);
    CHECK(rig.count(LOWLAT_C_BACKLOG) == 16);
}

TEST_CASE("after a stall of the poller, no overwritten frame passes for whole") {
    const uint32_t size = GENERATE(32U, 64U);
    const uint32_t backlog = GENERATE(5U, 17U, 40U, 500U);
    auto settings = hsb(16, size);
    settings.batch = GENERATE(1U, 4U, 64U);
    Rig rig(settings);
    rig.attach();
    // The stall comes before the turn reads the clock, or just after.
    uint64_t now = rig.os.now + GENERATE(1'000'000U, 0U);
    rig.pass(1'000'000);
    rig.frames(backlog);

    uint64_t number = 0;
    for (bool more = true; more; now = rig.os.now) {
        more = lowlat_engine_poll(&rig.engine, now);
        for (const auto &message : rig.receive_all()) {
            number += message.lost_before;
            CHECK((bytes_of(message) == pattern(number++, size) || rig.overrun(message)));
            CHECK((backlog > 5 || !rig.overrun(message)));
            rig.release(message);
        }
    }
    CHECK(rig.count(LOWLAT_C_BACKLOG) == 0);
    CHECK(rig.count(LOWLAT_C_RX_MESSAGES) + rig.count(LOWLAT_C_RX_DROPPED) == backlog);
}

TEST_CASE("once the receives have run out, no frame in hand passes for whole") {
    Rig rig(hsb(512, 4096));
    rig.attach();
    rig.pass(1'000'000);
    rig.frames(FAKE_RECEIVES);
    for (bool more = true; more;) {
        more = rig.poll();
        for (const auto &message : rig.receive_all()) {
            REQUIRE(rig.overrun(message));
            rig.release(message);
        }
    }
    CHECK(rig.count(LOWLAT_C_RX_MESSAGES) > 512);
    rig.frames();
    rig.drain();
    CHECK(!rig.overrun(rig.receive()));
}

TEST_CASE("a new peer sets a new baseline") {
    Rig rig(hsb(2, 32));
    rig.attach();
    one_frame(rig);
    lowlat_hsb_forget(&rig.engine.hsb);
    rig.skip(1000);
    CHECK(one_frame(rig).lost_before == 0);
    CHECK(rig.count(LOWLAT_C_RX_RESYNCS) == 0);
}

TEST_CASE("the failure of an unsignalled send is noticed") {
    Rig rig(hsb(4, 32));
    rig.attach();
    rig.send("inline");
    rig.drain();
    rig.fail_a_send();
    SECTION("while polling") {
        rig.pass(2'000'000);
        rig.poll();
    }
    SECTION("before parking") { CHECK(!lowlat_engine_park(&rig.engine)); }
    CHECK(rig.engine.faulted);
}

TEST_CASE("a channel takes no more than its batch in a turn") {
    auto settings = hsb(64, 32);
    settings.batch = 4;
    Rig rig(settings);
    rig.attach();
    rig.frames(10);
    for (int i = 0; i < 10; i++)
        rig.send("x");
    rig.poll();
    CHECK(rig.receive_all().size() == 4);
    CHECK(rig.transmit().size() == 4);
}

TEST_CASE("reflect answers every frame, however slowly the NIC sends") {
    auto settings = hsb(1024, GENERATE(32U, 4096U));
    settings.flags = LOWLAT_SETTING_REFLECT;
    Rig rig(settings);
    Random random(1);

    uint64_t answered = 0;
    while (answered < 3000) {
        if (rig.number - answered < 600)
            rig.frames(random.below(40));
        rig.poll();
        for (const auto &reply : rig.transmit(random.below(20)))
            REQUIRE(reply == pattern(answered++, settings.slot_size));
    }
    CHECK(rig.count(LOWLAT_C_RX_MESSAGES) == rig.count(LOWLAT_C_TX_MESSAGES));
    CHECK(rig.count(LOWLAT_C_RX_DROPPED) == 0);
}

TEST_CASE("a lone send is finished with, though no other follows it") {
    Rig rig(hsb(4, 4096));
    rig.attach();
    rig.limit_inline(GENERATE(0U, 128U));
    rig.send(pattern(1, GENERATE(8U, 100U, 4096U)));
    rig.drain();
    rig.transmit();
    rig.drain();
    lowlat_ring_reclaim(&rig.ring);
    CHECK(rig.ring.tx_done == rig.ring.tx_next);
    CHECK(rig.ring.free_count == 4);
}

TEST_CASE("a forwarded frame stays held until its send completes") {
    Rig rig(hsb(8, 1024));
    rig.attach();
    rig.frames();
    rig.drain();
    const auto message = rig.receive();
    REQUIRE(lowlat_ring_forward(&rig.ring, &message));
    rig.drain();
    lowlat_ring_reclaim(&rig.ring);
    CHECK(rig.count(LOWLAT_C_BACKLOG) == 1);

    CHECK(rig.transmit() == std::vector{pattern(0, 1024)});
    rig.drain();
    lowlat_ring_reclaim(&rig.ring);
    CHECK(rig.count(LOWLAT_C_BACKLOG) == 0);
}

TEST_CASE("a failed queue pair gives its slots back, and the channel carries on") {
    // Only verbs can refuse a post.
    const bool on_post = GENERATE(false, true);
    Rig rig(hsb(4, 1024), on_post ? std::nullopt : usual_card());
    rig.attach();
    rig.send(pattern(1, 1024));
    rig.drain();
    rig.verbs.refuse_posts = on_post;
    if (on_post)
        rig.send(pattern(2, 1024));
    else
        rig.arrive({-LOWLAT_WC_LOC_LEN_ERR, 0, 0});
    rig.drain();
    REQUIRE(rig.engine.faulted);

    lowlat_completion_error error{};
    CHECK(lowlat_engine_read_completion_error(&rig.engine, &error) == !on_post);
    CHECK(error.status == (on_post ? LOWLAT_WC_SUCCESS : LOWLAT_WC_LOC_LEN_ERR));

    const uint64_t sends = on_post ? 2 : 1;
    rig.verbs.refuse_posts = false;
    rig.reset_nic(true);
    lowlat_ring_reclaim(&rig.ring);
    CHECK(rig.ring.free_count == 4);
    CHECK(rig.count(LOWLAT_C_TX_FAILED) == sends);
    CHECK(bytes_of(one_frame(rig)) == pattern(0, 1024));
}

TEST_CASE("on verbs, a burst's first reply is posted alone, and the rest together") {
    Rig rig(hsb(8, 32), std::nullopt);
    rig.attach();
    for (uint64_t number = 0; number < 4; number++)
        rig.send(pattern(number, 32));

    SECTION("and all leave") {
        rig.poll();
        CHECK(rig.verbs.doorbells == 2);
        CHECK(rig.transmit().size() == 4);
    }
    SECTION("so a refusal of the rest fails only those") {
        rig.verbs.refuse_posts = true;
        rig.verbs.posts_to_accept = 1;
        rig.poll();
        CHECK(rig.transmit() == std::vector{pattern(0, 32)});
        CHECK(rig.count(LOWLAT_C_TX_MESSAGES) == 1);
        CHECK(rig.count(LOWLAT_C_TX_FAILED) == 3);
        CHECK(rig.ring.tx_progress->tx_failed == 3);
    }
}

TEST_CASE("a failed send's mark expires before its number comes round again") {
    Rig rig(hsb(4, 32));
    rig.attach();
    const auto fail_one = [&] {
        rig.reset_nic(false);
        rig.send("to nobody");
        rig.drain();
        lowlat_ring_reclaim(&rig.ring);
        return rig.ring.tx_next - 1;
    };
    // As if so many sends had succeeded, in whole laps of the ring.
    const auto pass_sends = [&](uint32_t count) {
        for (uint32_t *cursor : {&rig.worker().tx.next, &rig.worker().tx.done, &rig.ring.tx_next,
                                 &rig.ring.tx_done, &rig.worker().tx.progress->tx_done})
            *cursor += count;
        for (int turn = 0; turn < 4; turn++)
            rig.poll();
    };
    const auto is_marked = [&](uint32_t send) {
        return rig.worker().tx.memory.marks[send % 4] == send;
    };

    const uint32_t old = fail_one();
    pass_sends(1U << 29U);
    const uint32_t recent = fail_one();
    CHECK(is_marked(old));
    pass_sends(1U << 29U);
    CHECK((!is_marked(old) && is_marked(recent)));
    pass_sends(1U << 30U);
    CHECK(!is_marked(recent));
}

TEST_CASE("with no peer, a send fails rather than leave late") {
    Rig rig(hsb(4, 32));
    rig.reset_nic(false);
    rig.attach();
    rig.send("stale");
    rig.drain();
    rig.reset_nic(true);
    rig.drain();
    CHECK(rig.transmit().empty());
    CHECK(rig.ring.tx_progress->tx_failed == 1);
}

} // namespace
} // namespace lowlat::test
