/* SPDX-License-Identifier: MIT */
/* The user engine's system services, as core/os.h describes them. */
#ifndef LOWLAT_OS_H
#define LOWLAT_OS_H

#include "user/barriers.h"

#include <time.h>
#include <unistd.h>

#define LOWLAT_OS_IS_MORTAL true

struct lowlat_os {
    const int *notify_fds; /* by worker; negative with nobody attached */
    /* Between turns, for a virtual NIC that no other thread plays. True: do not park. */
    bool (*play_card)(void *player);
    void *player;
};

static inline bool lowlat_os_play_card(const struct lowlat_os *os) {
    return unlikely(os->play_card) && os->play_card(os->player);
}

static inline void lowlat_os_yield(const struct lowlat_os *os) { lowlat_os_play_card(os); }

static inline __u64 lowlat_os_clock(const struct lowlat_os *os) {
    struct timespec time;

    (void)os;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (__u64)time.tv_sec * 1000000000 + (__u64)time.tv_nsec;
}

static inline void lowlat_os_notify(const struct lowlat_os *os, __u32 worker) {
    const __u64 one = 1;

    if (os->notify_fds[worker] >= 0)
        (void)!write(os->notify_fds[worker], &one, sizeof(one));
}

static inline void lowlat_os_nap(const struct lowlat_os *os) {
    (void)os;
    usleep(100);
}

#endif
