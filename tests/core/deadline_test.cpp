// SPDX-License-Identifier: MIT
// Deadlines, fallbacks and standbys.
#include "tests/catch.hpp"
#include "tests/fake/random.hpp"
#include "tests/fake/rig.hpp"

#include <map>

namespace lowlat::test {
namespace {

using Payloads = std::vector<std::string>;

constexpr uint64_t deadline = 4000;

// "F", and then the first four bytes of the frame, which give its number.
lowlat_fallback numbered_fallback(uint32_t length = 5) {
    lowlat_fallback rule{};
    rule.length = length;
    rule.payload[0] = 'F';
    rule.copy_to = 1;
    rule.copy_length = 4;
    return rule;
}

std::string fallback_for(uint64_t number) { return "F" + pattern(number, 4); }

// Everything that leaves, though that may take several rounds of completions.
Payloads after(Rig &rig, uint64_t ns) {
    Payloads all;
    rig.pass(ns);
    for (size_t before = SIZE_MAX; before != all.size();) {
        before = all.size();
        rig.drain();
        std::ranges::move(rig.transmit(), std::back_inserter(all));
    }
    return all;
}

TEST_CASE("a late reply is dropped and reported, and a send that answers nothing is exempt") {
    Rig rig(timed(hsb(8, 32), 0, deadline));
    rig.attach(GENERATE(0U, LOWLAT_ATTACH_TAGGED_WORDS));
    const auto frames = deliver(rig, 2);
    rig.send("just in time", &frames.at(0));
    CHECK(after(rig, deadline) == Payloads{"just in time"});

    const uint32_t late = rig.ring.tx_next;
    rig.send("late", &frames.at(1));
    rig.send("unasked");
    CHECK(after(rig, 1) == Payloads{"unasked"});
    CHECK(rig.count(LOWLAT_C_TX_LATE_DROPPED) == 1);
    CHECK(rig.count(LOWLAT_C_TX_MESSAGES) == 2);
    CHECK(rig.ring.tx_progress->tx_failed == 1);
    CHECK(rig.worker().tx.memory.marks[late & rig.ring.mask] == late);
}

TEST_CASE("a reply is late by the clock, and not by when the poller's turn began") {
    Rig rig(timed(hsb(8, 32), 0, deadline));
    rig.attach();
    const auto frames = deliver(rig, 1);
    const uint64_t turn_began = rig.os.now;
    rig.pass(2 * deadline);
    rig.send("late", &frames.at(0));
    lowlat_engine_poll(&rig.engine, turn_began);
    CHECK(rig.transmit().empty());
}

TEST_CASE("frames that are held, released, overrun or dropped get the fallback, in order") {
    Rig rig(timed(hsb(4, 32), 0, deadline));
    rig.limit_inline(GENERATE(0U, uint32_t{FAKE_INLINE}));
    rig.set_fallback(numbered_fallback());
    rig.attach();
    const auto frames = deliver(rig, 3);
    rig.release(frames.at(1));
    rig.send("reply", &frames.at(2));
    Payloads expected = {fallback_for(0), fallback_for(1)};
    for (uint64_t number = 3; number < 20; number++) {
        deliver(rig, 1);
        expected.push_back(fallback_for(number));
    }
    CHECK(after(rig, deadline) == Payloads{"reply"});
    CHECK(after(rig, 1) == expected);
    CHECK(rig.count(LOWLAT_C_RX_DROPPED) == 16);
    CHECK(rig.count(LOWLAT_C_TX_FALLBACKS) == 19);
    CHECK(rig.count(LOWLAT_C_TX_MESSAGES) == 20);
}

TEST_CASE("with no application the fallback goes at once, and only to frames that want one") {
    Rig rig(timed(hsb(8, 32), 0, deadline));
    lowlat_fallback rule = numbered_fallback();
    // The second byte of pattern() is 7 for these numbers.
    rule.when_mask = 0xff01;
    rule.when_value = 0x0701;
    rig.set_fallback(rule);
    rig.frames(4);
    CHECK(after(rig, 0) == Payloads{fallback_for(1), fallback_for(3)});

    rig.attach();
    deliver(rig, 2);
    CHECK(after(rig, 0).empty());
    rig.detach();
    CHECK(after(rig, 0) == Payloads{fallback_for(5)});
}

TEST_CASE("more frames than the queue holds get their fallbacks early, and never a reply too") {
    constexpr uint32_t count = 5000;
    Rig rig(timed(hsb(8, 32), 0, deadline));
    rig.set_fallback(numbered_fallback());
    rig.attach();
    const auto first = deliver(rig, 1);
    size_t early = 0;
    for (uint32_t sent = 1; sent < count; sent++) {
        rig.frames();
        early += after(rig, 0).size();
    }
    CHECK(early > 0);
    rig.send("reply", &first.at(0));
    CHECK(after(rig, 0).empty());
    CHECK(early + after(rig, deadline + 1).size() == count);
}

TEST_CASE("a change of the fallback loses no frame") {
    Rig rig(timed(hsb(8, 32), 0, deadline));
    lowlat_fallback rule = numbered_fallback();
    rig.set_fallback(rule);
    rig.attach();
    const auto frames = deliver(rig, 2);
    rule.payload[0] = 'G';
    rig.set_fallback(rule);
    rig.send("reply", &frames.at(0));
    CHECK(after(rig, 0) == Payloads{"reply"});

    rig.set_fallback(std::nullopt);
    rig.send("late", &frames.at(1));
    CHECK(after(rig, 0) == Payloads{"G" + pattern(1, 4)});
}

TEST_CASE("a frame that had its fallback gets no reply once the deadline is taken away") {
    Rig rig(timed(hsb(8, 32), 0, deadline));
    rig.set_fallback(numbered_fallback());
    rig.attach();
    const auto old = deliver(rig, 1);
    rig.set_fallback(std::nullopt);
    const lowlat_settings plain = hsb(8, 32);
    lowlat_engine_retune(&rig.engine, &plain);
    const auto fresh = deliver(rig, 1);
    rig.send("second answer", &old.at(0));
    rig.send("slow", &fresh.at(0));
    CHECK(after(rig, 2 * deadline) == Payloads{fallback_for(0), "slow"});
}

TEST_CASE("after a lap in one stall, no fallback carries a later frame's bytes") {
    Rig rig(timed(hsb(4, 32), 0, deadline));
    rig.set_fallback(numbered_fallback());
    rig.attach();
    rig.frames(20);
    // A slot is in doubt a margin before it is overwritten.
    Payloads expected(17, std::string("F\0\0\0\0", 5));
    for (uint64_t number = 17; number < 20; number++)
        expected.push_back(fallback_for(number));
    CHECK(after(rig, 2 * deadline) == expected);
}

TEST_CASE("a reply to a frame's number from before a takeover does not count") {
    Rig rig(timed(hsb(8, 32), 0, deadline));
    rig.set_fallback(numbered_fallback());
    rig.attach();
    const auto frames = deliver(rig, 2);
    rig.send("reply", &frames.at(1));
    rig.engine.has_standby = true;
    rig.detach();
    rig.attach();
    rig.set_fallback(std::nullopt);
    rig.send("stale", &frames.at(0));
    CHECK(after(rig, 0) == Payloads{"reply", fallback_for(0)});
}

TEST_CASE("a standby gets what was neither answered nor released, and what came meanwhile") {
    Rig rig(hsb(16, 100));
    rig.attach();
    const auto frames = deliver(rig, 5);
    rig.release(frames.at(1));
    rig.send("queued", &frames.at(3));
    rig.engine.has_standby = true;
    rig.detach();
    rig.skip(2);
    rig.frames(1);
    CHECK(after(rig, 700) == Payloads{"queued"});

    rig.attach(GENERATE(0U, LOWLAT_ATTACH_TAGGED_WORDS));
    Payloads taken;
    for (const auto &message : rig.receive_all()) {
        taken.push_back(bytes_of(message));
        CHECK(message.lost_before == (taken.size() == 4 ? 2 : 0));
        CHECK(!rig.overrun(message));
    }
    CHECK(taken == Payloads{pattern(0, 100), pattern(2, 100), pattern(4, 100), pattern(7, 100)});
    CHECK(rig.count(LOWLAT_C_RX_ABANDONED) + rig.count(LOWLAT_C_RX_DROPPED) == 0);
    CHECK(rig.count(LOWLAT_C_LAST_TAKEOVER_NS) == 700);
}

TEST_CASE("of a burst that the NIC refused in part, a standby gets only the unanswered frames") {
    Rig rig(hsb(16, 32), std::nullopt);
    rig.attach();
    for (const auto &frame : deliver(rig, 3))
        rig.send("reply", &frame);
    rig.verbs.refuse_posts = true;
    rig.verbs.posts_to_accept = 1;
    rig.poll();
    CHECK(rig.transmit() == Payloads{"reply"});
    rig.verbs.refuse_posts = false;
    rig.engine.has_standby = true;
    rig.detach();

    rig.attach();
    Payloads taken;
    for (const auto &message : rig.receive_all())
        taken.push_back(bytes_of(message));
    CHECK(taken == Payloads{pattern(1, 32), pattern(2, 32)});
}

TEST_CASE("with no standby the unfinished frames are abandoned, and the next client learns of it") {
    Rig rig(hsb(16, 32));
    rig.frames(2);
    rig.attach();
    const auto frames = deliver(rig, 5);
    CHECK(frames.at(0).lost_before == 0);
    rig.release(frames.at(1));
    rig.send("reply", &frames.at(3));
    // The same holds if a standby gives up.
    rig.engine.has_standby = GENERATE(false, true);
    rig.detach();
    lowlat_engine_end_vacancy(&rig.engine);
    rig.frames(4);

    rig.attach();
    CHECK(deliver(rig, 1).at(0).lost_before == 3 + 4);
    CHECK(rig.count(LOWLAT_C_RX_ABANDONED) == 3);
}

TEST_CASE("frames that the FPGA lapped before the takeover are abandoned") {
    Rig rig(hsb(16, 100));
    rig.attach();
    rig.engine.has_standby = true;
    rig.detach();
    rig.frames(16);
    rig.attach();
    const auto kept = rig.receive_all();
    const uint64_t abandoned = rig.count(LOWLAT_C_RX_ABANDONED);
    CHECK(abandoned == 2);
    CHECK(kept.size() == 16 - abandoned);
    CHECK(kept.at(0).lost_before == abandoned);
    CHECK(bytes_of(kept.at(0)) == pattern(abandoned, 100));
}

// A decoder that answers in any order and at any time, freezes, dies and is replaced.
class DeadlineHistory {
public:
    DeadlineHistory(int seed, bool has_fallback)
        : random_(seed), has_fallback_(has_fallback), rig_(settings()) {
        rig_.limit_inline(random_.one_of({0, FAKE_INLINE}));
        if (has_fallback)
            rig_.set_fallback(numbered_fallback());
        rig_.attach();
    }

