/* SPDX-License-Identifier: MIT */
/* The values that an application handles. */
#ifndef LOWLAT_MESSAGE_H
#define LOWLAT_MESSAGE_H

#include <stdint.h>

/* Valid until it is released or forwarded. */
struct lowlat_message {
    const void *data; /* in the channel's memory */
    uint32_t length;
    uint32_t sequence;    /* counts delivered messages, and wraps */
    uint32_t slot;        /* on hsb, the FPGA's page */
    uint32_t flags;       /* LOWLAT_RX_* */
    uint32_t lost_before; /* lost or dropped since the previous message */
    uint32_t sender;      /* on ud, where a reply goes; otherwise 0 */
    uint64_t arrival_ns;  /* CLOCK_MONOTONIC */
    uint64_t reserved[3];
};

/* Valid until it is sent or discarded. Fill `data`, set `length`, and leave the rest. */
struct lowlat_buffer {
    void *data; /* in the channel's memory */
    uint32_t capacity;
    uint32_t length;
    uint32_t slot;
    uint32_t flags;
    uint32_t answers;
    uint32_t destination; /* 0: the channel's peer */
    uint32_t sequence;    /* once sent: its number, which counts sends and forwards, and wraps */
    uint32_t reserved[7];
};

/* What a Sensor Bridge says of a frame. Its times are on its own clock. */
struct lowlat_metadata {
    uint32_t flags;
    uint32_t psn;
    uint32_t crc;
    uint32_t frame_number; /* 16 bits */
    uint64_t bytes_written;
    uint64_t frame_seconds; /* when the frame began */
    uint64_t metadata_seconds;
    uint32_t frame_ns;
    uint32_t metadata_ns;
    uint64_t reserved[6];
};

#endif
