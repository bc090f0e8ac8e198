// SPDX-License-Identifier: MIT
// Serves /run/lowlat/attach.
#pragma once

#include "daemon/channels.hpp"
#include "daemon/stranger.hpp"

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
    void accept();
    void serve(const Stranger &stranger);

    asio::io_context &io_;
    Channels &channels_;
    std::filesystem::path path_;
    Fd listener_;
    Watch watch_;
    std::deque<std::shared_ptr<Stranger>> silent_; // those whose request has not come, oldest first
};

} // namespace lowlat
