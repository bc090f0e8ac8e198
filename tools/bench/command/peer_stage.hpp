// SPDX-License-Identifier: MIT
// A stage on which this process sends, and another answers, on this host or through --via.
#pragma once

#include "common/util/process.hpp"
#include "tools/bench/command/stages.hpp"
#include "tools/bench/measure/protocol.hpp"

namespace lowlat::bench {

class PeerStage : public Stage {
public:
    [[nodiscard]] Scene scene() const override { return scene_; }
    Inside look() override { return read_inside(ask("look", {})); }

protected:
    // Greets the answering side, and chooses the first device at each end.
    PeerStage(const Options &options, const std::atomic<bool> &stop);

    // The answering side places the peer only if both are under one kernel.
    [[nodiscard]] bool is_one_host() const { return there_.has("peer_cpu"); }
    // Once the scene has its devices. It pins this thread.
    void finish_scene(const Options &options);
    Fields ask(const char *verb, Fields request);

    Scene scene_;
    std::string peer_device_; // the first
    bool soft_roce_ = false;

private:
    void seat_peer(const Options &options);

    const std::atomic<bool> &stop_;
    Lowlatctl answerer_;
    LineReader replies_;
    Fields there_; // its answer to the greeting
};

} // namespace lowlat::bench
