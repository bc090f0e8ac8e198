// SPDX-License-Identifier: MIT
// Two daemons connect the ends of a channel, and keep checking that they still are.
#pragma once

#include "daemon/asio.hpp"
#include "daemon/reconciler.hpp"

namespace lowlat {

class Rendezvous {
public:
    // It listens or dials for as long as it lives.
    class Meeting;

    Rendezvous(asio::io_context &io, Reconciler &reconciler) : io_(io), reconciler_(reconciler) {}

    // For a channel that has come or, with no settings, gone.
    void follow(const std::string &name, const Settings *settings);

private:
    asio::io_context &io_;
    Reconciler &reconciler_;
    std::map<std::string, std::shared_ptr<Meeting>> meetings_;
};

} // namespace lowlat
