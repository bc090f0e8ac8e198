// SPDX-License-Identifier: MIT
#include "tests/faults/descriptors.hpp"

#include <cstring>
#include <netinet/in.h>
#include <sys/socket.h>

namespace lowlat::test {

std::array<Fd, 2> socket_pair() {
    std::array<int, 2> ends{};
    check_call(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends.data()), "socketpair");
    return {Fd(ends[0]), Fd(ends[1])};
}

bool send_with(int socket, std::span<const std::byte> bytes, std::span<const int> fds) {
    std::vector<std::byte> copy(bytes.begin(), bytes.end());
    std::vector<cmsghdr> control(1 + fds.size());
    iovec vector{copy.data(), copy.size()};
    msghdr message{};
    message.msg_iov = &vector;
    message.msg_iovlen = 1;
    if (!fds.empty()) {
        message.msg_control = control.data();
        message.msg_controllen = CMSG_SPACE(fds.size_bytes());
        control[0].cmsg_len = CMSG_LEN(fds.size_bytes());
        control[0].cmsg_level = SOL_SOCKET;
        control[0].cmsg_type = SCM_RIGHTS;
        std::memcpy(&control[1], fds.data(), fds.size_bytes());
    }
    return sendmsg(socket, &message, MSG_DONTWAIT | MSG_NOSIGNAL) >= 0;
}

Clogged::Clogged() : sender(socket(AF_INET, SOCK_STREAM, 0)) {
    const Fd listener(socket(AF_INET, SOCK_STREAM, 0));
    sockaddr_in loopback{AF_INET, 0, {htonl(INADDR_LOOPBACK)}, {}};
    auto *address = reinterpret_cast<sockaddr *>(&loopback);
    socklen_t size = sizeof(loopback);
    const int little = 1;
    const linger hour{1, 3600};

    setsockopt(listener.get(), SOL_SOCKET, SO_RCVBUF, &little, sizeof(little));
    setsockopt(sender.get(), SOL_SOCKET, SO_SNDBUF, &little, sizeof(little));
    check_call(bind(listener.get(), address, size), "bind");
    check_call(listen(listener.get(), 1), "listen");
    check_call(getsockname(listener.get(), address, &size), "getsockname");
    check_call(connect(sender.get(), address, size), "connect");
    receiver = Fd(check_call(accept(listener.get(), nullptr, nullptr), "accept"));
    for (const std::array<char, 4096> block{};
         send(sender.get(), block.data(), block.size(), MSG_DONTWAIT) > 0;) {
    }
    check_call(setsockopt(sender.get(), SOL_SOCKET, SO_LINGER, &hour, sizeof(hour)), "linger");
}

} // namespace lowlat::test
