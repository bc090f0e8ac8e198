// SPDX-License-Identifier: MIT
#include "user/engine.hpp"

#include "user/channel.hpp"
#include "user/thread.hpp"

#include <sys/timerfd.h>

namespace lowlat::user {

constexpr long tick_ns = 200'000'000;

Engine::Engine(std::function<void()> on_tick)
    : on_tick_(std::move(on_tick)),
      timer_(check_call(timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK),
                        "making a timer")) {
    watches_.push_back(commons_.control.watch(timer_.get(), [this] { tick(); }));
    watches_.push_back(commons_.control.watch(commons_.care.fd(), [] {}));
    watches_.push_back(commons_.wakeups.watch(stop_waking_.fd(), [] {}));
}

Engine::~Engine() = default;

// This thread stands in for interrupts, so that a spinning poller need make no system call to
// hear of its idle channels.
std::shared_ptr<Poller> Engine::poller_on(uint32_t cpu) {
    if (!waker_.joinable()) {
        waker_ = start_thread("lowlat-waker", [this](const std::stop_token &stop) {
            const std::stop_callback on_stop(stop, [this] { stop_waking_.ring(); });
            while (!stop.stop_requested())
                commons_.wakeups.dispatch(true);
        });
    }
    auto poller = pollers_[cpu].lock();
    if (!poller)
        pollers_[cpu] = poller = std::make_shared<Poller>(cpu, commons_.care);
    if (!poller->return_to_cpu())
        fail(ERANGE, "placing its poller");
    return poller;
}

uint64_t Engine::memory_left() const {
    const auto allowed = static_cast<uint64_t>(sysconf(_SC_PHYS_PAGES) / 4 * getpagesize());
    return allowed - std::min(allowed, memory_used_);
}

Channel &Engine::add(const std::string &name, const lowlat_settings &settings,
                     const OpenQueue &open_queue) {
    if (channels_.contains(name))
        fail(EEXIST, "naming it");
    if (channels_.size() == LOWLAT_MAX_CHANNELS)
        fail(ENOSPC, "adding it");
    if (plan_layout(settings).size > memory_left())
        fail(EDQUOT, "sizing it");

    auto made =
        std::make_unique<Channel>(name, settings, poller_on(settings.cpu), commons_, open_queue);
    memory_used_ += made->memory_size();
    if (channels_.empty())
        set_ticking(true);
    return *channels_.emplace(name, std::move(made)).first->second;
}

void Engine::remove(const std::string &name) {
    memory_used_ -= find(name).memory_size();
    channels_.erase(name);
    if (channels_.empty())
        set_ticking(false);
}

Channel &Engine::find(const std::string &name) {
    const auto found = channels_.find(name);
    if (found == channels_.end())
        fail(ENOENT, "finding it");
    return *found->second;
}

Observed Engine::observe(const std::string &name) {
    catch_up();
    return find(name).observe();
}

std::vector<Observed> Engine::observe() {
    catch_up();
    std::vector<Observed> channels;
    channels.reserve(channels_.size());
    for (const auto &[name, channel] : channels_)
        channels.push_back(channel->observe());
    return channels;
}

void Engine::set_ticking(bool ticking) const {
    const timespec period{0, ticking ? tick_ns : 0};
    const itimerspec timer{period, period};
    timerfd_settime(timer_.get(), 0, &timer, nullptr);
}

void Engine::tick() {
    uint64_t ticks = 0;
    (void)!read(timer_.get(), &ticks, sizeof(ticks));
    for (const auto &[cpu, each] : pollers_)
        if (const auto poller = each.lock())
            poller->return_to_cpu();
    on_tick_();
}

void Engine::tend_channels() {
    commons_.control.dispatch(false);
    for (const auto &[name, channel] : channels_)
        channel->tend();
}

// A client that has just gone must not seem to hold its channel. Tending takes the event that
// announced any news, so the bell is rung again.
void Engine::catch_up() {
    tend_channels();
    if (!commons_.news.empty())
        commons_.care.ring();
}

News Engine::take_news() {
    tend_channels();
    return std::exchange(commons_.news, {});
}

} // namespace lowlat::user
