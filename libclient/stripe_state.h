/* SPDX-License-Identifier: MIT */
/* What libclient keeps of an open stripe. */
#ifndef LOWLAT_LIBCLIENT_STRIPE_STATE_H
#define LOWLAT_LIBCLIENT_STRIPE_STATE_H

#include "channel.h"

#include <lowlat/stripe.h>
#include <time.h>

/* How far a receiver has read one member. */
struct lowlat_track {
    uint64_t stream;     /* of the latest start marker, or 0 */
    uint32_t next;       /* the channel's own number for the next message */
    uint32_t taken;      /* messages since that marker */
    uint32_t generation; /* the channel's, when the marker was read */
    uint8_t place, members;
    bool joined; /* the stream may go on here */
};

/*
 * Lets the next receiver carry on where this one stopped. It is kept in a TX slot that is never
 * claimed, since an attach rewrites all but the slots.
 *
 * A release first writes tracks[next % 2]. So whenever a receiver is killed, one of the two has the
 * `next` at which the channel starts its next client. If neither has, another program has read it.
 */
struct lowlat_bookmark {
    uint64_t magic;
    uint64_t reported_stream; /* a receiver has been told that this one ended in a failure */
    struct lowlat_track tracks[2];
};

struct lowlat_member {
    struct lowlat_channel *channel;

    uint32_t send_generation;
    bool lost_a_send;
    uint64_t sends, confirmed_sends; /* these two count the start marker */

    bool was_up;
    bool has_ahead;
    struct lowlat_message ahead; /* received from the channel, and not taken yet */
    struct lowlat_track track;
    struct lowlat_bookmark *bookmark;
    struct lowlat_bookmark private_bookmark; /* for when the slot is in use */
};

/* A message or marker that was taken. Members are released in this order, with no gap. */
struct lowlat_held {
    struct lowlat_member *member;
    struct lowlat_track track; /* just after it */
    bool released;
};

/* Why a stream ended: for example, `member` "was removed". */
struct lowlat_fault {
    const struct lowlat_member *member; /* NULL while it goes on */
    const char *what;
};

/* One direction. */
struct lowlat_flow {
    bool started;     /* every member has had the start marker */
    uint32_t turn;    /* the place of the next message */
    uint32_t awaited; /* a bit for each member that the latest attempt would wait on */
    uint64_t messages;
    struct lowlat_fault fault;
};

struct lowlat_stripe {
    struct lowlat_flow out, in;
    uint64_t out_stream; /* 0 until every member has been up */
    struct lowlat_held *held;
    uint64_t held_mask, held_first, held_end;
    int events_fd;
    uint32_t count;
    struct lowlat_member members[LOWLAT_STRIPE_MAX_MEMBERS];
};

#define LOWLAT_EACH_MEMBER(stripe, member)                                                         \
    for (struct lowlat_member * (member) = (stripe)->members;                                      \
         (member) != (stripe)->members + (stripe)->count; (member)++)

static inline uint32_t lowlat_place_of(const struct lowlat_stripe *stripe,
                                       const struct lowlat_member *member) {
    return (uint32_t)(member - stripe->members);
}

static inline uint32_t lowlat_place_after(const struct lowlat_stripe *stripe, uint32_t place) {
    return place + 1 == stripe->count ? 0 : place + 1;
}

static inline struct lowlat_info lowlat_info_of(const struct lowlat_member *member) {
    struct lowlat_info info;
    lowlat_get_info(member->channel, &info);
    return info;
}

int64_t lowlat_clock_ns(clockid_t clock);

extern const char lowlat_was_removed[], lowlat_was_reconnected[];

/* NULL if a member with this `info` still has the connection of `generation`. */
const char *lowlat_connection_fault(const struct lowlat_info *info, uint32_t generation);

/* Waits for at most `slice_ns`. Returns 0, a failure, or -ETIMEDOUT to be called again. */
typedef int lowlat_attempt(struct lowlat_stripe *stripe, int64_t slice_ns);

/* A channel's wait sees only that channel, so between slices an attempt looks at the others. */
int lowlat_wait_in_slices(struct lowlat_stripe *stripe, lowlat_attempt *attempt,
                          int64_t timeout_ns);

/* After 0 from these, a receive or a claim succeeds at once. */
lowlat_attempt lowlat_find_message, lowlat_find_room;

int lowlat_prepare_to_receive(struct lowlat_stripe *stripe);
uint64_t lowlat_count_confirmed(struct lowlat_stripe *stripe);
void lowlat_finish_sending(struct lowlat_stripe *stripe);
void lowlat_finish_receiving(struct lowlat_stripe *stripe);

#endif
