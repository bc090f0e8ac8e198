// SPDX-License-Identifier: MIT
// table-datagrams FROM TO COUNT: sends 4 KiB datagrams between two channels, and prints the bytes a
// second that the receiving one delivered.
#include <lowlat/client.hpp>

#include <cstdio>

int main(int argc, char **argv) try {
    using Clock = std::chrono::steady_clock;
    constexpr uint64_t window = 128; // ib_send_bw's own depth
    constexpr size_t size = 4096;
    if (argc != 4)
        throw std::invalid_argument("usage: FROM TO COUNT");
    auto from = lowlat::Channel::open(argv[1], LOWLAT_KEEP_HOT);
    auto to = lowlat::Channel::open(argv[2], LOWLAT_KEEP_HOT);
    const uint64_t count = std::stoull(argv[3]);

    uint64_t bytes = 0;
    Clock::time_point first;
    for (uint64_t sent = 0, received = 0; received < count; received++) {
        for (; sent < count && sent - received < window; sent++)
            from.claim().send(size);
        const auto message = to.receive(std::chrono::seconds(10));
        if (!message)
            throw std::runtime_error("a datagram was lost");
        if (received == 0)
            first = Clock::now();
        else
            bytes += message.bytes().size();
    }
    std::printf("%.0f\n", static_cast<double>(bytes) /
                              std::chrono::duration<double>(Clock::now() - first).count());
    return 0;
} catch (const std::exception &error) {
    std::fprintf(stderr, "%s: %s\n", argv[0], error.what());
    return 2;
}
