// SPDX-License-Identifier: MIT
// The daemon's one event loop, and waiting there on descriptors that C libraries own.
#pragma once

// Boost 1.74's headers use std::exchange without including this.
#include <utility>

#include <boost/asio/io_context.hpp>
#include <boost/asio/posix/stream_descriptor.hpp>
#include <boost/asio/steady_timer.hpp>

#include <functional>

namespace lowlat {

namespace asio = boost::asio;

class Watch {
public:
    using Direction = asio::posix::descriptor_base::wait_type;

    Watch(asio::io_context &io, int fd) : descriptor_(io, fd) {}
    Watch(const Watch &) = delete;
    Watch &operator=(const Watch &) = delete;
    Watch(Watch &&) = delete;
    Watch &operator=(Watch &&) = delete;
    ~Watch() { descriptor_.release(); }

    void once(Direction direction, std::function<void()> handler) {
        descriptor_.async_wait(direction, [handler = std::move(handler)](const auto &error) {
            if (!error)
                handler();
        });
    }

    void whenever_readable(const std::function<void()> &handler) {
        once(Direction::wait_read, [this, handler] {
            whenever_readable(handler);
            handler();
        });
    }

    void cancel() { descriptor_.cancel(); }

private:
    asio::posix::stream_descriptor descriptor_;
};

} // namespace lowlat
