// SPDX-License-Identifier: MIT
// The wanted channels, and the work of making the engine's match them.
#pragma once

#include "common/config/config.hpp"
#include "common/host/accounts.hpp"
#include "daemon/engines.hpp"
#include "daemon/paths.hpp"

#include <set>

namespace lowlat {

class Channels {
public:
    // Takes over the channels that the module already has.
    Channels(Engines &engines, Routes &routes, std::filesystem::path config_file);

    // Touches only the channels whose settings changed. One that cannot be made does not stop the
    // others; such failures are thrown together at the end.
    void apply(const Config &config);
    void reload();

    void add(const std::string &name, const Settings &settings, bool save);
    void connect(const std::string &name, const Peer &peer, bool save);
    // Returns the file that still defines the channel, if one does.
    std::string remove(const std::string &name, bool save);

    // Gives channels their devices and paths, as far as it can now: all, or those that changed
    // and those that wait.
    void reconcile();
    void reconcile_some(std::set<std::string> changed);
    void give_wanted_route(const std::string &name);
    // Whether a channel waits for something that may come with no event.
    [[nodiscard]] bool waiting() const { return !obstacles_.empty(); }

    ChannelInfo info(const std::string &name, const Caller &caller);
    std::vector<ChannelInfo> infos(const Caller &caller);
    // Of every channel, if the name is empty.
    std::vector<ChannelStats> stats(const std::string &name);

    Attachment attach(const std::string &name, const Caller &caller, const lowlat_holder &holder,
                      uint32_t flags);

    // From now on `follower` hears of each channel that exists, comes or (with no settings) goes.
    using Follower = std::function<void(const std::string &name, const Settings *settings)>;
    void follow(Follower follower);

    // For channels that listen or dial. Without `connect`, meet() only makes sure that it could.
    const Settings &settings_of(const std::string &name) { return find(name).settings; }
    Greeting::End own_end(const std::string &name, const Address &near);
    void disconnect(const std::string &name);
    void meet(const std::string &name, const Greeting::End &ours, const Greeting::End &theirs,
              bool connect);
    void report_meeting(const std::string &name, const std::string &problem);

private:
    Wanted &find(const std::string &name);
    Engine &engine_of(const std::string &name);
    Observed observe(const std::string &name);
    std::vector<Observed> observe();
    void create(const std::string &name, const Wanted &wanted, const std::string &device);
    void update(const std::string &name, const Wanted &wanted);
    void erase(const std::string &name);
    void apply(const std::string &name, const ConfiguredChannel &configured);
    [[nodiscard]] std::filesystem::path saved_file(const std::string &name,
                                                   const Wanted &wanted) const;

    void reconcile(const std::string &name);
    void reconcile(Observed channel, PortCache &ports);
    Bound bound(const Observed &channel, PortCache &ports);
    void follow_paths(Observed channel, PortCache &ports);
    void note_obstacle(const std::string &name, const Failure &failure);

    [[nodiscard]] std::optional<std::string> detail(const Observed &channel) const;
    ChannelInfo describe(const Observed &channel, const Caller &caller, PortCache &ports) const;

    Engines &engines_;
    Paths paths_;
    Follower follower_ = [](const auto &...) {};
    std::filesystem::path config_file_;
    std::map<std::string, Wanted> wanted_;
    std::map<std::string, std::string> obstacles_;
    std::map<std::string, std::string> meeting_problems_;
};

} // namespace lowlat