    void step() {
        const uint32_t choice = random_.below(100);
        if (choice < 20)
            send_frames();
        else if (choice < 45)
            poll();
        else if (choice < 55)
            rig_.pass(random_.one_of({1, 100, deadline / 2, deadline - 1, deadline, 3 * deadline}));
        else if (choice < 57)
            replace_decoder();
        else if (rig_.engine.attached != 0)
            decode();
    }

    void check() {
        if (rig_.engine.attached == 0)
            rig_.attach();
        for (uint32_t turns = 0; turns < 1000 && !has_fallback_; turns++) {
            decode();
            poll();
        }
        note(after(rig_, deadline + 1));
        CAPTURE(rig_.count(LOWLAT_C_RX_DROPPED), rig_.count(LOWLAT_C_RX_OVERRUN),
                rig_.count(LOWLAT_C_RX_ABANDONED), rig_.count(LOWLAT_C_TX_FAILED));
        CHECK(answers_.size() == rig_.number);
        CHECK(rig_.count(LOWLAT_C_TX_MESSAGES) == rig_.number);
        CHECK((rig_.count(LOWLAT_C_TX_LATE_DROPPED) > 0) == has_fallback_);
        CHECK(rig_.count(LOWLAT_C_TX_FALLBACKS) < rig_.number);
    }

private:
    lowlat_settings settings() {
        auto chosen =
            hsb(has_fallback_ ? random_.one_of({8, 13, 64}) : 64, random_.one_of({8, 200}));
        chosen.batch = random_.one_of({1, 3, 64});
        return has_fallback_ ? timed(chosen, 0, deadline) : chosen;
    }

