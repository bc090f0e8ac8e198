// SPDX-License-Identifier: MIT
// Polls a rig on a thread of its own. It parks whenever it can, so a lost wake-up is a hang.
#pragma once

#include "tests/fake/rig.hpp"

#include <functional>
#include <thread>

namespace lowlat::test {

class PollerThread {
public:
    // `peer` plays the wire before each turn.
    explicit PollerThread(
        Rig &rig, std::function<void()> peer = [] {})
        : thread_([this, &rig, peer = std::move(peer)](const std::stop_token &stop) {
              while (!stop.stop_requested())
                  turn(rig, peer);
          }) {}
    PollerThread(const PollerThread &) = delete;
    PollerThread &operator=(const PollerThread &) = delete;
    PollerThread(PollerThread &&) = delete;
    PollerThread &operator=(PollerThread &&) = delete;
    ~PollerThread() {
        thread_.request_stop();
        kick();
    }

    void kick() const { eventfd_write(kick_.get(), 1); }
    [[nodiscard]] int kick_fd() const { return kick_.get(); }

private:
    void turn(Rig &rig, const std::function<void()> &peer) const {
        peer();
        rig.pass(10);
        if (rig.poll() || rig.engine.keep_hot != 0)
            return;
        eventfd_t kicks = 0;
        if (lowlat_engine_park(&rig.engine))
            eventfd_read(kick_.get(), &kicks);
        lowlat_engine_resume(&rig.engine, rig.os.now);
    }

    Fd kick_{eventfd(0, 0)};
    std::jthread thread_;
};

} // namespace lowlat::test
