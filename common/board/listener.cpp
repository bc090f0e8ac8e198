// SPDX-License-Identifier: MIT
#include "common/board/listener.hpp"

#include "common/util/failure.hpp"

#include <cstring>
#include <netinet/in.h>

namespace lowlat::board {
namespace {

constexpr int most_at_once = 64;

uint32_t interface_of(msghdr &message) {
    in_pktinfo info{};
    if (const cmsghdr *header = CMSG_FIRSTHDR(&message))
        std::memcpy(&info, CMSG_DATA(header), sizeof(info));
    return static_cast<uint32_t>(info.ipi_ifindex);
}

} // namespace

Listener::Listener() : socket_(socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0)) {
    const auto enable = [this](int level, int option) {
        const int on = 1;
        return setsockopt(fd(), level, option, &on, sizeof(on)) == 0;
    };
    sockaddr_in any{};
    any.sin_family = AF_INET;
    any.sin_port = htons(port);
    // SO_REUSEPORT shares only among one user's sockets, and SO_REUSEADDR among everybody's.
    if (!socket_ || !enable(SOL_SOCKET, SO_REUSEPORT) || !enable(SOL_SOCKET, SO_REUSEADDR) ||
        !enable(IPPROTO_IP, IP_PKTINFO) ||
        bind(fd(), reinterpret_cast<const sockaddr *>(&any), sizeof(any)) != 0) {
        const int number = errno;
        throw Failure(Cause::failed,
                      "cannot listen for boards on UDP port {0}: {1}; see: ss -ulpn sport = {0}",
                      port, describe_errno(number));
    }
}

std::vector<Listener::Heard> Listener::read() const {
    std::vector<Heard> heard;
    for (int count = 0; count < most_at_once; count++) {
        std::array<uint8_t, 512> bytes{};
        alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(in_pktinfo))> control{};
        sockaddr_in from{};
        iovec room{bytes.data(), bytes.size()};
        msghdr message{&from, sizeof(from), &room, 1, control.data(), control.size(), 0};
        const ssize_t size = recvmsg(fd(), &message, 0);
        if (size < 0)
            break;

        const auto sender = Address::from_bytes(
            {reinterpret_cast<const uint8_t *>(&from.sin_addr), sizeof(from.sin_addr)});
        if (auto parsed = Announcement::parse({bytes.data(), static_cast<size_t>(size)}, sender))
            heard.push_back({std::move(*parsed), interface_of(message)});
    }
    return heard;
}

} // namespace lowlat::board
