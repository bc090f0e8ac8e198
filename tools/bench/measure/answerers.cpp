// SPDX-License-Identifier: MIT
#include "tools/bench/measure/answerers.hpp"

#include "tools/bench/measure/clock.hpp"
#include "tools/bench/measure/placement.hpp"

#include <cstring>

namespace lowlat::bench {
namespace {

constexpr int64_t look_for_stop_ns = 20 * millisecond;

} // namespace

PinnedThread::PinnedThread(uint32_t cpu, std::function<void(const std::atomic<bool> &)> body)
    : done_(std::async(std::launch::async, [this, cpu, work = std::move(body)] {
          pin_this_thread(cpu);
          work(stop_);
      })) {}

void PinnedThread::check() {
    if (done_.valid() && done_.wait_for(std::chrono::seconds(0)) == std::future_status::ready)
        done_.get();
}

Echo::Echo(Channel channel, uint32_t cpu, bool sleeps)
    : channel_(std::move(channel)), thread_(cpu, [this, sleeps](const std::atomic<bool> &stop) {
          while (!stop.load(std::memory_order_relaxed))
              answer(sleeps ? look_for_stop_ns : 0);
      }) {}

// The clock is read after the last send, so that timing delays no reply.
void Echo::answer(int64_t timeout_ns) {
    lowlat_channel *channel = channel_.get();
    const int count = lowlat_receive(channel, requests_.data(), requests_.size(), timeout_ns);
    if (count == 0 || count == -EINTR)
        return;
    const auto requests = std::span(requests_).first(static_cast<size_t>(detail::check(count)));
    for (const lowlat_message &request : requests) {
        lowlat_buffer reply; // NOLINT(*-member-init): filled by the claim
        const int claimed = lowlat_claim(channel, &request, &reply, second);
        if (claimed == -ETIMEDOUT || claimed == -EINTR)
            break;
        detail::check(claimed);
        std::memcpy(reply.data, request.data, request.length);
        reply.length = request.length;
        detail::check(lowlat_send(channel, &reply, 1));
    }

    const uint64_t now = monotonic_ns();
    detail::check(lowlat_release(channel, requests.data(), requests.size()));
    const std::scoped_lock lock(mutex_);
    for (const lowlat_message &request : requests)
        times_.add(now - std::min(request.arrival_ns, now));
}

Durations Echo::take_times() {
    thread_.check();
    const std::scoped_lock lock(mutex_);
    return std::exchange(times_, {});
}

PlainThread::PlainThread(verbs::PlainLoop &loop, uint32_t cpu)
    : taken_at_(monotonic_ns()), thread_(cpu, [this, &loop](const std::atomic<bool> &stop) {
          for (uint64_t turns = 1; !stop.load(std::memory_order_relaxed); turns++) {
              loop.turn();
              turns_.store(turns, std::memory_order_relaxed);
          }
      }) {}

Durations PlainThread::take_turns() {
    thread_.check();
    const uint64_t turns = turns_;
    const uint64_t now = monotonic_ns();
    return {turns - std::exchange(turns_taken_, turns), now - std::exchange(taken_at_, now), 0};
}

} // namespace lowlat::bench
