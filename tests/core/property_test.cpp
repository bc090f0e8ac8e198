// SPDX-License-Identifier: MIT
// Seeded random histories, checked against plain models. Each crosses the sequence numbers' wrap.
#include "tests/catch.hpp"
#include "tests/fake/random.hpp"
#include "tests/fake/rig.hpp"

#include <algorithm>
#include <deque>

namespace lowlat::test {
namespace {

constexpr int steps = 5000;

struct Held {
    lowlat_message message;
    std::string payload;
};

struct Claimed {
    lowlat_buffer buffer;
    std::string payload;
};

// An application that claims, sends, forwards and releases in any order.
class Application {
public:
    Application(Rig &rig, Random &random) : rig_(rig), random_(random) {}

    void step() {
        switch (random_.below(5)) {
        case 0:
            return claim();
        case 1:
            return send_or_discard();
        case 2:
            return forward();
        default:
            return release();
        }
    }

    void finish() {
        while (!claimed.empty())
            send_or_discard();
        while (!held.empty())
            release();
    }

    std::vector<Held> held;
    std::vector<Claimed> claimed;
    std::deque<std::string> sent; // in TX order
    int refusals = 0;

private:
    [[nodiscard]] bool whole(const Held &each) const {
        const bool same = bytes_of(each.message) == each.payload;
        REQUIRE((same || rig_.overrun(each.message)));
        return same;
    }

    void claim() {
        const auto *request = held.empty() ? nullptr : &held[random_.below(held.size())].message;
        lowlat_buffer buffer{};
        if (!lowlat_ring_claim(&rig_.ring, request, &buffer)) {
            refusals++;
            return;
        }
        buffer.length = random_.below(buffer.capacity + 1);
        claimed.push_back({buffer, pattern(random_.word(), buffer.length)});
        claimed.back().payload.copy(static_cast<char *>(buffer.data), buffer.length);
    }

    void send_or_discard() {
        if (claimed.empty())
            return;
        const Claimed chosen = random_.take_from(claimed);
        if (random_.below(8) == 0) {
            lowlat_ring_discard(&rig_.ring, &chosen.buffer);
        } else {
            lowlat_ring_send(&rig_.ring, &chosen.buffer);
            sent.push_back(chosen.payload);
        }
    }

    // An FPGA may overwrite a large frame while it is sent, so only stable ones are forwarded.
    void forward() {
        if (held.empty() || (!rig_.ring.shared_slots && rig_.ring.slot_size > LOWLAT_INLINE_ROOM))
            return;
        const auto chosen = held.begin() + random_.below(held.size());
        if (whole(*chosen) && lowlat_ring_forward(&rig_.ring, &chosen->message)) {
            sent.push_back(chosen->payload);
            held.erase(chosen);
        }
    }

    void release() {
        if (held.empty())
            return;
        const Held chosen = random_.take_from(held);
        REQUIRE(lowlat_ring_holds(&rig_.ring, chosen.message.sequence));
        REQUIRE((whole(chosen) || !rig_.ring.shared_slots));
        rig_.release(chosen.message);
        REQUIRE(!lowlat_ring_holds(&rig_.ring, chosen.message.sequence));
    }

