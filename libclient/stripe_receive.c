// SPDX-License-Identifier: MIT
// A stripe's incoming stream. The receiver first seeks one start marker on all members. It then
// follows the stream from member to member until a marker comes in turn, and seeks again.
#include "stripe_marker.h"
#include "stripe_state.h"

#include <endian.h>
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

// Change it with struct lowlat_bookmark.
#define BOOKMARK_MAGIC UINT64_C(0x316b72616d6c6c89)

_Static_assert(sizeof(struct lowlat_bookmark) <= 64, "slots are 64 bytes apart, or more");

// A step's result, beside those of a lowlat_attempt: it got further, and another step may follow.
enum { ADVANCED = 1 };

static void open_bookmark(struct lowlat_member *member) {
    struct lowlat_ring *ring = &member->channel->ring;
    uint32_t slot = ring->free_slots[0]; // the one that a client uses last

    ring->free_slots[0] = ring->free_slots[--ring->free_count];
    member->bookmark = (struct lowlat_bookmark *)(ring->tx_slots + (size_t)slot * ring->stride);
    if (member->bookmark->magic != BOOKMARK_MAGIC) {
        // The sends of a client that has left may still need the slot.
        if (ring->tx_done != ring->tx_next)
            member->bookmark = &member->private_bookmark;
        *member->bookmark = (struct lowlat_bookmark){.magic = BOOKMARK_MAGIC};
    }
    const struct lowlat_track *track = &member->bookmark->tracks[ring->rx_next % 2];
    if (track->next == ring->rx_next)
        member->track = *track;
}

static bool is_in_its_place(const struct lowlat_stripe *stripe, const struct lowlat_member *member,
                            const struct lowlat_track *track) {
    return track->place == lowlat_place_of(stripe, member) && track->members == stripe->count;
}

// Starts to follow, if all members are in one stream. The first that has had less has the turn.
static bool align(struct lowlat_stripe *stripe) {
    const struct lowlat_track *first = &stripe->members[0].track;

    stripe->in.turn = 0;
    LOWLAT_EACH_MEMBER(stripe, member) {
        const struct lowlat_track *track = &member->track;

        if (!track->joined || track->stream != first->stream ||
            !is_in_its_place(stripe, member, track))
            return false;
        if (stripe->in.turn == 0 && track->taken != first->taken)
            stripe->in.turn = lowlat_place_of(stripe, member);
    }
    stripe->in.started = true;
    return true;
}

int lowlat_prepare_to_receive(struct lowlat_stripe *stripe) {
    uint64_t slots = 0;

    LOWLAT_EACH_MEMBER(stripe, member) {
        open_bookmark(member);
        slots += member->channel->ring.slots;
    }
    while (stripe->held_mask < slots - 1)
        stripe->held_mask = 2 * stripe->held_mask + 1;
    stripe->held = calloc(stripe->held_mask + 1, sizeof(*stripe->held));
    if (!stripe->held)
        return lowlat_fail(ENOMEM, "out of memory");
    align(stripe);
    return 0;
}

// Returns 1 if the member has a message ahead.
static int peek(struct lowlat_member *member, int64_t timeout_ns) {
    int result =
        member->has_ahead ? 1 : lowlat_receive(member->channel, &member->ahead, 1, timeout_ns);

    member->has_ahead = result == 1;
    return result;
}

static bool has_marker_ahead(const struct lowlat_member *member) {
    return lowlat_is_marker(member->ahead.data, member->ahead.length);
}

static struct lowlat_held *held_at(const struct lowlat_stripe *stripe, uint64_t position) {
    return &stripe->held[position & stripe->held_mask];
}

// Returns its position among those that are held.
static uint64_t take(struct lowlat_stripe *stripe, struct lowlat_member *member) {
    member->has_ahead = false;
    member->track.next = member->ahead.sequence + 1;
    *held_at(stripe, stripe->held_end) = (struct lowlat_held){member, member->track, false};
    return stripe->held_end++;
}

static void release(struct lowlat_stripe *stripe, uint64_t position) {
    held_at(stripe, position)->released = true;
    for (; stripe->held_first != stripe->held_end; stripe->held_first++) {
        const struct lowlat_held *held = held_at(stripe, stripe->held_first);

        if (!held->released)
            break;
        const struct lowlat_message message = {.sequence = held->track.next - 1};
        held->member->bookmark->tracks[held->track.next % 2] = held->track;
        lowlat_release(held->member->channel, &message, 1);
    }
}

static bool was_reported(const struct lowlat_member *member) {
    return member->track.stream != 0 && member->bookmark->reported_stream == member->track.stream;
}

