// SPDX-License-Identifier: MIT
// The wanted channels, and the work of making the engine's match them.
#pragma once

#include "daemon/engines.hpp"
#include "daemon/routes.hpp"
#include "daemon/wanted.hpp"
#include "host/accounts.hpp"
#include "model/config.hpp"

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

    // Gives channels their devices and paths, as far as it can now.
    void reconcile();
    // Whether a channel waits for something that may come with no event.
    [[nodiscard]] bool waiting() const { return !obstacles_.empty(); }

    ChannelInfo info(const std::string &name, const Caller &caller);
    std::vector<ChannelInfo> infos(const Caller &caller);
    // Of every channel, if the name is empty.
    std::vector<ChannelStats> stats(const std::string &name);

    Attachment attach(const std::string &name, const Caller &caller, const lowlat_holder &holder,
                      uint32_t flags);

private:
    // Each device is opened at most once for a request.
    class GidCache;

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
    void reconcile(Observed channel, GidCache &gids);
    void follow_peer(const Observed &channel, GidCache &gids);

    [[nodiscard]] std::optional<std::string> detail(const Observed &channel) const;
    ChannelInfo describe(const Observed &channel, const Caller &caller, GidCache &gids) const;

    Engines &engines_;
    Routes &routes_;
    std::filesystem::path config_file_;
    std::map<std::string, Wanted> wanted_;
    std::map<std::string, std::string> obstacles_;
};

} // namespace lowlat
