// SPDX-License-Identifier: MIT
// The engine's ends of the descriptors that an attach hands out.
#pragma once

#include "user/events.hpp"

#include <lowlat/abi/attach.h>

#include <array>

namespace lowlat {

// The client's ends, in the order of enum lowlat_attach_fd.
using Attachment = std::array<Fd, LOWLAT_FD_COUNT>;

namespace user {

// Pipes, because each end has flags of its own: no client can make the engine block. And because
// they end when either side dies.
class Lease {
public:
    // Fills all of `client` but its memory.
    explicit Lease(Attachment &client);

    void on_kick(Events &events, std::function<void()> handler);
    void on_return(Events &events, std::function<void()> handler);
    [[nodiscard]] int notify_fd() const { return notify_.get(); }

private:
    Fd notify_;
    Fd notify_reader_; // so that a write never raises SIGPIPE
    Bell kick_;
    Fd held_;
    Events::Watch kick_watch_;
    Events::Watch return_watch_;
};

} // namespace user
} // namespace lowlat
