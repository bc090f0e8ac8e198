// SPDX-License-Identifier: MIT
// Calls every function of <lowlat/client.h>.
#include "user.h"

#include <errno.h>
#include <lowlat/client.h>

static const int64_t patience_ns = PATIENCE_MS * 1000000LL;

static void answer(struct lowlat_channel *channel, const struct lowlat_info *info) {
    struct lowlat_message request;
    struct lowlat_metadata metadata;
    struct lowlat_buffer reply;

    EXPECT(lowlat_receive(channel, &request, 1, patience_ns) == 1);
    EXPECT(lowlat_get_metadata(channel, &request, &metadata) == (info->metadata ? 0 : -ENODATA));
    if (info->metadata)
        EXPECT(metadata.bytes_written == request.length &&
               lowlat_check_crc(channel, &request) == 0);
    EXPECT(lowlat_claim(channel, &request, &reply, patience_ns) == 0);
    memcpy(reply.data, request.data, request.length);
    reply.length = request.length;
    EXPECT(lowlat_overrun(channel, &request) == 0);
    EXPECT(lowlat_send(channel, &reply, 1) == 0);
    EXPECT(lowlat_release(channel, &request, 1) == 0);
}

static struct lowlat_message receive_numbered(struct lowlat_channel *channel, uint32_t number,
                                              uint32_t length) {
    struct lowlat_message message;

    while (lowlat_arm(channel, LOWLAT_WAIT_RX) == 0)
        wait_until_readable(lowlat_fd(channel));
    EXPECT(lowlat_receive(channel, &message, 1, 0) == 1);
    EXPECT(message.length == length && message.arrival_ns != 0);
    expect_filled(message.data, number, length);
    return message;
}

// On ud, the peer is a channel of this host, at 192.0.2.1.
static void answer_sender_by_address(struct lowlat_channel *channel,
                                     const struct lowlat_message *message, uint32_t number) {
    struct lowlat_address sender;
    struct lowlat_address parsed;
    struct lowlat_buffer buffer;

    EXPECT(lowlat_sender(channel, message, &sender) == 0);
    EXPECT(lowlat_parse_address("192.0.2.1", sender.qpn, &parsed) == 0);
    EXPECT(memcmp(&sender, &parsed, sizeof(parsed)) == 0);
    EXPECT(lowlat_claim(channel, NULL, &buffer, patience_ns) == 0);
    EXPECT(lowlat_address_to(channel, &buffer, &parsed) == 0);
    buffer.length = message->length;
    fill(buffer.data, number, buffer.length);
    EXPECT(lowlat_send(channel, &buffer, 1) == 0 && lowlat_release(channel, message, 1) == 0);
}

static void round_trip(struct lowlat_channel *channel, const struct lowlat_info *info,
                       uint32_t number) {
    const uint32_t length = length_of(number, info->slot_size);
    struct lowlat_buffer buffer;

    EXPECT(lowlat_claim(channel, NULL, &buffer, patience_ns) == 0);
    lowlat_discard(channel, &buffer);
    EXPECT(lowlat_claim(channel, NULL, &buffer, patience_ns) == 0);
    fill(buffer.data, number, length);
    buffer.length = info->slot_size + 1;
    EXPECT(lowlat_send(channel, &buffer, 1) == -EMSGSIZE);
    buffer.length = length;
    EXPECT(lowlat_send(channel, &buffer, 1) == 0);

    const struct lowlat_message first = receive_numbered(channel, number, length);
    if (info->wire == LOWLAT_WIRE_UD && number % 2 == 1)
        answer_sender_by_address(channel, &first, number);
    else
        EXPECT(lowlat_forward(channel, &first, patience_ns) == 0);

    const struct lowlat_message second = receive_numbered(channel, number, length);
    EXPECT(second.sequence == first.sequence + 1);
    EXPECT(lowlat_release(channel, &second, 1) == 0);
    EXPECT(lowlat_release(channel, &second, 1) == -EINVAL);
}

int main(int argc, char **argv) {
    const bool tagged = wants_tagged(argc, argv);
    struct lowlat_channel *channel = NULL;
    struct lowlat_info info;
    uint32_t failed = 0;
    size_t size = 0;

    EXPECT(lowlat_open("absent", 0, &channel) == -ENOENT && strstr(lowlat_error(), "absent"));
    if (lowlat_open(argv[1], LOWLAT_SLEEP | (tagged ? LOWLAT_DEVICE : 0), &channel) != 0)
        expect(false, lowlat_error(), __LINE__);
    const struct lowlat_header *header = lowlat_memory(channel, &size);
    EXPECT(size >= header->memory_size);
    EXPECT(((header->required_features & LOWLAT_REQUIRED_TAGGED_WORDS) != 0) == tagged);
    lowlat_get_info(channel, &info);
    announce_attach();

    for (uint32_t number = 0; number < MESSAGES; number++) {
        if (info.wire == LOWLAT_WIRE_HSB)
            answer(channel, &info);
        else
            round_trip(channel, &info, number);
    }
    EXPECT(lowlat_flush(channel, patience_ns) == 0 && lowlat_unconfirmed(channel, &failed, 1) == 0);
    lowlat_close(channel);
    return 0;
}
