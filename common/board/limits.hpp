// SPDX-License-Identifier: MIT
// The sizes that a Holoscan Sensor Bridge can send and receive.
#pragma once

#include "common/config/settings.hpp"

namespace lowlat::board {

// The largest payload of a frame's packets on a link with this MTU; 0 if none fits.
uint32_t packet_size_for(uint32_t link_mtu);

// Sentences on what an FPGA would do to frames and replies of a slot's size, if they need saying.
// The link's MTU is 0 if it is unknown.
std::optional<std::string> warn_of_sizes(const Settings &settings, uint32_t link_mtu);

} // namespace lowlat::board
