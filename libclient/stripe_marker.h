/* SPDX-License-Identifier: MIT */
/* The only messages that a stripe adds to the application's. docs/stripes.md has the format. */
#ifndef LOWLAT_LIBCLIENT_STRIPE_MARKER_H
#define LOWLAT_LIBCLIENT_STRIPE_MARKER_H

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#define LOWLAT_MARKER_MAGIC "\x89stripe\n"

enum { LOWLAT_MARKER_VERSION = 1 };
enum { LOWLAT_MARKER_START = 1, LOWLAT_MARKER_END = 2 };

/* Every version has this size, the magic and the version. */
struct lowlat_marker {
    uint8_t magic[8];
    uint8_t version;
    uint8_t kind;
    uint8_t place; /* of the member that carries it, in the sender's list */
    uint8_t members;
    uint32_t reserved;
    uint64_t stream; /* when it began, in nanoseconds since 1970; little-endian */
};

static inline bool lowlat_is_marker(const void *data, uint32_t length) {
    return length == sizeof(struct lowlat_marker) &&
           memcmp(data, LOWLAT_MARKER_MAGIC, sizeof(LOWLAT_MARKER_MAGIC) - 1) == 0;
}

#endif
