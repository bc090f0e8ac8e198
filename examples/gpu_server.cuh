// SPDX-License-Identifier: MIT
// The host's part of a GPU server: it starts the kernel, and stops it at SIGINT or SIGTERM.
#pragma once

#include <lowlat/device.cuh>

#include <atomic>
#include <csignal>
#include <cstdio>

namespace example {

inline std::atomic<bool> stop_asked;

// Runs kernel(handle, &ending, arguments...) until it ends. Throws unless a signal was the reason.
template <typename Team, typename Kernel, typename... Arguments>
void serve(lowlat::device::Registration &channel, Kernel kernel, const Arguments &...arguments) {
    using lowlat::device::Status;

    for (const int number : {SIGINT, SIGTERM})
        std::signal(number, [](int) { stop_asked = true; });
    const lowlat::device::Mapped<Status> ending;
    channel.launch<Team>(kernel, ending.on_device(), arguments...);
    while (!channel.wait(std::chrono::milliseconds(50)))
        if (stop_asked)
            channel.request_stop();

    if (*ending != Status::stopped)
        throw lowlat::Error(EIO, describe(*ending));
    if (!stop_asked)
        throw lowlat::Error(ENODEV, "the channel's engine has gone");
}

// `body` takes the channel's name.
inline int run_main(const char *program, void (*body)(const char *), int argc, char **argv) {
    if (argc != 2 || argv[1][0] == '-') {
        std::fprintf(stderr, "usage: %s CHANNEL\n", program);
        return 2;
    }
    try {
        body(argv[1]);
        return 0;
    } catch (const lowlat::Error &error) {
        std::fprintf(stderr, "%s: %s\n", program, error.what());
        return 1;
    }
}

} // namespace example