    Rig &rig_;
    Random &random_;
};

lowlat_settings random_settings(lowlat_wire wire, Random &random) {
    const uint32_t slots = random.one_of({1, 2, 3, 8, 13, 64});
    auto settings = settings_for(wire, slots, random.one_of({8, 32, 100, 300}));
    settings.batch = random.one_of({1, 3, 16, 64});
    return settings;
}

template <typename Expected> void expect_next(Expected &expected, const std::string &actual) {
    REQUIRE(!expected.empty());
    REQUIRE(actual == expected.front());
    expected.pop_front();
}

TEST_CASE("hsb: every frame is accounted for, and sends leave whole and in order") {
    const int seed = GENERATE(range(0, 40));
    CAPTURE(seed);
    Random random(seed);
    Rig rig(random_settings(LOWLAT_WIRE_HSB, random));
    rig.limit_inline(random.one_of({0, FAKE_INLINE}));
    rig.reset_nic(true);
    rig.psn = (1U << 20U) - random.below(500);
    rig.attach();
    Application application(rig, random);
    const uint32_t first_sequence = rig.ring.rx_next;
    uint64_t skipped = 0;
    uint64_t number = 0;

    rig.frames();
    for (int step = 0; step < steps; step++) {
        const uint32_t burst = 1 + random.below(random.one_of({1, 1, 20}));
        switch (random.below(6)) {
        case 0:
            if (random.below(10) == 0) {
                rig.skip(burst);
                skipped += burst;
            }
            rig.pass(1000);
            rig.frames(burst);
            rig.drain();
            break;
        case 1:
            rig.poll();
            for (const auto &payload : rig.transmit(burst))
                expect_next(application.sent, payload);
            break;
        case 2:
            rig.drain();
            for (const auto &message : rig.receive_all()) {
                number += message.lost_before;
                application.held.push_back({message, pattern(number++, rig.ring.slot_size)});
            }
            REQUIRE(application.held.size() <= rig.ring.slots);
            break;
        default:
            rig.drain();
            application.step();
        }
    }

    application.finish();
    rig.drain();
    for (const auto &payload : rig.transmit())
        expect_next(application.sent, payload);
    rig.drain();
    lowlat_ring_reclaim(&rig.ring);
    CHECK(application.sent.empty());
    CHECK(rig.ring.free_count == rig.ring.slots);
    CHECK(rig.ring.rx_next < first_sequence);
    CHECK(rig.count(LOWLAT_C_RX_DROPPED) > 0);
    CHECK(rig.count(LOWLAT_C_RX_LOST) == skipped);
    CHECK(rig.count(LOWLAT_C_RX_RESYNCS) == 0);
    CHECK(rig.count(LOWLAT_C_RX_OVERRUN) <= rig.count(LOWLAT_C_RX_MESSAGES));
    CHECK(rig.count(LOWLAT_C_RX_MESSAGES) + skipped + rig.count(LOWLAT_C_RX_DROPPED) == rig.number);
}

TEST_CASE("loop: nothing is lost, torn or reordered, even across a change of client") {
    const int seed = GENERATE(range(0, 40));
    CAPTURE(seed);
    Random random(seed);
    Rig rig(random_settings(LOWLAT_WIRE_LOOP, random));
    rig.attach();
    Application application(rig, random);
    const uint32_t first_sequence = rig.ring.rx_next;
    const auto receive = [&] {
        for (const auto &message : rig.receive_all()) {
            application.held.push_back({message, bytes_of(message)});
            expect_next(application.sent, bytes_of(message));
            REQUIRE(!rig.overrun(message));
        }
    };

    for (int step = 0; step < steps; step++) {
        const uint32_t choice = random.below(200);
        if (choice < 30) {
            rig.poll();
        } else if (choice < 60) {
            receive();
        } else if (choice == 60) {
            rig.detach();
            rig.attach();
            for (; !application.held.empty(); application.held.pop_back())
                application.sent.push_front(application.held.back().payload);
            application.claimed.clear();
        } else {
            application.step();
        }
    }

    for (int round = 0; round < 3; round++) {
        application.finish();
        rig.drain();
        receive();
    }
    CHECK(application.sent.empty());
    CHECK(rig.ring.free_count == rig.ring.slots);
    CHECK(rig.ring.rx_next < first_sequence);
    CHECK((application.refusals > 0 || rig.ring.slots > 8));
    CHECK(rig.count(LOWLAT_C_RX_DROPPED) + rig.count(LOWLAT_C_TX_FAILED) == 0);
}

TEST_CASE("a client that scribbles on everything cannot harm the engine or the next client") {
    const int seed = GENERATE(range(0, 20));
    CAPTURE(seed);
    Random random(seed);
    auto settings = random_settings(seed % 2 == 0 ? LOWLAT_WIRE_HSB : LOWLAT_WIRE_LOOP, random);
    settings.idle_ns = LOWLAT_IDLE_NEVER;
    settings.budget_ns = 500;
    const bool is_hsb = settings.wire == LOWLAT_WIRE_HSB;
    settings.deadline_ns = seed % 4 == 0 ? 700 : 0;
    Rig rig(settings);
    if (settings.deadline_ns != 0)
        rig.set_fallback(lowlat_fallback{0, 0, 0, 1, 2, 3, 8, {}});
    rig.engine.has_standby = seed % 3 == 0;
    rig.attach();

    auto *words = reinterpret_cast<uint32_t *>(rig.memory.data());
    const auto wild = [&] {
        return random.one_of({random.word(), random.below(8), random.below(400),
                              rig.worker().tx.next, rig.worker().rx.head + 4 - random.below(80)});
    };
    for (int step = 0; step < steps; step++) {
        words[random.below(rig.engine.layout.pair.tx_slots_offset / sizeof(*words))] = wild();
        rig.worker().control->release.rx_released = wild();
        *lowlat_ring_tx_cell(&rig.ring, rig.worker().tx.next) = {wild(), wild(), wild(), wild(),
                                                                 wild(), wild(), wild()};
        if (is_hsb)
            rig.frames(random.below(2));
        rig.pass(100);
        rig.poll();
        rig.transmit();
        REQUIRE(rig.count(LOWLAT_C_BACKLOG) <= settings.slots);
    }
    rig.detach();
    CHECK(rig.count(LOWLAT_C_TX_FAILED) > 0);

    rig.attach();
    for (const auto &kept : rig.receive_all())
        rig.release(kept);
    rig.pass(settings.deadline_ns * 2);
    do
        rig.drain();
    while (!rig.transmit().empty());
    REQUIRE(rig.send("fresh"));
    rig.drain();
    CHECK((is_hsb ? rig.transmit().at(0) : bytes_of(rig.receive())) == "fresh");
}

TEST_CASE("the parts of the memory do not overlap, and RX slots start on a page") {
    const uint32_t page = GENERATE(4096U, 16384U, 65536U);
    const auto settings = hsb(GENERATE(1U, 3U, 1024U, 4096U), GENERATE(1U, 32U, 4096U, 1U << 20U));
    lowlat_layout layout{};
    lowlat_layout_plan(&layout, &settings, page);
    const auto &pair = layout.pair;
    const uint64_t slot_bytes = uint64_t{pair.slots} * pair.slot_stride;

    std::vector<std::pair<uint64_t, uint64_t>> parts = {
        {0, sizeof(lowlat_header) + sizeof(pair)},
        {offsetof(lowlat_control, status), sizeof(lowlat_status_line)},
        {pair.rx_progress_offset, sizeof(lowlat_rx_progress_line)},
        {pair.tx_progress_offset, sizeof(lowlat_tx_progress_line)},
        {pair.kick_offset, sizeof(lowlat_kick_line)},
        {pair.release_offset, sizeof(lowlat_release_line)},
        {pair.wait_offset, sizeof(lowlat_wait_line)},
        {pair.rx_marks_offset, pair.descriptors * sizeof(uint32_t)},
        {pair.rx_descriptors_offset, pair.descriptors * sizeof(lowlat_rx_cell)},
        {pair.tx_descriptors_offset, pair.descriptors * sizeof(lowlat_tx_cell)},
        {pair.rx_slots_offset, slot_bytes},
        {pair.tx_slots_offset, slot_bytes},
        {layout.size, 0}};
    CHECK(layout.fallback_offset >= pair.tx_slots_offset + slot_bytes);
    CHECK(layout.fallback_offset + uint64_t{LOWLAT_FALLBACK_SLOTS} * layout.fallback_stride <=
          pair.rx_slots_offset);
    std::ranges::sort(parts);
    for (size_t i = 1; i < parts.size(); i++) {
        CHECK(parts[i].first % LOWLAT_LINE_SIZE == 0);
        CHECK(parts[i - 1].first + parts[i - 1].second <= parts[i].first);
    }
    CHECK(parts.back().first == layout.size);
    CHECK(pair.rx_slots_offset % page == 0);
}

} // namespace
} // namespace lowlat::test
