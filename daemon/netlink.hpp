// SPDX-License-Identifier: MIT
// A libnl socket that reports the kernel's own errno values.
#pragma once

#include "common/util/handle.hpp"

#include <netlink/msg.h>
#include <netlink/netlink.h>

#include <functional>
#include <string>

namespace lowlat {

using NetlinkMessage = Handle<nl_msg, nlmsg_free>;

// Throws if a libnl result is an error, and returns it otherwise.
int check_netlink(int result);

class NetlinkSocket {
public:
    using Reader = std::function<void(nlmsghdr *)>;

    explicit NetlinkSocket(int protocol);

    // Sends a request and reads every reply. Returns 0 or the kernel's errno.
    int request(const NetlinkMessage &message, const Reader &read = {});

    // The kernel's own words for the last request's error, if it had any.
    [[nodiscard]] const std::string &reason() const { return reason_; }

    // After this, the socket only listens.
    void subscribe(int group);

    // Reads the events that wait. Returns false if some were lost.
    bool read_events(const Reader &read);

    [[nodiscard]] nl_sock *get() const { return socket_.get(); }
    [[nodiscard]] int fd() const { return nl_socket_get_fd(get()); }

private:
    // Returns libnl's result, or 0 with `finished` set once the kernel has ended its reply.
    struct Exchange;
    int receive(Exchange &exchange);

    Handle<nl_sock, nl_socket_free> socket_;
    std::string reason_;
};

} // namespace lowlat
