/* SPDX-License-Identifier: MIT */
/* For lowlat's own programs. It is not exported. */
#ifndef LOWLAT_LIBCLIENT_ADOPT_H
#define LOWLAT_LIBCLIENT_ADOPT_H

#include "own_engine.h"

#include <lowlat/client.h>

#ifdef __cplusplus
extern "C" {
#endif

/* What lowlat_open()'s flags ask of an engine. */
static inline uint32_t lowlat_attach_flags(unsigned flags) {
    return (flags & (LOWLAT_KEEP_HOT | LOWLAT_DEVICE) ? LOWLAT_ATTACH_KEEP_HOT : 0) |
           (flags & LOWLAT_DEVICE ? LOWLAT_ATTACH_TAGGED_WORDS : 0);
}

/*
 * As lowlat_open(), with copies of the descriptors that an attach gave, or else taking `engine`.
 * `seat` may be null on a channel with one worker.
 */
int lowlat_adopt(const char *name, unsigned flags, const int fds[LOWLAT_FD_COUNT],
                 const struct lowlat_seat *seat, struct lowlat_own_engine *engine,
                 struct lowlat_channel **channel);

/* Asks lowlatd for a tap or a cable. The caller closes `fds`, even after a failure. */
int lowlat_request_feeds(const char *name, struct lowlat_tap_request *request,
                         int fds[LOWLAT_FD_COUNT]);

#ifdef __cplusplus
}
#endif

#endif
