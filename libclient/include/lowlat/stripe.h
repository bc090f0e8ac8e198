/* SPDX-License-Identifier: MIT */
/*
 * A stripe: one ordered stream each way over several rc channels, its members. Message n takes
 * member n % members, in place. Both ends must list the members in the same order.
 *
 * The rules of <lowlat/client.h> hold here too. Once a member has failed, the stream has ended: its
 * calls return -EIO, and lowlat_error() says how far it got. Open the stripe again for a new one.
 */
#ifndef LOWLAT_STRIPE_H
#define LOWLAT_STRIPE_H

#include <lowlat/client.h>

#ifdef __cplusplus
extern "C" {
#endif

#define LOWLAT_STRIPE_MAX_MEMBERS 16
#define LOWLAT_STRIPE_MIN_SLOT_SIZE 24

struct lowlat_stripe;

/* The counts are of messages since lowlat_stripe_open(). */
struct lowlat_stripe_info {
    uint32_t state; /* LOWLAT_STATE_UP, or that of the first member that is not up */
    uint32_t members;
    uint32_t slots; /* the fewest that a member has */
    uint32_t slot_size;
    uint64_t sent;
    uint64_t confirmed; /* the first this many are at the peer; the rest may be or not */
    uint64_t received;
    uint64_t reserved[3];
};

/* `names` is a list such as "a,b". The flags are lowlat_open()'s, except LOWLAT_DEVICE. */
LOWLAT_API int lowlat_stripe_open(const char *names, unsigned flags, struct lowlat_stripe **stripe);

/* What was sent still leaves. The next receiver starts at the oldest message not released. */
LOWLAT_API void lowlat_stripe_close(struct lowlat_stripe *stripe);

LOWLAT_API void lowlat_stripe_get_info(struct lowlat_stripe *stripe,
                                       struct lowlat_stripe_info *info);

/* For lowlat_get_info() and lowlat_memory(). Places count from 0; past the last it gives null. */
LOWLAT_API const struct lowlat_channel *lowlat_stripe_member(const struct lowlat_stripe *stripe,
                                                             size_t place);

/*
 * As lowlat_receive(). A message's `sequence` counts from 0. Returns -EPROTO, and takes nothing, if
 * the sender lists the members in another way, or a member holds what belongs to no stream.
 */
LOWLAT_API int lowlat_stripe_receive(struct lowlat_stripe *stripe, struct lowlat_message *messages,
                                     size_t most, int64_t timeout_ns);

/* In any order. A slot is free again once every earlier message is released too. */
LOWLAT_API int lowlat_stripe_release(struct lowlat_stripe *stripe,
                                     const struct lowlat_message *messages, size_t count);

/* As lowlat_claim(). The first claim starts the stream, and so waits until every member is up. */
LOWLAT_API int lowlat_stripe_claim(struct lowlat_stripe *stripe, struct lowlat_buffer *buffer,
                                   int64_t timeout_ns);

/*
 * Sends buffers in the order in which they were claimed; a claim that follows a discard takes the
 * discarded buffer's turn. Each one's `sequence` then counts from 0. On a failure it sends none.
 */
LOWLAT_API int lowlat_stripe_send(struct lowlat_stripe *stripe, struct lowlat_buffer *buffers,
                                  size_t count);

LOWLAT_API void lowlat_stripe_discard(struct lowlat_stripe *stripe, struct lowlat_buffer *buffer);

/* Waits until every send is confirmed. Returns -ETIMEDOUT, or -EIO if the stream ended first. */
LOWLAT_API int lowlat_stripe_flush(struct lowlat_stripe *stripe, int64_t timeout_ns);

/* As lowlat_fd() and lowlat_arm(). Arming fails where the awaited call would. */
LOWLAT_API int lowlat_stripe_fd(const struct lowlat_stripe *stripe);
LOWLAT_API int lowlat_stripe_arm(struct lowlat_stripe *stripe, unsigned events);

#ifdef __cplusplus
}
#endif

#endif
