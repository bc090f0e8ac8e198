// SPDX-License-Identifier: MIT
// Serves /run/lowlat/attach.
#pragma once

#include "daemon/asio.hpp"
#include "daemon/channels.hpp"

#include <deque>

namespace lowlat {

class AttachServer {
public:
    AttachServer(asio::io_context &io, Channels &channels, const std::filesystem::path &directory);
    AttachServer(const AttachServer &) = delete;
    AttachServer &operator=(const AttachServer &) = delete;
    AttachServer(AttachServer &&) = delete;
    AttachServer &operator=(AttachServer &&) = delete;
    ~AttachServer();

private:
    using Connection = std::shared_ptr<asio::posix::stream_descriptor>;

    void accept();
    void wait_for_request(const Connection &connection);
    void serve(int socket);

    asio::io_context &io_;
    Channels &channels_;
    std::filesystem::path path_;
    Fd listener_;
    Watch watch_;
    std::deque<Connection> silent_; // those whose request has not come, oldest first
};

} // namespace lowlat
