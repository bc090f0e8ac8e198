// SPDX-License-Identifier: MIT
#include "user/lease.hpp"

#include "user/core.hpp"

#include <poll.h>
#include <sys/socket.h>

namespace lowlat::user {

Lease::Lease(Attachment &client, Events &wakeups) {
    std::array<int, 2> ends{};
    check_call(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0, ends.data()),
               "making a lease");
    own_end_ = Fd(ends[0]);
    client[LOWLAT_FD_LEASE] = Fd(ends[1]);
    // Or the client could leave a descriptor with us whose closing blocks.
    check_call(shutdown(own_end_.get(), SHUT_RD), "making a lease");
    client[LOWLAT_FD_NOTIFY] = client[LOWLAT_FD_LEASE].duplicate();
    client[LOWLAT_FD_KICK] = Fd::duplicate(kick_.fd());
    // A socket that is full is readable already.
    notify_watch_ = wakeups.watch(notify_.fd(), [fd = own_end_.get()] {
        const uint64_t one = 1;
        (void)send(fd, &one, sizeof(one), MSG_NOSIGNAL);
    });
}

void Lease::on_kick(Events &events, std::function<void()> handler) {
    kick_watch_ = events.watch(kick_.fd(), std::move(handler));
}

void Lease::on_return(Events &events, std::function<void()> handler) {
    const int fd = own_end_.get();
    return_watch_ = events.watch(fd, [fd, handler = std::move(handler)] {
        pollfd lease{.fd = fd, .events = 0, .revents = 0};
        if (poll(&lease, 1, 0) > 0)
            handler();
    });
}

} // namespace lowlat::user
