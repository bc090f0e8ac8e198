// SPDX-License-Identifier: MIT
// A channel in the user engine: its parts of the life that core/channel.h describes.
// One thread at a time may call these.
#pragma once

#include "user/commons.hpp"
#include "user/lease.hpp"
#include "user/memory.hpp"
#include "user/old_memory.hpp"
#include "user/poller.hpp"
#include "user/queue.hpp"

namespace lowlat::user {

lowlat_layout plan_layout(const lowlat_settings &settings);

// NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): the engine starts a cache line
class Channel {
public:
    // With no `open_queue`, it starts with no device.
    Channel(std::string name, const lowlat_settings &settings, std::shared_ptr<Poller> poller,
            Commons &commons, const OpenQueue &open_queue);
    Channel(const Channel &) = delete;
    Channel &operator=(const Channel &) = delete;
    Channel(Channel &&) = delete;
    Channel &operator=(Channel &&) = delete;
    ~Channel();

    void bind(const OpenQueue &open_queue);
    void connect(const std::optional<lowlat_path> &path);
    void set_packet_sizes(lowlat_packet_sizes sizes);
    void set_route(const lowlat_path &path);
    [[nodiscard]] std::vector<lowlat_address> destinations() const;
    void join(const lowlat_address &group);
    Attachment attach(const lowlat_holder &holder, uint32_t flags);

    // Follows the device, resets a queue pair that has failed, detaches a client that has gone, and
    // passes on calls for routes.
    void tend();

    [[nodiscard]] Observed observe() const;
    [[nodiscard]] uint64_t memory_size() const { return engine_.layout.size; }

    std::string note;

private:
    // While one lives, the caller has the engine and the poller does not.
    class Takeover;

    static const lowlat_lifecycle_ops ops;

    void use_queue(const OpenQueue &open_queue);
    void replace_damaged_memory();
    void try_to_detach();

    alignas(LOWLAT_LINE_SIZE) lowlat_engine engine_{};
    lowlat_os os_{-1};
    std::vector<std::byte> private_memory_;
    Member member_;

    std::string name_;
    Commons &commons_;
    std::unique_ptr<Memory> memory_;
    OldMemory old_memory_;
    std::unique_ptr<Queue> queue_;
    std::optional<Lease> lease_;
    bool lease_returned_ = false; // the client has gone, and its last sends are leaving
    lowlat_holder holder_{};
    lowlat_lifecycle life_{};
};

} // namespace lowlat::user
