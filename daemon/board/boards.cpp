// SPDX-License-Identifier: MIT
#include "daemon/board/boards.hpp"

#include <boost/asio/post.hpp>

namespace lowlat::board {

void Boards::want(const std::string &channel, const Address &address, const StreamWish &wish) {
    if (board_of_.contains(channel) && board_of_.at(channel) != address.gid)
        remove(channel);
    listen();
    const auto on_idle = [this] { asio::post(io_, [this] { drop_idle_boards(); }); };
    Board &board = boards_.try_emplace(address.gid, io_, address, events_, on_idle).first->second;
    board_of_[channel] = address.gid;
    board.want(channel, wish);
}

void Boards::remove(const std::string &channel) {
    if (const auto removed = board_of_.extract(channel))
        boards_.at(removed.mapped()).remove(channel);
}

std::optional<std::string> Boards::detail_of(const std::string &channel) const {
    if (!board_of_.contains(channel))
        return std::nullopt;
    auto detail = boards_.at(board_of_.at(channel)).detail_of(channel);
    if (detail && !listener_)
        *detail += "; lowlatd " + why_deaf_;
    return detail;
}

void Boards::listen() {
    if (listener_)
        return;
    try {
        watch_.emplace(io_, listener_.emplace().fd());
        hear_broadcasts();
    } catch (const Failure &failure) {
        why_deaf_ = failure.what();
    }
}

void Boards::hear_broadcasts() {
    if (!watch_)
        return;
    watch_->once(Watch::Direction::wait_read, [this] {
        hear_broadcasts();
        if (!listener_)
            return;
        for (const Listener::Heard &heard : listener_->read())
            if (const auto found = boards_.find(heard.announcement.address.gid);
                found != boards_.end())
                found->second.hear(heard.announcement);
    });
}

void Boards::drop_idle_boards() {
    std::erase_if(boards_, [](const auto &each) { return each.second.is_idle(); });
    if (!boards_.empty())
        return;
    watch_.reset();
    listener_.reset();
}

} // namespace lowlat::board
