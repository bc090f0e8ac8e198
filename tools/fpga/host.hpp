// SPDX-License-Identifier: MIT
// The host whose channel the stand-in talks to, reached through lowlatctl.
#pragma once

#include "tools/fpga/plan.hpp"

#include <vector>

namespace lowlat::fpga {

class Host {
public:
    // `via` is a command that runs lowlatctl there, such as "ssh root@spark"; empty for this host.
    Host(std::string channel, std::string via);

    // Also gives the channel's RDMA device.
    [[nodiscard]] std::pair<Target, std::string> read_target() const;
    void connect(const Address &address, uint32_t qpn) const;

private:
    [[nodiscard]] std::string lowlatctl(const std::vector<std::string> &arguments) const;

    std::string channel_;
    std::string via_;
};

} // namespace lowlat::fpga
