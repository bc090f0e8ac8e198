// SPDX-License-Identifier: MIT
// The channels that a benchmark has lowlatd make. They all go with this object.
#pragma once

#include "tools/bench/measure/rounds.hpp"
#include "tools/ctl/daemon_client.hpp"

namespace lowlat::bench {

// For the channel that is measured: `place` with the setup's values.
Settings settings_for(const Setup &setup, Settings place);
// For its idle neighbours.
Settings idle_settings_for(const Setup &setup, Settings place);

// The place of a lane's channel, on rc or ud.
Settings lane_place(std::string_view wire, const std::string &device, uint32_t cpu);

// Turnaround and turns between two readings.
Inside inside_between(const ChannelStats &before, const ChannelStats &after);

// Empty if lowlatd is not running.
std::vector<uint32_t> cpus_of_other_channels();

class TemporaryChannels {
public:
    static constexpr const char *measured = "lowlatctl-bench-measured";

    // The sending side has channels only on rc and ud.
    enum class Side { answering, sending };

    // A host can have only one for each side, so whatever has its names was left by a killed run.
    explicit TemporaryChannels(Side side = Side::answering);
    TemporaryChannels(const TemporaryChannels &) = delete;
    TemporaryChannels &operator=(const TemporaryChannels &) = delete;
    TemporaryChannels(TemporaryChannels &&) = delete;
    TemporaryChannels &operator=(TemporaryChannels &&) = delete;
    ~TemporaryChannels();

    // The measured channel, with as many idle ones beside it as the setup has.
    ChannelInfo add(const Setup &setup, const Settings &place);
    // The same for lane 0; a later lane's channel joins those before it.
    ChannelInfo add_lane(uint32_t lane, const Setup &setup, const Settings &place);
    void connect(const Peer &peer, uint32_t lane = 0);
    ChannelInfo info(uint32_t lane = 0);
    ChannelStats stats();
    // Idle channels stay for the next; their poller sleeps.
    void remove();

private:
    [[nodiscard]] std::string name_of(uint32_t lane) const;
    ChannelInfo add_next(const Setup &setup, const Settings &place);
    void remove(const std::string &name);
    void remove_all();

    Side side_;
    DaemonClient daemon_;
    Fd lock_;
    uint32_t lanes_ = 0;
    std::map<std::string, uint32_t> idle_; // by engine
};

} // namespace lowlat::bench
