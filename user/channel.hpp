// SPDX-License-Identifier: MIT
// A channel in the user engine, which a poller serves. One thread at a time may call these.
#pragma once

#include "user/channel_base.hpp"
#include "user/commons.hpp"
#include "user/fittings.hpp"
#include "user/lease.hpp"
#include "user/memory.hpp"
#include "user/old_memory.hpp"
#include "user/poller.hpp"

namespace lowlat::user {

class Channel final : public ChannelBase {
public:
    // With no `open`, it starts with no device.
    Channel(std::string name, const lowlat_settings &settings, std::shared_ptr<Poller> poller,
            Commons &commons, const OpenQueue &open);
    Channel(const Channel &) = delete;
    Channel &operator=(const Channel &) = delete;
    Channel(Channel &&) = delete;
    Channel &operator=(Channel &&) = delete;
    ~Channel() override;

    void bind(const OpenQueue &open);
    void set_fallback(const std::optional<lowlat_fallback> &rule);
    void set_standby(bool waits);
    // With no `poller`, it keeps its own.
    void retune(const lowlat_settings &settings, std::shared_ptr<Poller> poller);
    void set_route(const lowlat_path &path);
    [[nodiscard]] std::vector<lowlat_address> destinations() const;
    void join(const lowlat_address &group);
    Attachment attach(const lowlat_holder &holder, uint32_t flags, uint32_t worker);
    Attachment tap(uint32_t snap_length);

    // On the virtual NIC: from now on the poller plays the card, for whoever has the cable.
    void let_poller_play_card();
    Attachment plug_cable();

    // Follows the device, resets a queue pair that has failed, detaches a client that has gone, and
    // passes on calls for routes.
    void tend();

    [[nodiscard]] Observed observe() const;
    [[nodiscard]] std::vector<lowlat_miss> misses() const { return read_misses(*engine_.stats); }
    [[nodiscard]] uint32_t cpu() const { return engine_.settings.cpu; }

    std::string note;

private:
    struct Client {
        std::optional<Lease> lease;
        bool has_gone = false; // and its last sends are leaving
        lowlat_holder holder{};
    };

    void start_poller() override { member_.start(); }
    void stop_poller() override { member_.stop(); }
    void wake_poller() override { member_.wake(); }
    void announce_state() override;
    void announce_vacancy() override;

    void replace_damaged_memory();
    void try_to_detach(uint32_t worker);
    void observe_clients(Observed &channel) const;
    void drop_returned_fittings();
    bool play_card();

    Member member_;
    std::string name_;
    Commons &commons_;
    std::unique_ptr<Memory> memory_;
    OldMemory old_memory_;
    std::vector<std::byte> fallback_memory_;
    std::vector<Client> clients_{notify_fds_.size()}; // by worker
    std::unique_ptr<Tap> tap_;
    std::unique_ptr<Cable> cable_;
};

} // namespace lowlat::user
