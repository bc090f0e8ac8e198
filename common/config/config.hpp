// SPDX-License-Identifier: MIT
// lowlat.toml, and the files in conf.d beside it.
#pragma once

#include "common/config/settings.hpp"

#include <filesystem>
#include <functional>

namespace lowlat {

inline constexpr const char *default_config_path = "/etc/lowlat/lowlat.toml";

struct ConfiguredChannel {
    Settings settings;
    std::filesystem::path file;
    uint32_t line = 0;
};

using Config = std::map<std::string, ConfiguredChannel>;

// A further check of each channel, against this host. It throws SettingFailure.
using SettingsCheck = std::function<void(const Settings &)>;

// Adds a file's channels. The first fault is thrown, with its file and line.
void parse_config(std::string_view text, const std::filesystem::path &file,
                  const SettingsCheck &check, Config &config);

// A main file that does not exist counts as empty.
Config load_config(
    const std::filesystem::path &main_file, const SettingsCheck &check = [](const Settings &) {});

// What `--save` writes for a channel, and where.
std::string to_toml(const std::string &name, const Settings &settings);
std::filesystem::path saved_path(const std::filesystem::path &main_file, const std::string &name);

// Both refuse to touch a file that holds anything but this channel as `--save` writes it.
void save_channel(const std::filesystem::path &file, const std::string &name,
                  const Settings &settings);
void check_saved_file(const std::filesystem::path &file, const std::string &name);

} // namespace lowlat
