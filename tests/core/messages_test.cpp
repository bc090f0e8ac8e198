// SPDX-License-Identifier: MIT
// The rc wire, and what ud shares with it, through libclient.
#include "tests/catch.hpp"
#include "tests/fake/message_rig.hpp"
#include "tests/fake/random.hpp"

#include <deque>

namespace lowlat::test {
namespace {

using namespace std::chrono_literals;

lowlat_settings rc(uint32_t slots, uint32_t slot_size) {
    return settings_for(LOWLAT_WIRE_RC, slots, slot_size);
}

// A peer and a client that comes and goes. Each side's messages count up.
class MessageHistory {
public:
    explicit MessageHistory(int seed) : random_(seed), rig_(settings()) {}

    void step() {
        const uint32_t choice = random_.below(100);
        if (choice < 20)
            arrive();
        else if (choice < 40)
            rig_.poll();
        else if (choice < 55)
            receive();
        else if (choice < 75 && !held_.empty())
            expected_.erase(std::ranges::find(expected_, text_of(random_.take_from(held_))));
        else if (choice < 90 && channel_ && rig_.send_by(*channel_, payload(sent_)))
            sent_++;
        else if (choice < 98)
            confirm(1 + random_.below(8));
        else if (choice == 99)
            change_client();
    }

    void finish() {
        for (int round = 0; round < 4; round++) {
            rig_.drain();
            confirm(UINT32_MAX);
        }
        CHECK(confirmed_ == sent_);
        CHECK(std::min(sent_, arrived_) > 20);
        CHECK(rig_.count(LOWLAT_C_RX_MESSAGES) == arrived_);
        CHECK(rig_.count(LOWLAT_C_RX_DROPPED) + rig_.count(LOWLAT_C_RX_LOST) == 0);
        CHECK(rig_.count(LOWLAT_C_TX_FAILED) == 0);
    }

private:
    lowlat_settings settings() {
        auto settings = rc(random_.one_of({1, 2, 5, 16, 100}), random_.one_of({8, 64, 300}));
        settings.batch = random_.one_of({1, 3, 64});
        return settings;
    }

    [[nodiscard]] std::string payload(uint64_t number) const {
        return pattern(number, 4 + number * 7 % (rig_.engine.settings.slot_size - 3));
    }

    void arrive() {
        for (uint32_t burst = 1 + random_.below(9); burst != 0 && rig_.land(payload(arrived_));
             burst--)
            expected_.push_back(payload(arrived_++));
    }

    void receive() {
        while (auto message = channel_ ? channel_->receive(0s) : Message()) {
            REQUIRE(text_of(message) == expected_.at(held_.size()));
            held_.push_back(std::move(message));
        }
        for (const Message &message : held_)
            REQUIRE(std::ranges::count(expected_, text_of(message)) == 1);
    }

    void confirm(uint32_t most) {
        for (const std::string &each : rig_.transmit(most))
            REQUIRE(each == payload(confirmed_++));
    }

    // What the client held comes again, so it must go without releasing anything.
    void change_client() {
        if (channel_) {
            rig_.detach();
            held_.clear();
            channel_.reset();
        } else {
            channel_ = rig_.open();
        }
    }

