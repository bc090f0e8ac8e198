// SPDX-License-Identifier: MIT
// Descriptors as a misbehaving program uses them.
#pragma once

#include "tests/faults/program.hpp"

#include <array>

namespace lowlat::test {

std::array<Fd, 2> socket_pair();

// Returns false if the message was refused.
bool send_with(int socket, std::span<const std::byte> bytes, std::span<const int> fds);

// A TCP connection over loopback that takes no more. Whoever closes `sender` last waits for an
// hour, or until `receiver` is closed.
struct Clogged {
    Clogged();

    Fd sender;
    Fd receiver; // closed first
};

} // namespace lowlat::test
