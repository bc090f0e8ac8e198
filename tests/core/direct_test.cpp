// SPDX-License-Identifier: MIT
// The direct path, on the virtual card.
#include "tests/catch.hpp"
#include "tests/fake/random.hpp"
#include "tests/fake/rig.hpp"

extern "C" {
#include "core/nic/proof.h"
}

#include <algorithm>
#include <functional>

namespace lowlat::test {
namespace {

// All that a peer, a client and a reader of statistics see of one seeded history.
class PathHistory {
public:
    PathHistory(int seed, const Card &card) : random_(seed), rig_(settings(), card) {
        rig_.limit_inline(LOWLAT_CONNECTX_MAX_INLINE);
        rig_.attach();
        const uint32_t rarely = random_.one_of({20, 400});
        for (int step = 0; step < 1500; step++) {
            rig_.pass(random_.below(rarely) == 0 ? 5000 : random_.below(300));
            if (random_.below(rarely) == 0)
                rig_.skip(1);
            rig_.frames(random_.below(rarely) == 0 ? random_.below(40) : 1);
            rig_.drain();
            answer(rarely);
            rig_.drain();
            for (const auto &payload : rig_.transmit())
                seen.push_back(payload);
        }
        note_statistics();
    }

    std::vector<std::string> seen;

private:
    lowlat_settings settings() {
        auto settings = hsb(random_.one_of({3, 16, 100, 512}), random_.one_of({8, 32, 100, 3000}));
        settings.batch = random_.one_of({1, 16, 64});
        settings.idle_ns = LOWLAT_IDLE_NEVER;
        settings.budget_ns = random_.one_of({0, 500, 4000});
        return settings;
    }

    void answer(uint32_t rarely) {
        for (const auto &message : rig_.receive_all()) {
            note(message.sequence, message.slot, message.flags, message.lost_before,
                 message.arrival_ns);
            seen.push_back(bytes_of(message).substr(0, 40));
            held_.push_back(message);
        }
        rig_.pass(random_.below(400));
        for (size_t kept = random_.below(rarely) == 0 ? 30 : 0; held_.size() > kept;) {
            const lowlat_message message = random_.take_from(held_);
            note(rig_.overrun(message));
            if (random_.below(3) == 0 && lowlat_ring_forward(&rig_.ring, &message))
                continue;
            if (random_.below(10) != 0)
                rig_.send(pattern(message.sequence,
                                  random_.one_of({0, 8, 32, 44, 45, 100, 236, 237, 300})),
                          random_.below(rarely) == 0 ? nullptr : &message);
            rig_.release(message);
        }
        lowlat_ring_reclaim(&rig_.ring);
    }

    void note_statistics() {
        for (int counter = LOWLAT_C_RX_MESSAGES; counter < LOWLAT_C_EMPTY_TURNS; counter++)
            note(counter, rig_.maybe(static_cast<lowlat_counter>(counter)).value_or(0));
        for (const uint64_t count : rig_.engine.stats->buckets)
            note(count);
    }

    void note(auto... numbers) { seen.push_back(((std::to_string(numbers) + ' ') + ...)); }

