// SPDX-License-Identifier: MIT
// Quick turns must do exactly what full turns would.
#include "tests/catch.hpp"
#include "tests/fake/random.hpp"
#include "tests/fake/rig.hpp"

#include <algorithm>

namespace lowlat::test {
namespace {

// All that a peer, a client and a reader of statistics see of one seeded history.
class History {
public:
    History(int seed, bool quick) : random_(seed), rig_(settings()), quick_(quick) {
        rig_.port.max_inline = random_.one_of({0, FAKE_INLINE, FAKE_INLINE});
        rig_.reset_port(true);
        rig_.attach();
        const uint32_t rarely = random_.one_of({20, 400});
        for (int step = 0; step < 1500; step++) {
            rig_.pass(random_.below(rarely) == 0 ? 5000 : random_.below(300));
            if (random_.below(rarely) == 0)
                rig_.skip(1);
            rig_.frames(random_.below(rarely) == 0 ? random_.below(20) : 1);
            drain();
            answer(rarely);
            drain();
            for (const auto &payload : rig_.transmit())
                seen.push_back(payload);
        }
        note_statistics();
    }

    std::vector<std::string> seen;
    int quick_turns = 0;

private:
    lowlat_settings settings() {
        auto settings = hsb(random_.one_of({3, 16, 100, 512}), random_.one_of({8, 32, 100, 3000}));
        settings.batch = random_.one_of({1, 16});
        settings.idle_ns = LOWLAT_IDLE_NEVER;
        settings.budget_ns = random_.one_of({0, 500, 4000});
        return settings;
    }

    void drain() {
        const lowlat_engine &engine = rig_.engine;
        for (bool worked = true; worked;) {
            if (!quick_)
                rig_.engine.quick.calm_ns = 0;
            worked = rig_.poll();
            quick_turns += engine.moved != engine.rx_head + engine.tx_next ? 1 : 0;
        }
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
                rig_.send(pattern(message.sequence, random_.one_of({0, 8, 32, 100, 300})),
                          random_.below(rarely) == 0 ? nullptr : &message);
            rig_.release(message);
        }
        lowlat_ring_reclaim(&rig_.ring);
    }

    void note_statistics() {
        for (int counter = LOWLAT_C_RX_MESSAGES; counter < LOWLAT_C_EMPTY_TURNS; counter++)
            note(counter, rig_.maybe(static_cast<lowlat_counter>(counter)).value_or(0));
        for (const uint64_t count : rig_.engine.stats.buckets)
            note(count);
    }

    void note(auto... numbers) { seen.push_back(((std::to_string(numbers) + ' ') + ...)); }

    Random random_;
    Rig rig_;
    bool quick_;
    std::vector<lowlat_message> held_;
};

TEST_CASE("quick turns deliver, send and count as full turns do") {
    const int seed = GENERATE(range(0, 24));
    CAPTURE(seed);
    const History full(seed, false);
    const History quick(seed, true);
    CHECK(full.quick_turns == 0);
    CHECK(quick.quick_turns > 50);
    REQUIRE(quick.seen.size() == full.seen.size());
    const auto [ours, theirs] = std::ranges::mismatch(quick.seen, full.seen);
    if (ours != quick.seen.end())
        CHECK(*ours == *theirs);
}

} // namespace
} // namespace lowlat::test
