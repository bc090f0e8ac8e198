// SPDX-License-Identifier: MIT
// The error-correction loop on a CPU, with a thread for each of the channel's workers.
#include "decoder.hpp"

#include <lowlat/client.hpp>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <string_view>
#include <thread>

namespace {

[[noreturn]] void give_up(const lowlat::Error &error) {
    std::fprintf(stderr, "lowlat-qec: %s\n", error.what());
    std::quick_exit(1); // other threads may still be decoding
}

// All of a qubit's rounds are steered to one worker, so the threads share nothing but the table.
[[noreturn]] void serve(lowlat::Channel channel, const uint16_t *table) {
    qec::Decoder decoder(table);
    for (;;) {
        const auto request = channel.receive();
        uint64_t frame = 0;
        uint64_t correction = 0;
        if (request.bytes().size() != sizeof(frame))
            continue;
        std::memcpy(&frame, request.bytes().data(), sizeof(frame));
        if (!decoder.take(frame, correction))
            continue;
        auto reply = channel.reply_to(request);
        std::memcpy(reply.bytes().data(), &correction, sizeof(correction));
        reply.send(sizeof(correction));
    }
}

// Another process may have taken the other workers.
void serve_if_free(const char *name, unsigned flags, const uint16_t *table) try {
    serve(lowlat::Channel::open(name, flags), table);
} catch (const lowlat::Error &error) {
    if (error.code().value() != EBUSY)
        give_up(error);
}

} // namespace

int main(int argc, char **argv) {
    unsigned flags = 0;
    int next = 1;
    for (; next < argc - 1; next++) {
        const std::string_view option = argv[next];
        if (option == "--sleep")
            flags |= LOWLAT_SLEEP;
        else if (option == "--standby")
            flags |= LOWLAT_STANDBY;
        else if (option == "--like-gpu")
            flags |= LOWLAT_DEVICE;
        else
            break;
    }
    if (next != argc - 1 || argv[next][0] == '-') {
        std::fputs("usage: lowlat-qec [--sleep] [--standby] [--like-gpu] CHANNEL\n", stderr);
        return 2;
    }
    const std::vector<uint16_t> table = qec::build_table();
    try {
        auto channel = lowlat::Channel::open(argv[next], flags);
        if (channel.info().slot_size < qec::message_size)
            throw lowlat::Error(EMSGSIZE, "the channel's slots are too small; use --slot-size 8");
        for (uint32_t others = channel.info().workers - 1; others != 0; others--)
            std::thread(serve_if_free, argv[next], flags, table.data()).detach();
        serve(std::move(channel), table.data());
    } catch (const lowlat::Error &error) {
        give_up(error);
    }
}
