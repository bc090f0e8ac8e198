// SPDX-License-Identifier: MIT
#include "daemon/board/control_socket.hpp"

#include <chrono>
#include <cstring>
#include <netinet/in.h>
#include <poll.h>

namespace lowlat::board {
namespace {

using Clock = std::chrono::steady_clock;

// As in hololink.
constexpr std::chrono::milliseconds patience(100);
constexpr int most_tries = 5;

} // namespace

ControlSocket::ControlSocket(const Address &board, uint16_t &sequence, std::stop_token stop)
    : socket_(socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0)), sequence_(sequence),
      stop_(std::move(stop)) {
    sockaddr_in to{};
    to.sin_family = AF_INET;
    to.sin_port = htons(control_port);
    std::memcpy(&to.sin_addr, board.bytes().data(), sizeof(to.sin_addr));
    if (!socket_ ||
        connect(socket_.get(), reinterpret_cast<const sockaddr *>(&to), sizeof(to)) != 0) {
        const int number = errno;
        throw BoardFailure(BoardFailure::Kind::silent, "it cannot be reached: {}",
                           describe_errno(number));
    }
}

std::optional<Reply> ControlSocket::await_reply(const Request &request, bool &heard_garbage) const {
    const auto deadline = Clock::now() + patience;
    for (auto left = patience; left.count() > 0;
         left = std::chrono::ceil<std::chrono::milliseconds>(deadline - Clock::now())) {
        pollfd readable{socket_.get(), POLLIN, 0};
        poll(&readable, 1, static_cast<int>(left.count()));
        std::array<uint8_t, 64> bytes{};
        const ssize_t size = recv(socket_.get(), bytes.data(), bytes.size(), 0);
        if (size < 0)
            continue;

        const std::span datagram(bytes.data(), static_cast<size_t>(size));
        if (const auto reply = Reply::parse(datagram, request))
            return reply;
        // A request that was sent twice is answered twice.
        const Request before{static_cast<uint16_t>(request.sequence - 1), 0, 0};
        heard_garbage = heard_garbage || !Reply::parse(datagram, before);
    }
    return std::nullopt;
}

Reply ControlSocket::ask(Request request) {
    // In a broadcast, 0 would look like a reboot.
    sequence_ = sequence_ == UINT16_MAX ? 1 : static_cast<uint16_t>(sequence_ + 1);
    request.sequence = sequence_;
    const std::vector<uint8_t> datagram = request.encode();

    bool heard_garbage = false;
    for (int tries = 0; tries < most_tries && !stop_.stop_requested(); tries++) {
        send(socket_.get(), datagram.data(), datagram.size(), 0);
        if (const auto reply = await_reply(request, heard_garbage))
            return *reply;
    }
    if (heard_garbage)
        throw BoardFailure(BoardFailure::Kind::confused,
                           "it answered {} with garbage; is it a Sensor Bridge?", request.text());
    throw BoardFailure(BoardFailure::Kind::silent,
                       "it does not answer on UDP port {}; see: lowlatctl board list",
                       control_port);
}

} // namespace lowlat::board