static int fail_order(const struct lowlat_stripe *stripe, const struct lowlat_member *member,
                      const struct lowlat_track *track) {
    return lowlat_fail(EPROTO,
                       "the two ends differ in the %s of the members: channel '%s' is member %u "
                       "of %u here, and %u of %u at the sender",
                       track->members == stripe->count ? "order" : "number", member->channel->name,
                       lowlat_place_of(stripe, member) + 1, stripe->count, track->place + 1U,
                       track->members);
}

static int take_marker(struct lowlat_stripe *stripe, struct lowlat_member *member) {
    struct lowlat_marker marker;

    memcpy(&marker, member->ahead.data, sizeof(marker));
    if (marker.version != LOWLAT_MARKER_VERSION)
        return lowlat_fail(EPROTO,
                           "the sender on channel '%s' has version %u of the stripe's format, and "
                           "this end has version %d",
                           member->channel->name, marker.version, LOWLAT_MARKER_VERSION);
    const struct lowlat_track track = {.stream = le64toh(marker.stream),
                                       .generation = lowlat_info_of(member).generation,
                                       .place = marker.place,
                                       .members = marker.members,
                                       .joined = marker.kind == LOWLAT_MARKER_START};
    if (track.joined && !is_in_its_place(stripe, member, &track))
        return fail_order(stripe, member, &track);
    member->track = track;
    release(stripe, take(stripe, member));
    return ADVANCED;
}

// A message that comes while seeking is dropped only if its stream's failure has been reported.
static int take_stray(struct lowlat_stripe *stripe, struct lowlat_member *member) {
    const char *name = member->channel->name;

    if (member->track.joined && !is_in_its_place(stripe, member, &member->track))
        return fail_order(stripe, member, &member->track);
    if (!was_reported(member))
        return lowlat_fail(EPROTO,
                           "channel '%s' holds messages that belong to no stream of this stripe; "
                           "to empty it: lowlatctl recv %s --timeout 1s",
                           name, name);
    member->track.joined = false;
    release(stripe, take(stripe, member));
    return ADVANCED;
}

// The stream whose start marker is the last that was taken from the member, or 0.
static uint64_t stream_starting_on(const struct lowlat_stripe *stripe,
                                   const struct lowlat_member *member) {
    const struct lowlat_track *track = &member->track;
    return track->joined && track->taken == 0 && is_in_its_place(stripe, member, track)
               ? track->stream
               : 0;
}

// A sender may have died between two start markers, so a member with an older one reads on.
static int seek(struct lowlat_stripe *stripe, int64_t slice_ns) {
    struct lowlat_member *empty = NULL;
    uint64_t newest = 1;

    LOWLAT_EACH_MEMBER(stripe, member) {
        if (stream_starting_on(stripe, member) > newest)
            newest = stream_starting_on(stripe, member);
    }
    stripe->in.awaited = 0;
    LOWLAT_EACH_MEMBER(stripe, member) {
        if (stream_starting_on(stripe, member) == newest)
            continue;
        int result = peek(member, 0);
        if (result < 0)
            return result;
        if (result == 1)
            return has_marker_ahead(member) ? take_marker(stripe, member)
                                            : take_stray(stripe, member);
        stripe->in.awaited |= 1U << lowlat_place_of(stripe, member);
        empty = empty ? empty : member;
    }
    int result = empty ? peek(empty, slice_ns) : align(stripe);
    if (result == 0)
        return -ETIMEDOUT;
    return result < 0 ? result : ADVANCED;
}

static int fail_ended(const struct lowlat_stripe *stripe) {
    return lowlat_fail(EIO,
                       "the stream has ended, because channel '%s' %s; %" PRIu64
                       " messages were received, in order, and the rest may be lost",
                       stripe->in.fault.member->channel->name, stripe->in.fault.what,
                       stripe->in.messages);
}

static void note_reported(struct lowlat_stripe *stripe, uint64_t stream) {
    LOWLAT_EACH_MEMBER(stripe, member) { member->bookmark->reported_stream = stream; }
}

static int end_stream(struct lowlat_stripe *stripe, struct lowlat_fault fault) {
    stripe->in.fault = fault;
    note_reported(stripe, fault.member->track.stream);
    return fail_ended(stripe);
}

static int leave_stream(struct lowlat_stripe *stripe) {
    LOWLAT_EACH_MEMBER(stripe, member) { member->track.joined = false; }
    stripe->in.started = false;
    return ADVANCED;
}

static bool follows_a_break(const struct lowlat_member *member) {
    return (member->ahead.flags & LOWLAT_RX_RESYNC) != 0;
}