    // No frame is overwritten before the poller has seen it, or, with no fallback, at all.
    void send_frames() {
        rig_.drain();
        while (answers_.contains(oldest_unanswered_))
            oldest_unanswered_++;
        if (!has_fallback_ &&
            std::max(rig_.number - oldest_unanswered_, rig_.count(LOWLAT_C_BACKLOG)) > 40)
            return;
        has_unseen_frames_ = true;
        for (uint32_t left = 1 + random_.below(4); left != 0; left--) {
            numbers_[pattern(rig_.number, 4)] = rig_.number;
            rig_.frames();
        }
    }

    void note(const Payloads &sent) {
        for (const std::string &payload : sent) {
            const uint64_t number = numbers_.at(payload.substr(1));
            REQUIRE(answers_.emplace(number, payload.front()).second);
            if (payload.front() == 'F')
                REQUIRE(std::exchange(next_fallback_, number + 1) <= number);
        }
    }

    void poll() {
        rig_.poll();
        note(rig_.transmit(random_.below(8)));
    }

    void decode() {
        // An overrun shows only once the poller has seen the frames that caused it.
        if (std::exchange(has_unseen_frames_, false))
            rig_.drain();
        for (const auto &message : rig_.receive_all())
            held_.push_back({message, false});
        if (held_.empty())
            return;
        const auto chosen = held_.begin() + random_.below(held_.size());
        const std::string id = bytes_of(chosen->message).substr(0, 4);
        if (chosen->answered || rig_.overrun(chosen->message) ||
            (has_fallback_ && random_.below(8) == 0)) {
            rig_.release(chosen->message);
            held_.erase(chosen);
        } else {
            chosen->answered = rig_.send("R" + id, &chosen->message);
        }
    }

    void replace_decoder() {
        if (rig_.engine.attached == 0) {
            rig_.attach(random_.one_of({0, LOWLAT_ATTACH_TAGGED_WORDS}));
            return;
        }
        rig_.engine.has_standby = !has_fallback_ || random_.below(2) == 0;
        note(after(rig_, 0));
        rig_.detach();
        held_.clear();
    }

    struct Held {
        lowlat_message message;
        bool answered;
    };

    Random random_;
    bool has_fallback_;
    Rig rig_;
    std::vector<Held> held_;
    std::map<std::string, uint64_t> numbers_;
    std::map<uint64_t, char> answers_;
    uint64_t next_fallback_ = 0;
    uint64_t oldest_unanswered_ = 0;
    bool has_unseen_frames_ = false;
};

TEST_CASE("with a fallback, or with standbys, every frame gets exactly one answer") {
    const int seed = GENERATE(range(0, 24));
    CAPTURE(seed);
    DeadlineHistory history(seed, seed % 3 != 0);
    for (int step = 0; step < 3000; step++)
        history.step();
    history.check();
}

} // namespace
} // namespace lowlat::test
