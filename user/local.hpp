// SPDX-License-Identifier: MIT
// `loop` channels whose pollers are threads of this process: no daemon, module or root.
#pragma once

#include "model/observed.hpp"

#include <lowlat/client.hpp>

namespace lowlat::user {

class Engine;

// Failures are std::system_error, or libclient's Error.
class Local {
public:
    Local();

    void add(const std::string &name, const lowlat_settings &settings);
    void remove(const std::string &name);

    // As Channel::open() does through lowlatd.
    lowlat::Channel open(const std::string &name, unsigned flags = 0);

    Observed observe(const std::string &name);
    ChannelStats stats(const std::string &name) { return observe(name).stats(); }

private:
    std::shared_ptr<Engine> engine_;
};

} // namespace lowlat::user
