// SPDX-License-Identifier: MIT
// The user engine: core/ in threads of this process. Failures are std::system_error.
#pragma once

#include "user/channel.hpp"

namespace lowlat::user {

// One thread at a time may use it, and that thread calls handle_events().
class Engine {
public:
    // `on_tick` runs a few times a second while there are channels.
    explicit Engine(
        Commons::StateReader announce = [](const auto &...) {},
        std::function<void()> on_tick = [] {});

    Channel &create(const std::string &name, const lowlat_settings &settings,
                    const OpenQueue &open_queue = {});
    void remove(const std::string &name);
    Channel &find(const std::string &name);
    [[nodiscard]] std::vector<Observed> observe() const;

    // How many more bytes its channels may have.
    [[nodiscard]] uint64_t memory_left() const;

    // Detaches clients that have gone and mends channels. Call it when event_fd() is readable.
    void handle_events();
    [[nodiscard]] int event_fd() const { return commons_.control.fd(); }

    Commons &commons() { return commons_; }

private:
    std::shared_ptr<Poller> poller_on(uint32_t cpu);
    void tick();
    void set_ticking(bool ticking) const;

    Commons commons_;
    std::function<void()> on_tick_;
    Bell stop_waking_;
    Fd timer_;
    std::vector<Events::Watch> watches_;
    std::jthread waker_;
    std::map<uint32_t, std::weak_ptr<Poller>> pollers_;
    std::map<std::string, std::unique_ptr<Channel>> channels_;
    uint64_t memory_used_ = 0;
};

} // namespace lowlat::user
