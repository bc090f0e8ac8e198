// SPDX-License-Identifier: MIT
#pragma once

#include "user/device.hpp"
#include "user/queue.hpp"

namespace lowlat::user {

// Its completions wake the owner's poller wherever `wakeups` is dispatched.
std::unique_ptr<Queue> open_verbs_queue(std::shared_ptr<Device> device, Events &wakeups,
                                        const Queue::Owner &owner);

} // namespace lowlat::user
