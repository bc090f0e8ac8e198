/* SPDX-License-Identifier: MIT */
/* What libclient keeps of an open channel. */
#ifndef LOWLAT_LIBCLIENT_CHANNEL_H
#define LOWLAT_LIBCLIENT_CHANNEL_H

#include "own_engine.h"

#include <lowlat/client.h>
#include <lowlat/ring.h>
#include <sys/queue.h>

struct lowlat_channel {
    struct lowlat_ring ring;
    struct lowlat_own_engine *engine; /* NULL if a poller serves the channel */
    bool sleeps;
    bool mortal_engine;
    bool slots_in_turn;      /* an FPGA fills them, and its frames are too long for a descriptor */
    uint32_t next_slot;      /* if so */
    bool loop_ignores_sends; /* lowlat_arm() asked for a message alone */
    int64_t silent_since;    /* when the engine last seemed alive; 0 just after a message */
    uint32_t failures_reported; /* by lowlat_flush() */
    uint32_t listed_until;      /* by lowlat_unconfirmed() */
    const uint32_t *failure_marks;
    const struct lowlat_rx_envelope *envelopes; /* these two on ud alone */
    struct lowlat_address *addresses;
    size_t metadata_offset;
    uint32_t wire;
    int fds[LOWLAT_FD_COUNT];
    int asking_fd; /* the connection to lowlatd, until it has answered */
    struct lowlat_seat seat;
    uint32_t slots; /* the channel's; the ring has only this worker's TX slots */
    void *memory;   /* from this worker's header on */
    size_t memory_size;
    uint32_t *scratch;
    LIST_ENTRY(lowlat_channel) open_channels;
    char name[LOWLAT_NAME_SIZE];
};

/* While a channel's descriptors change, these hold up fork(). */
void lowlat_lock_channels(void);
void lowlat_unlock_channels(void);

/* Asks lowlatd for the channel's descriptors and a seat, with `request`'s flags. Sets `features` to
 * those of its reply. */
int lowlat_request_attach(struct lowlat_channel *channel, struct lowlat_tap_request *request,
                          uint32_t *features);

/* In a program whose standard output is closed, printf() must not write to the channel's memory. */
int lowlat_copy_above_standard_streams(int fd);

/* Sets the text of lowlat_error(), and returns -number. */
__attribute__((cold, format(printf, 2, 3))) int lowlat_fail(int number, const char *format, ...);
__attribute__((cold)) int lowlat_fail_with_errno(const char *what);
__attribute__((cold)) int lowlat_fail_not_held(const struct lowlat_message *message);
__attribute__((cold)) int lowlat_fail_not_claimed(void);

#endif
