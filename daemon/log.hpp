// SPDX-License-Identifier: MIT
#pragma once

#include <fmt/format.h>

#include <cstdio>

namespace lowlat {

// Standard error, which systemd sends to the journal. A full disk must not stop the daemon.
template <typename... Args> void log(fmt::format_string<Args...> format, Args &&...args) {
    std::fprintf(stderr, "%s\n", fmt::format(format, std::forward<Args>(args)...).c_str());
}

} // namespace lowlat
