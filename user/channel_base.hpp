// SPDX-License-Identifier: MIT
// What a channel has in user space whoever runs its turns: an engine, a queue, and the life that
// core/channel.h describes. One thread at a time may call these.
#pragma once

#include "user/core.hpp"
#include "user/queue.hpp"

namespace lowlat::user {

lowlat_layout plan_layout(const lowlat_settings &settings);

// Fills in the histogram and the worst cases.
void read_turnarounds(const lowlat_stats &stats, Observed &channel);
std::vector<lowlat_miss> read_misses(const lowlat_stats &stats);

// NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): the engine starts a cache line
class ChannelBase {
public:
    explicit ChannelBase(const lowlat_settings &settings);
    ChannelBase(const ChannelBase &) = delete;
    ChannelBase &operator=(const ChannelBase &) = delete;
    ChannelBase(ChannelBase &&) = delete;
    ChannelBase &operator=(ChannelBase &&) = delete;
    virtual ~ChannelBase() = default;

    void connect(const std::optional<lowlat_path> &path);
    void set_packet_sizes(lowlat_packet_sizes sizes);
    void start_run() { lowlat_lifecycle_start_run(&life_); }
    [[nodiscard]] VirtualBoard *virtual_board() const {
        return queue_ ? queue_->virtual_board() : nullptr;
    }
    [[nodiscard]] uint64_t memory_size() const { return engine_.layout.size; }

protected:
    // While one lives, the caller has the engine and the poller does not.
    class Takeover {
    public:
        explicit Takeover(lowlat_lifecycle &life) : life_(life) {
            lowlat_lifecycle_take_engine(&life);
        }
        Takeover(const Takeover &) = delete;
        Takeover &operator=(const Takeover &) = delete;
        Takeover(Takeover &&) = delete;
        Takeover &operator=(Takeover &&) = delete;
        ~Takeover() { lowlat_lifecycle_return_engine(&life_); }

    private:
        lowlat_lifecycle &life_;
    };

    // As in lowlat_lifecycle_ops and Queue::Owner.
    virtual void start_poller() {}
    virtual void stop_poller() {}
    virtual void wake_poller() {}
    virtual void announce_state() {}
    virtual void announce_vacancy() {}

    // The caller has the engine, whose memory is set.
    void open_queue(const OpenQueue &open);

    // NOLINTBEGIN(*-non-private-member-variables-in-classes): they are the derived classes' too
    alignas(LOWLAT_LINE_SIZE) lowlat_engine engine_{};
    std::vector<int> notify_fds_;
    lowlat_os os_{};
    std::unique_ptr<Queue> queue_;
    lowlat_lifecycle life_{};
    // NOLINTEND(*-non-private-member-variables-in-classes)

private:
    static const lowlat_lifecycle_ops ops;

    std::vector<std::byte> private_memory_;
};

} // namespace lowlat::user
