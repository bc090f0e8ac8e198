// SPDX-License-Identifier: MIT
// Channels whose pollers are threads of this process: no daemon, module or root.
#pragma once

#include "common/report/observed.hpp"
#include "user/virtual_board.hpp"

#include <lowlat/client.hpp>

namespace lowlat::user {

class Engine;

// Failures are std::system_error, or libclient's Error.
class Local {
public:
    Local();

    // A `loop` channel.
    void add(const std::string &name, const lowlat_settings &settings);

    // An `hsb` channel on the virtual NIC. The result lives as long as the channel.
    VirtualBoard &add_virtual(const std::string &name, const lowlat_settings &settings);

    void remove(const std::string &name);

    // As Channel::open() does through lowlatd.
    lowlat::Channel open(const std::string &name, unsigned flags = 0);

    Observed observe(const std::string &name);
    ChannelStats stats(const std::string &name) { return observe(name).stats(); }

private:
    std::shared_ptr<Engine> engine_;
};

} // namespace lowlat::user
