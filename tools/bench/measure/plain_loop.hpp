// SPDX-License-Identifier: MIT
// lowlat's rival: one thread on libibverbs that sends each frame back from where it landed.
#pragma once

#include "tools/fpga/plan.hpp"
#include "tools/fpga/queue_pair.hpp"

namespace lowlat::verbs {

class PlainLoop {
public:
    PlainLoop(const std::string &device, uint32_t frame_size, uint32_t slots, uint32_t batch);

    [[nodiscard]] const fpga::Target &target() const { return target_; }
    void connect(const Address &peer, uint32_t qpn);

    // One look at the completion queue, and one doorbell for all that it found.
    void turn();

private:
    void post_receives();

    uint32_t receives_owed_;
    uint64_t sends_posted_ = 0;
    uint64_t sends_completed_ = 0;
    std::vector<ibv_wc> completions_;
    std::vector<ibv_sge> segments_;
    std::vector<ibv_send_wr> sends_;
    std::array<ibv_recv_wr, 16> receives_{};
    Gid gid_;
    QueuePair queue_;
    fpga::Target target_;
};

} // namespace lowlat::verbs
