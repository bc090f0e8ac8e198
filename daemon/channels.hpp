// SPDX-License-Identifier: MIT
// What people ask of lowlatd: its configuration, and requests to change, show and attach to
// channels.
#pragma once

#include "common/config/config.hpp"
#include "common/host/accounts.hpp"
#include "daemon/reconciler.hpp"

namespace lowlat {

class Channels {
public:
    Channels(Registry &registry, Reconciler &reconciler, std::filesystem::path config_file)
        : registry_(registry), reconciler_(reconciler), config_file_(std::move(config_file)) {}

    // Touches only the channels whose settings changed. One that cannot be made does not stop the
    // others; such failures are thrown together at the end.
    void apply(const Config &config);
    void reload();

    void add(const std::string &name, const Settings &settings, bool save);
    void connect(const std::string &name, const Peer &peer, bool save);
    // To a stand-in such as lowlat-fpga, and back to the channel's own peer, if it has one.
    void lend(const std::string &name, const Peer &stand_in);
    void reclaim(const std::string &name);
    // Returns the file that still defines the channel, if one does.
    std::string remove(const std::string &name, bool save);

    ChannelInfo info(const std::string &name, const Caller &caller);
    std::vector<ChannelInfo> infos(const Caller &caller);
    // Of every channel, if the name is empty.
    std::vector<ChannelStats> stats(const std::string &name);

    Attachment attach(const std::string &name, const Caller &caller, const lowlat_holder &holder,
                      uint32_t flags);

private:
    void erase(const std::string &name);
    void check_sensor_is_free(const std::string &name, const Settings &settings,
                              bool among_files_too) const;
    void apply(const std::string &name, const ConfiguredChannel &configured);
    [[nodiscard]] std::filesystem::path saved_file(const std::string &name,
                                                   const Wanted &wanted) const;
    ChannelInfo info_of(const Observed &channel, const Caller &caller, PortCache &ports);

    Registry &registry_;
    Reconciler &reconciler_;
    std::filesystem::path config_file_;
};

} // namespace lowlat
