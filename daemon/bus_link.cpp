// SPDX-License-Identifier: MIT
#include "daemon/bus_link.hpp"

#include "daemon/log.hpp"

#include <poll.h>

namespace lowlat {

bus::Connection connect_and_own_name() {
    auto connection = bus::connect_to_system_bus();
    const int result = sd_bus_request_name(connection.get(), bus::name, 0);
    if (result == -EEXIST)
        throw Failure(Cause::exists, "lowlatd is already running; see: systemctl status lowlatd");
    if (result == -EACCES)
        throw Failure(
            Cause::denied,
            "the system bus does not let lowlatd own {0}; put {0}.conf from the package or the "
            "source in /usr/share/dbus-1/system.d, then run: sudo systemctl reload dbus",
            bus::name);
    bus::check(result);
    return connection;
}

BusLink::BusLink(asio::io_context &io, bus::Connection connection, Channels &channels,
                 std::function<void()> changed)
    : io_(io), channels_(channels), changed_(std::move(changed)), timer_(io) {
    use(std::move(connection));
}

void BusLink::use(bus::Connection connection) {
    connection_ = std::move(connection);
    socket_ = Fd::duplicate(sd_bus_get_fd(connection_.get()));
    watch_.emplace(io_, socket_.get());
    server_.emplace(connection_.get(), channels_, changed_);
}

void BusLink::reconnect() {
    server_.reset();
    watch_.reset();
    socket_ = Fd();
    connection_.reset();
    try {
        use(connect_and_own_name());
    } catch (const std::exception &error) {
        log("{}", error.what());
        io_.stop();
        return;
    }
    log("the system bus dropped lowlatd, which has connected again");
    serve_at({});
}

void BusLink::announce(const std::string &name, uint32_t state, uint32_t generation) {
    if (server_ && sd_bus_is_open(connection_.get()) > 0)
        server_->announce(name, state, generation);
}

void BusLink::serve_at(std::chrono::microseconds time) {
    timer_.expires_at(std::chrono::steady_clock::time_point(time));
    timer_.async_wait([this](const auto &error) {
        if (!error)
            serve();
    });
}

// sd-bus must be asked afresh what to wait for after anything that touched it.
void BusLink::serve() {
    if (!server_ || !watch_)
        return;
    const int processed = sd_bus_process(connection_.get(), nullptr);
    const int events = sd_bus_get_events(connection_.get());
    uint64_t deadline_us = 0;
    if (events < 0 || sd_bus_get_timeout(connection_.get(), &deadline_us) < 0) {
        reconnect();
        return;
    }

    const auto again = [this] { serve(); };
    watch_->cancel();
    timer_.cancel();
    watch_->once(Watch::Direction::wait_read, again);
    if ((events & POLLOUT) != 0)
        watch_->once(Watch::Direction::wait_write, again);
    // One message at a time, so that a chatty client cannot starve attach.
    if (processed > 0 || deadline_us != UINT64_MAX)
        serve_at(std::chrono::microseconds(processed > 0 ? 0 : deadline_us));
}

} // namespace lowlat