    Random random_;
    Rig rig_;
    std::vector<lowlat_message> held_;
};

TEST_CASE("the direct path delivers, sends and counts as verbs do") {
    const int seed = GENERATE(range(0, 24));
    CAPTURE(seed);
    const PathHistory verbs(seed, std::nullopt);
    const PathHistory direct(seed,
                             user::VirtualCard::Shape{.cqe_size = seed % 2 == 0 ? 64U : 128U});
    REQUIRE(direct.seen.size() > 3000);
    REQUIRE(direct.seen.size() == verbs.seen.size());
    const auto [ours, theirs] = std::ranges::mismatch(direct.seen, verbs.seen);
    if (ours != direct.seen.end())
        CHECK(*ours == *theirs);
}

std::string bytes_at(const void *start, size_t offset, size_t size) {
    return {static_cast<const char *>(start) + offset, size};
}

TEST_CASE("a reply of up to 236 bytes is whole in the BlueFlame register, across both wraps") {
    Rig rig(hsb(4, 256), Card(std::in_place));
    rig.attach();
    const auto &queues = rig.card->queues();
    size_t half = 0;
    // Enough for the 16 bits of a WQE's position.
    for (uint32_t number = 0; number < 27'000; number++, half ^= queues.blueflame_half) {
        const std::string reply = pattern(number, number % (LOWLAT_CONNECTX_MAX_INLINE + 1));
        rig.send(reply);
        rig.poll();
        if (bytes_at(queues.blueflame, half + CONNECTX_INLINE_OFFSET, reply.size()) != reply ||
            rig.transmit() != std::vector{reply})
            FAIL("reply " << number);
    }
    CHECK(rig.engine.nic.connectx.sq_head > CONNECTX_WQE_INDEX_MASK);
}

TEST_CASE("without BlueFlame, only a doorbell's 8 bytes are written to the register") {
    Rig rig(hsb(4, 32), user::VirtualCard::Shape{.blueflame_half = 0});
    rig.attach();
    rig.send("reply");
    rig.poll();
    const auto &queues = rig.card->queues();
    CHECK(bytes_at(queues.blueflame, 0, 64) == bytes_at(queues.sq, 0, 8) + std::string(56, '\0'));
    CHECK(rig.transmit() == std::vector<std::string>{"reply"});
}

TEST_CASE("a parked channel gets one event for each time that it is armed") {
    Rig rig(hsb(4, 32), Card(std::in_place));
    for (int round = 0; round < 9; round++) {
        REQUIRE(lowlat_engine_park(&rig.engine));
        CHECK(!rig.card->take_receive_event());
        rig.frames(2);
        REQUIRE(rig.card->take_receive_event());
        CHECK(!rig.card->take_receive_event());
        lowlat_connectx_note_event(&rig.engine.nic.connectx.recv_cq);
        lowlat_engine_resume(&rig.engine, rig.os.now);
        rig.drain();
    }
    rig.frames();
    CHECK(!lowlat_engine_park(&rig.engine));
}

// A scratch queue pair whose wire leads back to itself, through `meddle`.
class Scratch {
public:
    using Meddler = std::function<bool(int number, uint32_t &immediate, std::vector<uint8_t> &)>;

    explicit Scratch(Meddler meddle) : meddle_(std::move(meddle)) {}

    bool prove() {
        lowlat_nic nic{};
        lowlat_os os{0, -1, 0, [](void *self) { static_cast<Scratch *>(self)->carry(); }, this, 0};
        const lowlat_proof_buffer buffer{memory_.data(), 0, user::VirtualCard::lkey};
        card_.register_memory(memory_);
        REQUIRE(lowlat_nic_use_connectx(&nic, &card_.queues(), LOWLAT_PROOF_RECEIVES));
        return lowlat_connectx_prove(&nic, &os, true, &buffer, &datapath);
    }

    lowlat_datapath datapath{};

private:
    void carry() {
        while (auto sent = card_.transmit()) {
            std::vector<uint8_t> payload(sent->payload.begin(), sent->payload.end());
            if (!meddle_(carried_++, sent->immediate, payload))
                continue;
            if (sent->opcode == CONNECTX_OPCODE_WRITE_IMM)
                card_.complete_write(sent->immediate, 0);
            else
                card_.receive_send(payload);
        }
    }

    user::VirtualCard card_{{.receives = LOWLAT_PROOF_RECEIVES}};
    std::array<uint8_t, LOWLAT_PROOF_BYTES> memory_{};
    Meddler meddle_;
    int carried_ = 0;
};

TEST_CASE("the proof passes on a card that works, and sees that it read its WQEs from memory") {
    Scratch scratch([](auto &&...) { return true; });
    CHECK(scratch.prove());
    CHECK(scratch.datapath.blueflame_tried > 0);
    CHECK(scratch.datapath.blueflame_arrived == 0);
}

TEST_CASE("the proof fails if any of its messages is lost or changed") {
    const int victim = GENERATE(0, 1, 2, 3);
    const bool lost = GENERATE(false, true);
    Scratch scratch([&](int number, uint32_t &immediate, std::vector<uint8_t> &payload) {
        if (number == victim && payload.empty())
            immediate++;
        else if (number == victim)
            payload.back()++;
        return number != victim || !lost;
    });
    CHECK(!scratch.prove());
}

} // namespace
} // namespace lowlat::test
