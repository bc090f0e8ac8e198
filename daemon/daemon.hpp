// SPDX-License-Identifier: MIT
#pragma once

#include <filesystem>

namespace lowlat {

struct DaemonOptions {
    std::filesystem::path config_file;
    std::filesystem::path run_directory;
    bool no_module = false;
};

// Until SIGTERM or SIGINT. Kernel channels keep running afterwards.
void run_daemon(const DaemonOptions &options);

// Fails only if the configuration cannot do without it.
void load_module_for(const DaemonOptions &options);

void remove_channels_and_unload();

} // namespace lowlat
