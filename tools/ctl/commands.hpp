// SPDX-License-Identifier: MIT
// lowlatctl's commands. Each returns its exit status, or throws.
#pragma once

#include "common/config/settings.hpp"
#include "common/report/report.hpp"
#include "common/util/stream.hpp"

namespace lowlat {

// Whatever the command line gave; each command reads its own part.
struct Arguments {
    std::string name;
    std::string file;
    std::string plot_file;
    std::vector<std::string> command; // or, for `channel set`, settings as KEY=VALUE
    Words words;
    OutputStream::IfExists if_exists = OutputStream::IfExists::refuse;
    bool json = false;
    bool prometheus = false;
    bool csv = false;
    bool watch = false;
    bool reset = false;
    bool total = false;
    bool save = false;
    bool raw = false;
    bool show_sender = false;
    std::optional<uint64_t> count;
    std::optional<uint64_t> timeout_ns;
    std::optional<uint64_t> interval_ns;
    std::optional<uint64_t> budget_ns;
    std::optional<uint64_t> snap_length;

    [[nodiscard]] bool names_stripe() const { return name.find(',') != std::string::npos; }
};

class DaemonClient;

// What has been counted since the channel's statistics were last reset.
ChannelStats since_reset(DaemonClient &daemon, const ChannelStats &total);
// Such as "poller 2, decoder 11".
std::string misses_by_cause(const ChannelStats &stats);

int stats(const Arguments &arguments);
int channel_add(const Arguments &arguments);
int channel_connect(const Arguments &arguments);
int channel_set(const Arguments &arguments);
int channel_lend(const Arguments &arguments);
int channel_reclaim(const Arguments &arguments);
int channel_wait(const Arguments &arguments);
int channel_remove(const Arguments &arguments);
int channel_list(const Arguments &arguments);
int channel_show(const Arguments &arguments);
int misses(const Arguments &arguments);
int record_channel(const Arguments &arguments);
int plot(const Arguments &arguments);
int desk(const Arguments &arguments);
int board_list(const Arguments &arguments);
int send(const Arguments &arguments);
int recv(const Arguments &arguments);

} // namespace lowlat
