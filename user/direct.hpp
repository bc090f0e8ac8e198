// SPDX-License-Identifier: MIT
// The direct path in the user engine: libmlx5 makes the queues, and core/nic drives them.
#pragma once

#include "user/queue_pair.hpp"

namespace lowlat::user {

// Makes a UC queue pair and gives it to `nic`, having first proved the path on that device.
// Returns null if there is an obstacle. Either way, `datapath` says what happened.
std::unique_ptr<QueuePair> open_direct(Device &device, ibv_pd *pd, ibv_comp_channel *events,
                                       uint32_t receive_depth, lowlat_nic &nic,
                                       lowlat_datapath &datapath);

} // namespace lowlat::user
