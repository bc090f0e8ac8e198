// SPDX-License-Identifier: MIT
// Gives each channel the device and the paths that it is meant to have, and remembers what is in
// the way of those that cannot have them yet.
#pragma once

#include "daemon/paths.hpp"
#include "daemon/programmer.hpp"
#include "daemon/registry.hpp"
#include "daemon/silence.hpp"

#include <set>

namespace lowlat {

class Reconciler {
public:
    Reconciler(asio::io_context &io, Registry &registry, Routes &routes)
        : registry_(registry), paths_(routes), arrivals_(registry),
          programmer_(io, registry, paths_, arrivals_) {}

    // Before any channel is changed, so that a stream which an earlier lowlatd began can be
    // stopped.
    void inherit_streams();

    // Of all channels, of one, or of those that changed and those that wait.
    void reconcile();
    void reconcile(const std::string &name);
    void reconcile_some(std::set<std::string> changed);
    void give_wanted_route(const std::string &name);
    void forget(const std::string &name);

    // Whether a channel waits for something that may come with no event.
    [[nodiscard]] bool waiting() const { return !obstacles_.empty(); }
    [[nodiscard]] std::optional<std::string> problem_of(const std::string &name) const;
    // On hsb: what the host can see of why no frames come. It reads the NIC's counters.
    std::optional<std::string> explain_silence(const Observed &channel, PortCache &ports);

    // For channels that listen or dial. Without `connect`, meet() only makes sure that it could.
    const Settings &settings_of(const std::string &name) { return registry_.find(name).settings; }
    Greeting::End own_end(const std::string &name, const Address &near);
    void disconnect(const std::string &name);
    void meet(const std::string &name, const Greeting::End &ours, const Greeting::End &theirs,
              bool connect);
    // On ud the MTU limits a message, so the ends meet again when both links allow another.
    void follow_mtu(const std::string &name, uint32_t mtu);
    void report_meeting(const std::string &name, const std::string &problem);

private:
    void reconcile(Observed channel, PortCache &ports);
    Bound bound(const Observed &channel, PortCache &ports);
    void follow_device(Observed channel, PortCache &ports);
    void follow_board(const std::string &name, PortCache &ports);
    void follow_peer(const Observed &channel, PortCache &ports);
    void follow_paths(Observed channel, PortCache &ports);
    void note_obstacle(const std::string &name, const Failure &failure);

    Registry &registry_;
    Paths paths_;
    Arrivals arrivals_;
    Programmer programmer_;
    std::map<std::string, std::string> obstacles_;
    std::map<std::string, std::string> meeting_problems_;
};

} // namespace lowlat
