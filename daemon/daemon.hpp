// SPDX-License-Identifier: MIT
#pragma once

#include <filesystem>

namespace lowlat {

// Serves until SIGTERM or SIGINT. SIGHUP reads the configuration again.
void run_daemon(const std::filesystem::path &config_file,
                const std::filesystem::path &run_directory);

// Refuses while a daemon runs.
void remove_channels_and_unload();

} // namespace lowlat
