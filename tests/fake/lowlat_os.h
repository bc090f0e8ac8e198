/* SPDX-License-Identifier: MIT */
/* System services, as core/os.h describes them, with a clock that a test moves. */
#ifndef LOWLAT_OS_H
#define LOWLAT_OS_H

#include "user/barriers.h"

#include <sys/eventfd.h>

#define LOWLAT_OS_IS_MORTAL false
#define lowlat_os_yield(os) ((void)0)

struct lowlat_os {
    __u64 now;
    int notify_fd;
    __u32 notifications;
    void (*during_nap)(void *context); /* may be NULL */
    void *context;
    __u64 notified; /* the set of workers */
};

static inline __u64 lowlat_os_clock(const struct lowlat_os *os) { return lowlat_load(&os->now); }

static inline void lowlat_os_notify(struct lowlat_os *os, __u32 worker) {
    os->notified |= 1ULL << worker;
    os->notifications++;
    eventfd_write(os->notify_fd, 1);
}

static inline void lowlat_os_nap(struct lowlat_os *os) {
    lowlat_store(&os->now, os->now + 100000);
    if (os->during_nap)
        os->during_nap(os->context);
}

#endif
