// SPDX-License-Identifier: MIT
// What an engine says of how it drives its NIC, in words.
#pragma once

#include <lowlat/abi/netlink.h>

#include <optional>
#include <string>

namespace lowlat {

// Nothing if `obstacle` is not one of those that struct lowlat_datapath lists. `cause` may be 0.
std::optional<std::string> describe_obstacle(int obstacle, int cause);

std::string describe(const lowlat_completion_error &error);

} // namespace lowlat
