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

// A socket pair: it ends when either side dies, and no client can make the engine block on it. A
// client that splices from a pipe holds that pipe's lock for as long as it likes.
class Lease {
public:
    // Fills all of `client` but its memory.
    Lease(Attachment &client, Events &wakeups);

    void on_kick(Events &events, std::function<void()> handler);
    void on_return(Events &events, std::function<void()> handler);
    // A client can make its wake-up take any time, so `wakeups` passes this on, not the poller.
    [[nodiscard]] int notify_fd() const { return notify_.fd(); }

private:
    Fd own_end_;
    Bell notify_;
    Bell kick_;
    Events::Watch notify_watch_;
    Events::Watch kick_watch_;
    Events::Watch return_watch_;
};

} // namespace user
} // namespace lowlat
