// SPDX-License-Identifier: MIT
// Uses every class and member of <lowlat/client.hpp>.
#include "user.h"

#include <lowlat/client.hpp>

#include <array>

namespace {

constexpr lowlat::Timeout patience = std::chrono::milliseconds(PATIENCE_MS);

template <typename Call> bool fails_with(std::errc expected, Call call) {
    try {
        call();
    } catch (const lowlat::Error &error) {
        return error.code() == expected;
    }
    return false;
}

void answer(lowlat::Channel &channel) {
    lowlat::Message request = channel.receive(patience);
    EXPECT(request && request.slot() < channel.info().slots);
    if (channel.info().metadata != 0)
        EXPECT(request.metadata().bytes_written == request.bytes().size() && request.crc_matches());
    lowlat::Buffer reply = channel.reply_to(request, lowlat::forever);
    memcpy(reply.bytes().data(), request.bytes().data(), request.bytes().size());
    EXPECT(!request.overrun());
    reply.send(request.bytes().size());
}

void expect_numbered(const lowlat::Message &message, uint32_t number, uint32_t length) {
    EXPECT(message && message.bytes().size() == length);
    EXPECT(message.lost_before() == 0 && !message.after_resync());
    EXPECT(message.arrival() <= std::chrono::steady_clock::now() + std::chrono::seconds(1));
    expect_filled(message.bytes().data(), number, length);
}

void round_trip(lowlat::Channel &channel, uint32_t number) {
    const uint32_t length = length_of(number, channel.info().slot_size);
    channel.claim(patience).discard();

    std::array<lowlat::Buffer, 2> buffers = {channel.claim(), channel.claim()};
    for (lowlat::Buffer &buffer : buffers) {
        fill(buffer.bytes().data(), number, length);
        buffer.set_length(length);
        if (channel.info().wire == LOWLAT_WIRE_UD)
            continue;
        EXPECT(fails_with(std::errc::operation_not_supported,
                          [&] { buffer.address_to(lowlat::parse_address("192.0.2.1", 2)); }));
    }
    channel.send(buffers);
    EXPECT(buffers[1].sequence() == buffers[0].sequence() + 1);

    while (!channel.ready_or_arm())
        wait_until_readable(channel.fd());
    lowlat::Message first = channel.receive(lowlat::Timeout(0));
    expect_numbered(first, number, length);
    if (channel.info().wire == LOWLAT_WIRE_UD)
        EXPECT(first.sender().qpn > 1);
    uint32_t sequence = first.sequence();
    EXPECT(channel.forward(first, patience) && !first);

    // The second of the batch, and then the forwarded one.
    for (int left = 2; left > 0; left--) {
        std::array<lowlat::Message, 1> batch;
        EXPECT(channel.receive(batch, patience) == 1 && batch[0].sequence() == ++sequence);
        expect_numbered(batch[0], number, length);
        batch[0].release();
    }
}

} // namespace

int main(int argc, char **argv) try {
    const unsigned flags = LOWLAT_SLEEP | (wants_tagged(argc, argv) ? LOWLAT_DEVICE : 0);
    EXPECT(
        fails_with(std::errc::no_such_file_or_directory, [] { lowlat::Channel::open("absent"); }));
    auto channel = lowlat::Channel::open(argv[1], flags);
    EXPECT(channel.get() != nullptr);
    announce_attach();

    for (uint32_t number = 0; number < MESSAGES; number++) {
        if (channel.info().wire == LOWLAT_WIRE_HSB)
            answer(channel);
        else
            round_trip(channel, number);
    }
    EXPECT(channel.flush(patience) && channel.unconfirmed().empty());
} catch (const std::exception &error) {
    expect(false, error.what(), __LINE__);
}
