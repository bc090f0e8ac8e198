// SPDX-License-Identifier: MIT
// Serves D-Bus on the event loop, and connects again if the bus drops lowlatd. A bus does that to
// whoever sends a message past its limit, which no client can ask it for.
#pragma once

#include "daemon/asio.hpp"
#include "daemon/bus_server.hpp"

namespace lowlat {

// Only one lowlatd can own the name, so this comes before anything is changed.
bus::Connection connect_and_own_name();

class BusLink {
public:
    // `changed` runs for every request that may leave a channel waiting.
    BusLink(asio::io_context &io, bus::Connection connection, Channels &channels,
            std::function<void()> changed);

    // Call it at the start, and after announce(). It stops the loop if the bus itself has gone.
    void serve();
    void announce(const std::string &name, uint32_t state, uint32_t generation);

    [[nodiscard]] bool is_lost() const { return !server_; }

private:
    void use(bus::Connection connection);
    void reconnect();
    void serve_at(std::chrono::microseconds time);

    asio::io_context &io_;
    Channels &channels_;
    std::function<void()> changed_;
    bus::Connection connection_;
    std::optional<BusServer> server_;
    Fd socket_; // a copy, since sd-bus closes its own without warning
    std::optional<Watch> watch_;
    asio::steady_timer timer_;
};

} // namespace lowlat
