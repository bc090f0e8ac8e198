// SPDX-License-Identifier: MIT
// The boards that channels name. Their broadcasts are listened for only while there is one.
#pragma once

#include "common/board/listener.hpp"
#include "daemon/board/board.hpp"

namespace lowlat::board {

class Boards {
public:
    Boards(asio::io_context &io, StreamEvents events) : io_(io), events_(std::move(events)) {}

    void want(const std::string &channel, const Address &address, const StreamWish &wish);
    // Stops its stream, if it has one.
    void remove(const std::string &channel);

    [[nodiscard]] std::optional<std::string> detail_of(const std::string &channel) const;

private:
    using Key = std::array<uint8_t, 16>;

    void listen();
    void hear_broadcasts();
    void drop_idle_boards();

    asio::io_context &io_;
    StreamEvents events_;
    std::map<Key, Board> boards_;
    std::map<std::string, Key> board_of_;
    std::optional<Listener> listener_;
    std::optional<Watch> watch_;
    std::string why_deaf_;
};

} // namespace lowlat::board
