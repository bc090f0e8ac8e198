// SPDX-License-Identifier: MIT
// A TCP connection between two daemons, on which every wait has a time-out.
#pragma once

#include "daemon/greeting.hpp"
#include "daemon/socket_address.hpp"

#include <boost/asio/read_until.hpp>
#include <boost/asio/write.hpp>
#include <fmt/format.h>

namespace lowlat {

// No handler runs after close().
class Line : public std::enable_shared_from_this<Line> {
public:
    using OnEnd = std::function<void(const std::string &why)>;

    static constexpr std::chrono::seconds patience{10};

    explicit Line(Tcp::socket socket)
        : socket_(std::move(socket)), deadline_(socket_.get_executor()) {}

    OnEnd on_end;

    void connect(const Endpoint &endpoint, std::function<void()> then) {
        socket_.async_connect(to_asio(endpoint), guarded(std::move(then)));
    }

    void write(const Greeting &greeting, std::function<void()> then) {
        output_ = greeting.line();
        asio::async_write(socket_, asio::buffer(output_), guarded(std::move(then)));
    }

    void read(std::function<void(const std::string &line)> then) {
        asio::async_read_until(socket_, asio::dynamic_buffer(input_, Greeting::longest_line), '\n',
                               guarded([this, then = std::move(then)] {
                                   const std::string line = input_.substr(0, input_.find('\n'));
                                   input_.erase(0, line.size() + 1);
                                   then(line);
                               }));
    }

    void close() noexcept {
        boost::system::error_code ignored;
        closed_ = true;
        socket_.close(ignored);
        try {
            deadline_.cancel();
        } catch (...) {
            return; // the timer then runs out, and finds the line closed
        }
    }

    // Both are unspecified once the connection has gone.
    [[nodiscard]] Address near() const {
        boost::system::error_code ignored;
        return address_of(socket_.local_endpoint(ignored));
    }
    [[nodiscard]] Address far() const {
        boost::system::error_code ignored;
        return address_of(socket_.remote_endpoint(ignored));
    }

private:
    void end(const std::string &why) {
        close();
        on_end(why);
    }

    static std::string explain(const boost::system::error_code &error) {
        if (error == asio::error::not_found)
            return fmt::format("it sent a line of more than {} bytes", Greeting::longest_line);
        return error == asio::error::eof ? "it hung up" : error.message();
    }

    struct Guarded {
        std::shared_ptr<Line> line;
        std::function<void()> then;

        void operator()(const boost::system::error_code &error, size_t /*bytes*/ = 0) const {
            if (line->closed_)
                return;
            line->deadline_.expires_at(asio::steady_timer::time_point::max());
            if (error)
                line->end(explain(error));
            else
                then();
        }
    };

    Guarded guarded(std::function<void()> then) {
        deadline_.expires_after(patience);
        deadline_.async_wait([self = shared_from_this()](const auto &error) {
            if (!error && !self->closed_ &&
                self->deadline_.expiry() <= std::chrono::steady_clock::now())
                self->end(fmt::format("it said nothing for {} s", patience.count()));
        });
        return {shared_from_this(), std::move(then)};
    }

    Tcp::socket socket_;
    asio::steady_timer deadline_;
    std::string input_;
    std::string output_;
    bool closed_ = false;
};

} // namespace lowlat
