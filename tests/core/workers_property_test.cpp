// SPDX-License-Identifier: MIT
// Seeded random histories of a channel with several workers.
#include "tests/catch.hpp"
#include "tests/fake/random.hpp"
#include "tests/fake/workers_rig.hpp"

#include <algorithm>
#include <map>
#include <set>

namespace lowlat::test {
namespace {

constexpr uint64_t reply_deadline = 4000;

// Its first four bytes are pattern() of its number.
uint32_t number_in(std::string_view bytes) {
    uint32_t number = 0;
    for (uint32_t at = 0; at < 4; at++)
        number |= uint32_t{static_cast<uint8_t>(static_cast<uint8_t>(bytes.at(at)) - at * 7)}
                  << at * 8;
    return number;
}

// Workers that answer in any order and at any time, freeze, die and are replaced.
class WorkersHistory {
public:
    WorkersHistory(int seed, bool steers, bool has_fallback)
        : random_(seed), steers_(steers), has_fallback_(has_fallback), rig_(settings()),
          clients_(rig_.engine.settings.workers) {
        rig_.limit_inline(random_.one_of({0, FAKE_INLINE}));
        if (has_fallback)
            rig_.set_fallback(lowlat_fallback{0, 0, 0, 0, 1, 4, 5, {'F'}});
    }

    void step() {
        const uint32_t choice = random_.below(100);
        if (choice < 15) {
            send_frames();
        } else if (choice < 40) {
            rig_.poll();
            note(rig_.transmit(random_.below(8)));
        } else if (choice < 48) {
            rig_.pass(random_.one_of(
                {1, 100, 100, reply_deadline / 2, reply_deadline, 2 * reply_deadline}));
        } else {
            const uint32_t worker = random_.below(clients_.size());
            rig_.act_as(worker);
            if (choice < 50 || (!clients_[worker].is_attached && choice < 60))
                come_or_go(clients_[worker]);
            else if (clients_[worker].is_attached)
                decode(clients_[worker], worker);
        }
    }

    void check() {
        for (uint32_t worker = 0; worker < clients_.size(); worker++) {
            rig_.act_as(worker);
            if (clients_[worker].is_attached)
                come_or_go(clients_[worker]);
        }
        lowlat_engine_end_vacancy(&rig_.engine);
        settle();

        CHECK(rig_.count(LOWLAT_C_RX_MESSAGES) + rig_.count(LOWLAT_C_RX_DROPPED) +
                  rig_.count(LOWLAT_C_RX_LOST) ==
              rig_.number);
        CHECK(rig_.count(LOWLAT_C_TX_MESSAGES) == answered_.size());
        CHECK(rig_.count(LOWLAT_C_TX_FAILED) + rig_.count(LOWLAT_C_BACKLOG) == 0);
        CHECK(answered_.size() ==
              (has_fallback_ ? rig_.number - rig_.count(LOWLAT_C_RX_LOST) : replies_));
        CHECK(sum_of(&lowlat_worker_counters::tx_messages) + rig_.count(LOWLAT_C_TX_LATE_DROPPED) ==
              replies_);
        using Shares = lowlat_worker_counters;
        for (const auto &[share, total] : {std::pair(&Shares::rx_messages, LOWLAT_C_RX_MESSAGES),
                                           {&Shares::rx_overrun, LOWLAT_C_RX_OVERRUN},
                                           {&Shares::rx_abandoned, LOWLAT_C_RX_ABANDONED},
                                           {&Shares::tx_late_dropped, LOWLAT_C_TX_LATE_DROPPED}})
            CHECK(sum_of(share) == rig_.count(total));
        CHECK(sum_of(&Shares::rx_dropped) == (steers_ ? rig_.count(LOWLAT_C_RX_DROPPED) : 0));
        for (uint32_t worker = 0; worker < clients_.size(); worker++)
            CHECK(report_of(rig_, worker).counters.rx_messages > 0);
    }

private:
    struct Held {
        lowlat_message message;
        uint32_t number;
        bool answered;
    };

    struct Client {
        bool is_attached = false;
        std::vector<Held> held;
        uint32_t next_number = 0;
    };

    lowlat_settings settings() {
        auto chosen = shared_by(random_.one_of({2, 3, 8}),
                                hsb(random_.one_of({8, 13, 64}), random_.one_of({8, 300})));
        chosen.batch = random_.one_of({1, 3, 64});
        return timed(steered(0, steers_ ? 1 : 0, chosen), reply_deadline / 2,
                     has_fallback_ ? reply_deadline : 0);
    }

    [[nodiscard]] uint64_t sum_of(__u64 lowlat_worker_counters::*share) const {
        uint64_t sum = 0;
        for (uint32_t worker = 0; worker < clients_.size(); worker++)
            sum += report_of(rig_, worker).counters.*share;
        return sum;
    }

