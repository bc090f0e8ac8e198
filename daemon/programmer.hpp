// SPDX-License-Identifier: MIT
// For channels that have a board: says what each one's stream should be, and records what came of
// it.
#pragma once

#include "daemon/board/boards.hpp"
#include "daemon/silence.hpp"

namespace lowlat {

class Programmer {
public:
    Programmer(asio::io_context &io, Registry &registry, Paths &paths, Arrivals &arrivals);

    // After any change to a channel, with a board or without.
    void follow(const std::string &name, PortCache &ports);
    void forget(const std::string &name) { boards_.remove(name); }

    [[nodiscard]] std::optional<std::string> detail_of(const std::string &name) const {
        return boards_.detail_of(name);
    }

private:
    void note_packet_size(const std::string &name, uint32_t size);
    void note_programmed(const std::string &name, uint32_t generation);
    void note_reboot(const std::string &name);
    void restart_lapse(const std::string &name);

    Registry &registry_;
    Paths &paths_;
    Arrivals &arrivals_;
    board::Boards boards_;
};

} // namespace lowlat
