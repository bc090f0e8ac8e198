// SPDX-License-Identifier: MIT
// What `lowlatctl channel show` says of a channel.
#pragma once

#include "common/host/accounts.hpp"
#include "daemon/paths.hpp"

namespace lowlat {

// `problem` is what keeps it from its device or its peer. Only a caller who may attach gets the
// rkey.
ChannelInfo describe(const Observed &channel, const Wanted &wanted,
                     const std::optional<std::string> &problem, const Caller &caller,
                     PortCache &ports);

// After whatever the detail already says.
void add_detail(ChannelInfo &info, const std::string &text);

} // namespace lowlat