    // No frame is overwritten before the poller has seen it.
    void send_frames() {
        rig_.drain();
        if (rig_.number != 0 && random_.below(20) == 0)
            rig_.skip(1);
        rig_.frames(1 + random_.below(4));
        has_unseen_frames_ = true;
    }

    // A reply's bytes after the first five show whether its slot was used again too early.
    void note(const std::vector<std::string> &sent) {
        for (const std::string &payload : sent) {
            const uint32_t number = number_in(payload.substr(1));
            REQUIRE(answered_.insert(number).second);
            REQUIRE(payload.substr(1) == pattern(number, payload.size() - 1));
        }
    }

    void settle() {
        for (size_t before = SIZE_MAX; before != answered_.size();) {
            before = answered_.size();
            rig_.drain();
            note(rig_.transmit());
        }
    }

    void receive(Client &client, uint32_t worker) {
        // An overrun shows only once the poller has seen the frames that caused it.
        if (std::exchange(has_unseen_frames_, false))
            rig_.drain();
        for (const auto &message : rig_.receive_all()) {
            if (rig_.overrun(message)) {
                rig_.release(message);
                continue;
            }
            const uint32_t number = number_in(bytes_of(message));
            REQUIRE(number >= std::exchange(client.next_number, number + 1));
            REQUIRE(owners_.try_emplace(number, worker).first->second == worker);
            REQUIRE((!steers_ || number % 256 % clients_.size() == worker));
            client.held.push_back({message, number, false});
        }
    }

    void decode(Client &client, uint32_t worker) {
        receive(client, worker);
        if (client.held.empty())
            return;
        const auto chosen = client.held.begin() + random_.below(client.held.size());
        if (chosen->answered || random_.below(8) == 0) {
            rig_.release(chosen->message);
            client.held.erase(chosen);
            return;
        }
        const uint32_t length = random_.one_of({4, rig_.ring.slot_size - 1});
        chosen->answered = rig_.send("R" + pattern(chosen->number, length), &chosen->message);
        replies_ += chosen->answered ? 1 : 0;
    }

    void come_or_go(Client &client) {
        if (client.is_attached) {
            rig_.engine.has_standby = random_.below(2) == 0;
            settle();
            rig_.detach();
        } else {
            rig_.attach(random_.one_of({0, LOWLAT_ATTACH_TAGGED_WORDS}));
        }
        client = {!client.is_attached, {}, 0};
    }

    Random random_;
    bool steers_;
    bool has_fallback_;
    Rig rig_;
    std::vector<Client> clients_;
    std::map<uint32_t, uint32_t> owners_;
    std::set<uint32_t> answered_;
    uint64_t replies_ = 0;
    bool has_unseen_frames_ = false;
};

TEST_CASE(
    "workers: a frame reaches one of them in order, gets one answer at most, and is counted") {
    const int seed = GENERATE(range(0, 24));
    CAPTURE(seed);
    WorkersHistory history(seed, seed % 2 == 0, seed % 4 < 2);
    for (int step = 0; step < 3000; step++)
        history.step();
    history.check();
}

TEST_CASE("a worker that scribbles on its own rings harms neither the engine nor another worker") {
    const int seed = GENERATE(range(0, 8));
    CAPTURE(seed);
    Random random(seed);
    Rig rig(timed(steered(0, seed % 2 == 0 ? 1 : 0, shared_by(2, hsb(16, 32))), 500, 700));
    rig.attach();
    const lowlat_ring wild_ring = rig.ring;
    lowlat_worker &wild_worker = rig.worker();
    rig.act_as(1);
    rig.attach();

    auto *words = reinterpret_cast<uint32_t *>(rig.memory.data());
    const auto wild = [&] {
        return random.one_of({random.word(), random.below(8), wild_worker.tx.next,
                              wild_worker.rx.head + 4 - random.below(40)});
    };
    uint64_t replies = 0;
    for (int step = 0; step < 3000; step++) {
        words[random.below(rig.engine.layout.worker_stride / sizeof(*words))] = wild();
        wild_worker.control->release.rx_released = wild();
        *lowlat_ring_tx_cell(&wild_ring, wild_worker.tx.next) = {wild(), wild(), wild(), wild(),
                                                                 wild(), wild(), wild()};
        rig.frames();
        rig.pass(100);
        rig.poll();
        for (const auto &message : rig.receive_all()) {
            REQUIRE(bytes_of(message) == pattern(rig.number - 1, 32));
            REQUIRE(rig.send("the other's reply", &message));
            rig.release(message);
            rig.poll();
            REQUIRE(std::ranges::count(rig.transmit(), "the other's reply") == 1);
            replies++;
        }
        rig.transmit();
    }
    CHECK(replies == report_of(rig, 1).counters.rx_messages);
    CHECK(replies >= 1500);
    CHECK(rig.count(LOWLAT_C_TX_FAILED) > 0);
    CHECK(rig.ring.tx_progress->tx_failed == 0);
}

} // namespace
} // namespace lowlat::test
