// SPDX-License-Identifier: MIT
// lowlatctl's commands. Each returns its exit status, or throws.
#pragma once

#include "common/config/settings.hpp"

namespace lowlat {

// Whatever the command line gave; each command reads its own part.
struct Arguments {
    std::string name;
    Words words;
    bool json = false;
    bool prometheus = false;
    bool watch = false;
    bool save = false;
    bool raw = false;
    bool show_sender = false;
    std::optional<uint64_t> count;
    std::optional<uint64_t> timeout_ns;
};

int stats(const Arguments &arguments);
int channel_add(const Arguments &arguments);
int channel_connect(const Arguments &arguments);
int channel_lend(const Arguments &arguments);
int channel_reclaim(const Arguments &arguments);
int channel_wait(const Arguments &arguments);
int channel_remove(const Arguments &arguments);
int channel_list(const Arguments &arguments);
int channel_show(const Arguments &arguments);
int board_list(const Arguments &arguments);
int send(const Arguments &arguments);
int recv(const Arguments &arguments);

} // namespace lowlat
