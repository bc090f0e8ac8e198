// SPDX-License-Identifier: MIT
// The threads of the answering side.
#pragma once

#include "tools/bench/measure/plain_loop.hpp"
#include "tools/bench/measure/tally.hpp"

#include <lowlat/client.hpp>

#include <atomic>
#include <functional>
#include <future>
#include <mutex>

namespace lowlat::bench {

// Runs `body` on one CPU. It must return once its flag is set, which the destructor does.
class PinnedThread {
public:
    PinnedThread(uint32_t cpu, std::function<void(const std::atomic<bool> &)> body);
    PinnedThread(const PinnedThread &) = delete;
    PinnedThread &operator=(const PinnedThread &) = delete;
    PinnedThread(PinnedThread &&) = delete;
    PinnedThread &operator=(PinnedThread &&) = delete;
    ~PinnedThread() { stop_ = true; }

    // Throws what the body threw, if it has.
    void check();

private:
    std::atomic<bool> stop_ = false;
    std::future<void> done_;
};

// An application on libclient that copies each message into its reply.
class Echo {
public:
    Echo(Channel channel, uint32_t cpu, bool sleeps);

    // Since the last call: from each message's arrival_ns until its reply was handed over.
    Durations take_times();

private:
    void answer(int64_t timeout_ns);

    Channel channel_;
    std::array<lowlat_message, LOWLAT_MAX_BATCH> requests_{};
    std::mutex mutex_;
    Durations times_;
    PinnedThread thread_;
};

class PlainThread {
public:
    PlainThread(verbs::PlainLoop &loop, uint32_t cpu);

    // Since the last call.
    Durations take_turns();

private:
    std::atomic<uint64_t> turns_ = 0;
    uint64_t turns_taken_ = 0;
    uint64_t taken_at_;
    PinnedThread thread_;
};

} // namespace lowlat::bench
