// SPDX-License-Identifier: MIT
// A board's registers over UDP. It blocks, so it is not for the event loop's thread.
#pragma once

#include "common/config/address.hpp"
#include "common/util/handle.hpp"
#include "daemon/board/control.hpp"

#include <stop_token>

namespace lowlat::board {

class ControlSocket final : public Registers {
public:
    // `sequence` is that of the latest request, and is kept up to date.
    ControlSocket(const Address &board, uint16_t &sequence, std::stop_token stop);

private:
    Reply ask(Request request) override;
    std::optional<Reply> await_reply(const Request &request, bool &heard_garbage) const;

    Fd socket_;
    uint16_t &sequence_;
    std::stop_token stop_;
};

} // namespace lowlat::board
