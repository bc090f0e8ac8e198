// SPDX-License-Identifier: MIT
// core/, built for the user engine, and how this engine reports a failure.
#pragma once

extern "C" {
#include "core/channel.h"
}

#include <cerrno>
#include <cstdint>
#include <system_error>

namespace lowlat::user {

// With the errno value that the module would give, so that lowlatd explains both engines alike.
[[noreturn]] inline void fail(int number, const char *what) {
    throw std::system_error(number, std::generic_category(), what);
}

inline int check_call(int result, const char *what) {
    if (result < 0)
        fail(errno, what);
    return result;
}

// For the negative errno values of core/channel.h.
inline void check_step(int result, const char *what) {
    if (result < 0)
        fail(-result, what);
}

inline uint64_t now_ns() { return lowlat_os_clock(nullptr); }

} // namespace lowlat::user
