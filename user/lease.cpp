// SPDX-License-Identifier: MIT
#include "user/lease.hpp"

#include "user/core.hpp"

#include <fcntl.h>
#include <poll.h>

namespace lowlat::user {
namespace {

void open_pipe(Fd &reader, Fd &writer) {
    std::array<int, 2> ends{};
    check_call(pipe2(ends.data(), O_CLOEXEC | O_NONBLOCK), "making a lease");
    reader = Fd(ends[0]);
    writer = Fd(ends[1]);
}

} // namespace

Lease::Lease(Attachment &client) {
    open_pipe(notify_reader_, notify_);
    open_pipe(held_, client[LOWLAT_FD_LEASE]);
    client[LOWLAT_FD_NOTIFY] = notify_reader_.duplicate();
    client[LOWLAT_FD_KICK] = Fd::duplicate(kick_.fd());
}

void Lease::on_kick(Events &events, std::function<void()> handler) {
    kick_watch_ = events.watch(kick_.fd(), std::move(handler));
}

void Lease::on_return(Events &events, std::function<void()> handler) {
    return_watch_ = events.watch(held_.get(), [fd = held_.get(), handler = std::move(handler)] {
        pollfd lease{.fd = fd, .events = 0, .revents = 0};
        if (poll(&lease, 1, 0) > 0)
            handler();
    });
}

} // namespace lowlat::user
