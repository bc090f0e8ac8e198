// SPDX-License-Identifier: MIT
#pragma once

#include "libclient/channel.h"
#include "tests/faults/program.hpp"

#include <chrono>
#include <thread>

namespace lowlat::test {

// With all that libclient keeps private in view.
using Attached = Handle<lowlat_channel, lowlat_close>;

// The last client's descriptors may take a moment to close.
inline Attached attach(const std::string &name, unsigned flags) {
    const auto deadline = std::chrono::steady_clock::now() + std::chrono::minutes(1);
    lowlat_channel *channel = nullptr;
    while (lowlat_open(name.c_str(), flags, &channel) == -EBUSY &&
           std::chrono::steady_clock::now() < deadline)
        std::this_thread::sleep_for(std::chrono::milliseconds(5));
    require(channel != nullptr, "{}", lowlat_error());
    return Attached(channel);
}

inline std::span<std::byte> memory_of(const Attached &channel) {
    return {static_cast<std::byte *>(channel->memory), channel->memory_size};
}

} // namespace lowlat::test