    Random random_;
    MessageRig rig_;
    std::optional<Channel> channel_;
    std::vector<Message> held_;
    std::deque<std::string> expected_; // arrived, and not released
    uint64_t arrived_ = 0, sent_ = 0, confirmed_ = 0;
};

TEST_CASE("rc: nothing is lost, repeated or reordered, whoever comes and goes") {
    const int seed = GENERATE(range(0, 30));
    CAPTURE(seed);
    MessageHistory history(seed);
    for (int step = 0; step < 4000; step++)
        history.step();
    history.finish();
}

TEST_CASE("rc: a full ring leaves the peer no receive, until a release wakes the poller") {
    MessageRig rig(rc(2, 32));
    auto channel = rig.open();
    REQUIRE((rig.land("one") && rig.land("two")));
    rig.drain();
    auto first = channel.receive();
    CHECK(!rig.land("three"));

    REQUIRE(lowlat_engine_park(&rig.engine));
    CHECK(!rig.was_kicked());
    first.release();
    CHECK(rig.was_kicked());
    CHECK(!lowlat_engine_park(&rig.engine));
    CHECK(rig.land("three"));
}

TEST_CASE("rc: whichever call releases a forwarded message wakes the poller") {
    MessageRig rig(rc(2, 300));
    auto channel = rig.open();
    REQUIRE((rig.land(pattern(1, 300)) && rig.land(pattern(2, 300))));
    rig.drain();
    auto first = channel.receive(0s);
    auto second = channel.receive(0s);
    channel.forward(first);
    channel.forward(second);
    rig.drain();
    rig.transmit();
    rig.drain();
    REQUIRE(lowlat_engine_park(&rig.engine));
    REQUIRE(!rig.was_kicked());

    SECTION("receive") { CHECK(!channel.receive(0s)); }
    SECTION("claim") { CHECK(channel.claim(0s)); }
    SECTION("flush") { CHECK(channel.flush(0s)); }
    SECTION("unconfirmed") { CHECK(channel.unconfirmed().empty()); }
    CHECK(rig.was_kicked());
}

TEST_CASE("rc: a send that arrived is confirmed, though the rest of its batch must wait") {
    const uint32_t arrived = GENERATE(1U, 3U, 7U);
    MessageRig rig(rc(8, GENERATE(8U, 300U)));
    auto channel = rig.open();
    std::vector<uint32_t> numbers;
    while (const auto number = rig.send_by(channel, pattern(0, rig.engine.settings.slot_size)))
        numbers.push_back(*number);
    rig.drain();
    rig.transmit(arrived);
    rig.drain();

    SECTION("so its room can be used again") {
        uint32_t room = 0;
        while (rig.send_by(channel, "more"))
            room++;
        CHECK(room == arrived);
    }
    SECTION("so a broken connection does not put it in doubt") {
        rig.reset_nic(false);
        CHECK(channel.unconfirmed() == std::vector(numbers.begin() + arrived, numbers.end()));
        CHECK(rig.count(LOWLAT_C_TX_FAILED) == 8 - arrived);
    }
}

TEST_CASE("rc: a broken connection names the sends that were not confirmed, and repeats none") {
    MessageRig rig(rc(8, 64));
    auto channel = rig.open();
    std::vector<uint32_t> numbers;
    for (const char *text : {"confirmed", "doubtful", "doubtful too"}) {
        numbers.push_back(rig.send_by(channel, text).value());
        rig.drain();
    }
    CHECK(!channel.flush(0s));
    rig.transmit(1);
    rig.land("the peer was told that this arrived");

    lowlat_engine_drain(&rig.engine);
    rig.reset_nic(false);
    rig.send_by(channel, "waits for the next connection");
    rig.drain();
    CHECK(channel.unconfirmed() == std::vector{numbers[1], numbers[2]});
    CHECK(channel.unconfirmed().empty());

    rig.reset_nic(true);
    rig.land("after");
    rig.drain();
    CHECK(rig.transmit() == std::vector<std::string>{"waits for the next connection"});
    CHECK(!channel.receive(0s).after_resync());
    CHECK(channel.receive(0s).after_resync());
    CHECK(!rig.maybe(LOWLAT_C_RX_LOST));
    CHECK(rig.count(LOWLAT_C_TX_FAILED) == 2);
}

TEST_CASE("rc: a failed send is still named laps later") {
    MessageRig rig(rc(4, 32));
    auto channel = rig.open();
    const uint32_t failed = rig.send_by(channel, "lost").value();
    rig.drain();
    rig.reset_nic(true);
    for (int i = 0; i < 300; i++) {
        REQUIRE(rig.send_by(channel, "fine"));
        rig.drain();
        rig.transmit();
        rig.drain();
    }
    CHECK(channel.unconfirmed() == std::vector{failed});
}

TEST_CASE("rc: a departed client's sends end with the connection, and the next client can send") {
    MessageRig rig(rc(4, 32));
    {
        auto channel = rig.open();
        rig.send_by(channel, "posted");
        rig.detach();
    }
    auto channel = rig.open();
    CHECK(!rig.send_by(channel, "too early"));
    rig.reset_nic(true);
    CHECK(rig.send_by(channel, "mine"));
    rig.drain();
    CHECK(rig.transmit() == std::vector<std::string>{"mine"});
    CHECK(channel.unconfirmed().empty());
}

TEST_CASE(
    "rc: a departed client's forward keeps its bytes, comes to nobody again, and blocks nothing") {
    MessageRig rig(rc(3, 300));
    const bool confirmed_in_time = GENERATE(false, true);
    std::vector<std::string> sent;
    {
        auto channel = rig.open();
        rig.land(pattern(1, 300));
        rig.drain();
        auto message = channel.receive(0s);
        channel.forward(message);
        rig.drain();
        if (confirmed_in_time)
            sent = rig.transmit();
        rig.detach();
    }
    for (uint64_t number = 2; number < 20; number++) {
        auto channel = rig.open();
        REQUIRE(rig.land(pattern(number, 300)));
        rig.drain();
        REQUIRE(text_of(channel.receive(0s)) == pattern(number, 300));
        rig.detach();
    }
    if (!confirmed_in_time)
        sent = rig.transmit();
    CHECK(sent == std::vector{pattern(1, 300)});
    rig.drain();
    CHECK((rig.land("all") && rig.land("three") && rig.land("slots")));
}

TEST_CASE("rc: a departed client's forwards give their slots back one by one") {
    MessageRig rig(rc(3, 300));
    {
        auto channel = rig.open();
        for (uint64_t number = 0; number < 3; number++) {
            REQUIRE(rig.land(pattern(number, 300)));
            rig.drain();
            auto message = channel.receive(0s);
            channel.forward(message);
        }
        rig.detach();
    }
    for (uint64_t number = 0; number < 3; number++) {
        CHECK(!rig.land("no room yet"));
        CHECK(rig.transmit(1) == std::vector{pattern(number, 300)});
        rig.drain();
        REQUIRE(rig.land("room for one"));
    }
}

TEST_CASE("rc: a slot that a departed client forwarded twice is kept for the later send") {
    MessageRig rig(rc(2, 300));
    rig.attach();
    REQUIRE((rig.land(pattern(1, 300)) && rig.land("kept")));
    rig.drain();
    const lowlat_message message = rig.receive();
    REQUIRE((lowlat_ring_forward(&rig.ring, &message) && lowlat_ring_forward(&rig.ring, &message)));
    rig.detach();
    for (int send = 0; send < 2; send++) {
        CHECK(!rig.land("no room yet"));
        CHECK(rig.transmit(1) == std::vector{pattern(1, 300)});
        rig.drain();
    }
    CHECK(rig.land("room for one"));
    CHECK(!rig.land("but not for two"));
}

TEST_CASE("rc: the first message of a new connection says so to whoever gets it") {
    MessageRig rig(rc(4, 32));
    rig.land("before");
    rig.drain();
    rig.reset_nic(true);
    rig.land("after");
    rig.land("later");
    auto channel = rig.open();
    for (const bool first : {false, true, false})
        CHECK(channel.receive(0s).after_resync() == first);
}

TEST_CASE("rc: a client that ignores the ring's size gets no further than one ring") {
    MessageRig rig(rc(4, 32));
    rig.attach();
    rig.send("never confirmed");
    for (uint32_t i = 0; i < 100; i++) {
        rig.drain();
        *lowlat_ring_tx_cell(&rig.ring,
                             rig.worker().tx.next) = {rig.worker().tx.next, ~0U, 0, 0, 0, 0, 0};
    }
    CHECK(rig.count(LOWLAT_C_TX_FAILED) == 3);
    CHECK(lowlat_engine_park(&rig.engine));
}

TEST_CASE("rc and ud: clients that scribble on everything lose the engine no slot") {
    const int seed = GENERATE(range(0, 16));
    CAPTURE(seed);
    Random random(seed);
    const bool reliable = seed % 2 == 0;
    MessageRig rig(settings_for(reliable ? LOWLAT_WIRE_RC : LOWLAT_WIRE_UD,
                                random.one_of({1, 5, 32}), random.one_of({8, 90, 300})));
    const lowlat_engine &engine = rig.engine;
    auto *words = reinterpret_cast<uint32_t *>(rig.memory.data());
    const auto wild = [&] {
        return random.one_of({random.word(), random.below(8), random.below(40),
                              engine.workers->tx.next, engine.workers->rx.head - random.below(8),
                              LOWLAT_TO_SLOT_ADDRESS});
    };

    for (int client = 0; client < 30; client++) {
        rig.attach(random.one_of({0, LOWLAT_ATTACH_TAGGED_WORDS}));
        for (int step = 0; step < 100; step++) {
            words[random.below(engine.layout.pair.tx_slots_offset / sizeof(*words))] = wild();
            engine.workers->control->release.rx_released = wild();
            words[engine.layout.pair.tx_descriptors_offset / sizeof(*words) +
                  (engine.workers->tx.next & engine.workers->tx.memory.mask) *
                      engine.layout.cell_size / sizeof(*words) +
                  random.below(6)] = wild();
            rig.land(pattern(random.word(), reliable ? 8 : LOWLAT_GRH_SIZE + random.below(20)),
                     2 + random.below(3));
            rig.pass(100'000'000);
            rig.poll();
            rig.transmit(random.below(2));
        }
        rig.detach();
        const lowlat_free_list &list = engine.free_list;
        const lowlat_departed &departed = engine.departed;
        uint32_t pinned = 0;
        for (uint32_t send = departed.first_pin; departed.has_ring && send != departed.end; send++)
            pinned +=
                departed.pinned_slots[send & engine.workers->tx.memory.mask] != UINT32_MAX ? 1 : 0;
        REQUIRE(list.end - list.front + pinned + engine.workers->rx.head - list.recycled ==
                engine.layout.pair.rx_slots);
    }
    CHECK(rig.count(LOWLAT_C_RX_MESSAGES) > 30);
}

TEST_CASE("rc: a reflecting channel has a slot back for each echo that is confirmed") {
    auto settings = rc(3, 32);
    settings.flags = LOWLAT_SETTING_REFLECT;
    MessageRig rig(settings);
    REQUIRE((rig.land("one") && rig.land("two") && rig.land("three")));
    rig.drain();
    rig.transmit(1);
    rig.drain();
    CHECK(rig.land("four"));
    CHECK(!rig.land("five"));
}

TEST_CASE("rc: a reflecting channel keeps a slot until its echo is confirmed") {
    auto settings = rc(3, 300);
    settings.flags = LOWLAT_SETTING_REFLECT;
    MessageRig rig(settings);
    for (uint64_t number = 0; number < 300; number += 3) {
        for (uint64_t i = 0; i < 3; i++)
            REQUIRE(rig.land(pattern(number + i, 300)));
        rig.drain();
        REQUIRE(!rig.land("no room"));
        REQUIRE(rig.transmit() == std::vector{pattern(number, 300), pattern(number + 1, 300),
                                              pattern(number + 2, 300)});
        rig.drain();
    }
}

} // namespace
} // namespace lowlat::test
