/* SPDX-License-Identifier: MIT */
/* The two values that an application handles: a received message, and a buffer to send. */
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
    uint32_t sender;      /* 0 on a wire with one peer */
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
    uint32_t destination; /* 0 on a wire with one peer */
    uint64_t reserved[4];
};

#endif
