// SPDX-License-Identifier: MIT
// A path and a stage on a clock of their own, so that every time is exact.
#pragma once

#include "common/util/failure.hpp"
#include "tools/bench/measure/rounds.hpp"

#include <atomic>
#include <deque>
#include <map>
#include <set>
#include <utility>

namespace lowlat::bench {

inline const std::atomic<bool> carry_on = false;

class FakePath final : public Path {
public:
    static constexpr uint64_t tick_ns = 100; // that a read of the clock takes

    uint64_t now() override { return time += tick_ns; }

    size_t send(uint64_t first, size_t /*most*/, uint64_t /*now*/) override {
        sent_at.push_back(time);
        if (first == stall_answerer_at)
            free_at = time + stall_ns;
        free_at = std::max(free_at, time) + service_ns;
        if (!loses.contains(first) && first < dead_from)
            replies_.emplace_back(free_at + delay_ns, static_cast<Tag>(first));
        if (first == repeat)
            replies_.push_back(replies_.back());
        most_in_flight = std::max(most_in_flight, replies_.size());
        if (first == stall_sender_at)
            time += stall_ns;
        return 1;
    }

    std::span<const Tag> receive() override {
        tags_.clear();
        for (; !replies_.empty() && replies_.front().first <= time; replies_.pop_front())
            tags_.push_back(replies_.front().second);
        return tags_;
    }

    void rest(uint64_t /*ns*/) override {}

    uint64_t delay_ns = 2000;
    uint64_t service_ns = 0;
    uint64_t stall_ns = 0;
    // By a message's number.
    uint64_t stall_sender_at = UINT64_MAX;
    uint64_t stall_answerer_at = UINT64_MAX;
    uint64_t dead_from = UINT64_MAX;
    uint64_t repeat = UINT64_MAX;
    std::set<uint64_t> loses;

    uint64_t time = 0;
    uint64_t free_at = 0;
    std::vector<uint64_t> sent_at;
    size_t most_in_flight = 0;

private:
    std::deque<std::pair<uint64_t, Tag>> replies_;
    std::vector<Tag> tags_;
};

class FakeStage final : public Stage {
public:
    [[nodiscard]] Scene scene() const override { return {}; }

    Path &open(const Setup &setup) override {
        if (!delays_ns.contains(setup.engine))
            throw Failure(Cause::failed, "no module");
        opened.push_back(setup);
        overlaps += path ? 1 : 0;
        path = std::make_unique<FakePath>();
        path->delay_ns = delays_ns.at(setup.engine) + drift_ns * opened.size();
        path->service_ns = 1000;
        warm = false;
        return *path;
    }

    // The first look ends the warm-up.
    Inside look() override {
        if (!std::exchange(warm, true) && when_warm)
            when_warm(*path);
        return {.both = {1, 700, 900}, .application = {1, 300, 400}, .turns = {10, 500, 0}};
    }

    void close() override { path.reset(); }

    std::map<std::string, uint64_t> delays_ns; // of the engines that work
    uint64_t drift_ns = 0;
    std::function<void(FakePath &)> when_warm;
    std::vector<Setup> opened;
    std::unique_ptr<FakePath> path;
    bool warm = false;
    int overlaps = 0; // of two contenders
};

} // namespace lowlat::bench
