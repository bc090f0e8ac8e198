/* SPDX-License-Identifier: MIT */
/* For programs that hold the engine themselves. It is not exported. */
#ifndef LOWLAT_LIBCLIENT_ADOPT_H
#define LOWLAT_LIBCLIENT_ADOPT_H

#include <lowlat/abi/attach.h>
#include <lowlat/client.h>

#ifdef __cplusplus
extern "C" {
#endif

/* What lowlat_open()'s flags ask of an engine. */
static inline uint32_t lowlat_attach_flags(unsigned flags) {
    return (flags & (LOWLAT_KEEP_HOT | LOWLAT_DEVICE) ? LOWLAT_ATTACH_KEEP_HOT : 0) |
           (flags & LOWLAT_DEVICE ? LOWLAT_ATTACH_TAGGED_WORDS : 0);
}

/* As lowlat_open(), with copies of the descriptors that an attach gave. */
int lowlat_adopt(const char *name, unsigned flags, const int fds[LOWLAT_FD_COUNT],
                 struct lowlat_channel **channel);

#ifdef __cplusplus
}
#endif

#endif
