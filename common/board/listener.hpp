// SPDX-License-Identifier: MIT
// Hears the boards' broadcasts, on a port that it shares with hololink.
#pragma once

#include "common/board/announcement.hpp"
#include "common/util/handle.hpp"

#include <vector>

namespace lowlat::board {

class Listener {
public:
    struct Heard {
        Announcement announcement;
        uint32_t interface = 0;
    };

    static constexpr uint16_t port = 12267;

    Listener();

    [[nodiscard]] int fd() const { return socket_.get(); }

    // Never blocks, and takes a limited number of datagrams, so a flood cannot keep the caller.
    [[nodiscard]] std::vector<Heard> read() const;

private:
    Fd socket_;
};

} // namespace lowlat::board
