// SPDX-License-Identifier: MIT
// The metadata that a Sensor Bridge writes after a frame.
#include "channel.h"

#include <errno.h>
#include <zlib.h>

static uint64_t big_endian(const uint8_t *bytes, size_t size) {
    uint64_t value = 0;

    while (size-- != 0)
        value = value << 8 | *bytes++;
    return value;
}

static const uint8_t *frame_of(const struct lowlat_channel *channel,
                               const struct lowlat_message *message) {
    return channel->ring.rx_slots + (size_t)message->slot * channel->ring.stride;
}

int lowlat_get_metadata(const struct lowlat_channel *channel, const struct lowlat_message *message,
                        struct lowlat_metadata *metadata) {
    if (channel->metadata_offset == 0)
        return lowlat_fail(ENODATA, "channel '%s' has no metadata; add it again with --metadata",
                           channel->name);
    if (!lowlat_ring_holds(&channel->ring, message->sequence))
        return lowlat_fail_not_held(message);

    const uint8_t *block = frame_of(channel, message) + channel->metadata_offset;
    *metadata = (struct lowlat_metadata){
        .flags = (uint32_t)big_endian(block, 4),
        .psn = (uint32_t)big_endian(block + 4, 4),
        .crc = (uint32_t)big_endian(block + 8, 4),
        .frame_seconds = big_endian(block + 12, 8),
        .frame_ns = (uint32_t)big_endian(block + 20, 4),
        .bytes_written = big_endian(block + 24, 8),
        .frame_number = (uint32_t)big_endian(block + 34, 2),
        .metadata_seconds = big_endian(block + 36, 8),
        .metadata_ns = (uint32_t)big_endian(block + 44, 4),
    };
    return 0;
}

int lowlat_check_crc(const struct lowlat_channel *channel, const struct lowlat_message *message) {
    struct lowlat_metadata metadata = {0};
    int result = lowlat_get_metadata(channel, message, &metadata);

    if (result != 0)
        return result;
    if (metadata.bytes_written > channel->ring.slot_size)
        return lowlat_fail(
            EBADMSG, "the frame had %llu bytes, and the slots of channel '%s' hold %u",
            (unsigned long long)metadata.bytes_written, channel->name, channel->ring.slot_size);
    // The FPGA leaves out the final inversion of CRC-32.
    uint32_t crc = ~(uint32_t)crc32_z(0, frame_of(channel, message), metadata.bytes_written);
    if (crc == metadata.crc)
        return 0;
    return lowlat_fail(EBADMSG, "the frame's CRC is %#010x, and its metadata says %#010x", crc,
                       metadata.crc);
}