// A member that has failed, and has nothing left of what arrived before that.
static struct lowlat_fault find_dry_member(struct lowlat_stripe *stripe) {
    LOWLAT_EACH_MEMBER(stripe, member) {
        const struct lowlat_info info = lowlat_info_of(member);
        const char *what = lowlat_connection_fault(&info, member->track.generation);

        member->was_up |= info.state == LOWLAT_STATE_UP;
        // A channel's first message can arrive just before it says that it is up.
        if (!what || (info.state == LOWLAT_STATE_READY && !member->was_up))
            continue;
        if (peek(member, 0) != 1 || follows_a_break(member))
            return (struct lowlat_fault){member, what};
    }
    return (struct lowlat_fault){NULL, NULL};
}

// A receiver that comes after a failure was reported is not told again, and waits for a new stream.
static int follow(struct lowlat_stripe *stripe, int64_t slice_ns) {
    struct lowlat_member *member = &stripe->members[stripe->in.turn];
    // Before the wait, so that what is on its way over a healthy member still comes.
    const struct lowlat_fault dry = find_dry_member(stripe);
    int result = peek(member, slice_ns);

    stripe->in.awaited = 1U << stripe->in.turn;
    if (result == -ENODEV)
        return end_stream(stripe, (struct lowlat_fault){member, lowlat_was_removed});
    if (result < 0)
        return result;
    if (result == 0)
        return dry.member && (!was_reported(member) || dry.what == lowlat_was_removed)
                   ? end_stream(stripe, dry)
                   : -ETIMEDOUT;
    if (follows_a_break(member) && !was_reported(member))
        return end_stream(stripe, (struct lowlat_fault){member, lowlat_was_reconnected});
    if (follows_a_break(member) || has_marker_ahead(member))
        return leave_stream(stripe);
    return 0;
}

int lowlat_find_message(struct lowlat_stripe *stripe, int64_t slice_ns) {
    int result = stripe->in.fault.member ? fail_ended(stripe) : ADVANCED;

    for (; result == ADVANCED; slice_ns = 0)
        result = stripe->in.started ? follow(stripe, slice_ns) : seek(stripe, slice_ns);
    return result;
}

// The fast path of lowlat_find_message().
static bool has_message(struct lowlat_stripe *stripe) {
    struct lowlat_member *member = &stripe->members[stripe->in.turn];

    return stripe->in.started && !stripe->in.fault.member && peek(member, 0) == 1 &&
           !follows_a_break(member) && !has_marker_ahead(member);
}

static void deliver(struct lowlat_stripe *stripe, struct lowlat_message *message) {
    struct lowlat_member *member = &stripe->members[stripe->in.turn];

    // Whoever gets a part of a stream must learn of its failure.
    if (was_reported(member))
        note_reported(stripe, 0);
    member->track.taken++;
    *message = member->ahead;
    message->sequence = (uint32_t)stripe->in.messages++;
    message->reserved[0] = take(stripe, member);
    stripe->in.turn = lowlat_place_after(stripe, stripe->in.turn);
}

int lowlat_stripe_receive(struct lowlat_stripe *stripe, struct lowlat_message *messages,
                          size_t most, int64_t timeout_ns) {
    size_t count = 0;

    if (most == 0)
        return 0;
    if (!has_message(stripe)) {
        int result = lowlat_wait_in_slices(stripe, lowlat_find_message, timeout_ns);
        if (result != 0)
            return result == -ETIMEDOUT ? 0 : result;
    }
    do
        deliver(stripe, &messages[count++]);
    while (count < most && has_message(stripe));
    return (int)count;
}

int lowlat_stripe_release(struct lowlat_stripe *stripe, const struct lowlat_message *messages,
                          size_t count) {
    const struct lowlat_message *stranger = NULL;

    for (size_t i = 0; i < count; i++) {
        uint64_t position = messages[i].reserved[0];

        if (position - stripe->held_first < stripe->held_end - stripe->held_first &&
            !held_at(stripe, position)->released)
            release(stripe, position);
        else
            stranger = &messages[i];
    }
    return stranger ? lowlat_fail_not_held(stranger) : 0;
}

// A receiver that stops after a stream's last message leaves the members empty.
void lowlat_finish_receiving(struct lowlat_stripe *stripe) {
    struct lowlat_member *member = &stripe->members[stripe->in.turn];
    const uint8_t kind = offsetof(struct lowlat_marker, kind);

    if (stripe->in.started && peek(member, 0) == 1 && !follows_a_break(member) &&
        has_marker_ahead(member) &&
        ((const uint8_t *)member->ahead.data)[kind] == LOWLAT_MARKER_END)
        take_marker(stripe, member);
}
