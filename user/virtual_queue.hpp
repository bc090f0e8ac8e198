// SPDX-License-Identifier: MIT
#pragma once

#include "user/queue.hpp"
#include "user/virtual_board.hpp"

namespace lowlat::user {

// An hsb channel's queue on the virtual card. `board` lives as long as the queue.
std::unique_ptr<Queue> open_virtual_queue(const Queue::Owner &owner, VirtualBoard *&board);

} // namespace lowlat::user
