// SPDX-License-Identifier: MIT
// A stripe's outgoing stream: a start marker on every member, then the messages in turn.
#include "stripe_marker.h"
#include "stripe_state.h"

#include <endian.h>
#include <errno.h>
#include <inttypes.h>
#include <poll.h>

enum { CONNECTION_PAUSE_NS = 10000000 };

// What is confirmed on a later connection does not count: the receiver stops at the break.
static void note_confirmations(struct lowlat_member *member) {
    const struct lowlat_ring *ring = &member->channel->ring;
    uint32_t first_in_doubt = 0;

    if (member->sends == 0 || member->lost_a_send)
        return;
    member->lost_a_send = lowlat_unconfirmed(member->channel, &first_in_doubt, 1) == 1;
    if (!member->lost_a_send)
        first_in_doubt = ring->tx_done;
    if (lowlat_info_of(member).generation == member->send_generation)
        member->confirmed_sends = member->sends - (ring->tx_next - first_in_doubt);
}

uint64_t lowlat_count_confirmed(struct lowlat_stripe *stripe) {
    uint64_t confirmed = stripe->out.messages;

    LOWLAT_EACH_MEMBER(stripe, member) {
        note_confirmations(member);
        // The receiver takes nothing until it has every start marker.
        uint64_t first_in_doubt =
            member->confirmed_sends == 0
                ? 0
                : (member->confirmed_sends - 1) * stripe->count + lowlat_place_of(stripe, member);
        if (first_in_doubt < confirmed)
            confirmed = first_in_doubt;
    }
    return confirmed;
}

static bool has_ended(struct lowlat_stripe *stripe) {
    if (stripe->out.fault.member)
        return true;
    LOWLAT_EACH_MEMBER(stripe, member) {
        const struct lowlat_info info = lowlat_info_of(member);
        const char *what = lowlat_connection_fault(&info, member->send_generation);

        if (what || member->lost_a_send) {
            stripe->out.fault = (struct lowlat_fault){member, what ? what : "failed a send"};
            return true;
        }
    }
    return false;
}

static int fail_ended(struct lowlat_stripe *stripe) {
    return lowlat_fail(EIO,
                       "the stream has ended, because channel '%s' %s; the first %" PRIu64
                       " of %" PRIu64 " messages were confirmed",
                       stripe->out.fault.member->channel->name, stripe->out.fault.what,
                       lowlat_count_confirmed(stripe), stripe->out.messages);
}

// Passes on the result of a wait on one member. Only that shows an engine that has died.
static int after_wait(struct lowlat_stripe *stripe, struct lowlat_member *member, int result) {
    if (result != -ENODEV)
        return result;
    stripe->out.fault = (struct lowlat_fault){member, lowlat_was_removed};
    return fail_ended(stripe);
}

static int await_connections(struct lowlat_stripe *stripe, int64_t slice_ns) {
    const struct timespec pause = {.tv_nsec = slice_ns < CONNECTION_PAUSE_NS ? slice_ns
                                                                             : CONNECTION_PAUSE_NS};

    LOWLAT_EACH_MEMBER(stripe, member) {
        const struct lowlat_channel *channel = member->channel;
        const struct lowlat_info info = lowlat_info_of(member);
        struct pollfd hang_up = {.fd = lowlat_fd(channel)};

        member->send_generation = info.generation;
        if (info.state == LOWLAT_STATE_UP)
            continue;
        int gone = info.state == LOWLAT_STATE_REMOVED ? 1 : ppoll(&hang_up, 1, &pause, NULL);
        if (gone > 0)
            return lowlat_fail(ENODEV, "channel '%s' %s", channel->name, lowlat_was_removed);
        if (gone < 0 && channel->sleeps)
            return lowlat_fail_with_errno("waiting for the stripe's members");
        return lowlat_fail(ETIMEDOUT, "timed out waiting for channel '%s' to be up", channel->name);
    }
    stripe->out_stream = (uint64_t)lowlat_clock_ns(CLOCK_REALTIME);
    return 0;
}

static int send_marker(struct lowlat_stripe *stripe, struct lowlat_member *member, uint8_t kind,
                       int64_t timeout_ns) {
    struct lowlat_marker marker = {.version = LOWLAT_MARKER_VERSION,
                                   .kind = kind,
                                   .place = (uint8_t)lowlat_place_of(stripe, member),
                                   .members = (uint8_t)stripe->count,
                                   .stream = htole64(stripe->out_stream)};
    struct lowlat_buffer buffer;
    int result = lowlat_claim(member->channel, NULL, &buffer, timeout_ns);

    if (result != 0)
        return result;
    memcpy(marker.magic, LOWLAT_MARKER_MAGIC, sizeof(marker.magic));
    memcpy(buffer.data, &marker, sizeof(marker));
    buffer.length = sizeof(marker);
    member->sends++;
    return lowlat_send(member->channel, &buffer, 1);
}

// No marker waits for another. A member may be full of an earlier stream, which the receiver
// drops only once it has seen a marker on a different member.
static int start_stream(struct lowlat_stripe *stripe, int64_t slice_ns) {
    stripe->out.awaited = 0;
    LOWLAT_EACH_MEMBER(stripe, member) {
        int result = member->sends != 0 ? 0
                                        : send_marker(stripe, member, LOWLAT_MARKER_START,
                                                      stripe->out.awaited != 0 ? 0 : slice_ns);
        if (result == -ETIMEDOUT)
            stripe->out.awaited |= 1U << lowlat_place_of(stripe, member);
        else if (result != 0)
            return after_wait(stripe, member, result);
    }
    stripe->out.started = stripe->out.awaited == 0;
    return stripe->out.started ? 0 : -ETIMEDOUT;
}

// That of the first turn for which no buffer is claimed.
static struct lowlat_member *member_to_claim(struct lowlat_stripe *stripe) {
    uint32_t place = stripe->out.turn;
    struct lowlat_member *chosen = &stripe->members[place];

    while ((place = lowlat_place_after(stripe, place)) != stripe->out.turn)
        if (stripe->members[place].channel->ring.claimed < chosen->channel->ring.claimed)
            chosen = &stripe->members[place];
    return chosen;
}

int lowlat_find_room(struct lowlat_stripe *stripe, int64_t slice_ns) {
    int result = stripe->out_stream == 0 ? await_connections(stripe, slice_ns) : 0;

    if (result != 0)
        return result;
    lowlat_count_confirmed(stripe); // while it is still known on which connection
    if (has_ended(stripe))
        return fail_ended(stripe);
    if (!stripe->out.started && (result = start_stream(stripe, slice_ns)) != 0)
        return result;

    struct lowlat_member *member = member_to_claim(stripe);
    struct lowlat_buffer buffer;
    stripe->out.awaited = 1U << lowlat_place_of(stripe, member);
    result = lowlat_claim(member->channel, NULL, &buffer, slice_ns);
    if (result == 0) {
        lowlat_discard(member->channel, &buffer);
        note_confirmations(member);
    }
    return after_wait(stripe, member, result);
}

int lowlat_stripe_claim(struct lowlat_stripe *stripe, struct lowlat_buffer *buffer,
                        int64_t timeout_ns) {
    struct lowlat_channel *channel = member_to_claim(stripe)->channel;

    if (!stripe->out.started || !lowlat_ring_has_buffer(&channel->ring) || has_ended(stripe)) {
        int result = lowlat_wait_in_slices(stripe, lowlat_find_room, timeout_ns);
        if (result != 0)
            return result;
    }
    return lowlat_claim(channel, NULL, buffer, 0);
}

static bool is_from(const struct lowlat_channel *channel, const struct lowlat_buffer *buffer) {
    return (uintptr_t)buffer->data - (uintptr_t)channel->memory < channel->memory_size;
}

static int check_buffer(struct lowlat_channel *channel, struct lowlat_buffer *buffer) {
    // The channel refuses these two, in its own words.
    if (!buffer->data || buffer->length > channel->ring.slot_size)
        return lowlat_send(channel, buffer, 1);
    if (!is_from(channel, buffer))
        return lowlat_fail(EINVAL, "a stripe sends its buffers in the order in which they were "
                                   "claimed, and it is another's turn");
    if (lowlat_is_marker(buffer->data, buffer->length))
        return lowlat_fail(EINVAL,
                           "a message of %u bytes that starts as a stripe's marker does cannot be "
                           "sent; give it another length",
                           buffer->length);
    return 0;
}

int lowlat_stripe_send(struct lowlat_stripe *stripe, struct lowlat_buffer *buffers, size_t count) {
    struct lowlat_flow *out = &stripe->out;
    uint32_t place = out->turn;

    if (out->fault.member)
        return fail_ended(stripe);
    for (size_t i = 0; i < count; i++, place = lowlat_place_after(stripe, place)) {
        int result = check_buffer(stripe->members[place].channel, &buffers[i]);
        if (result != 0)
            return result;
    }
    // One at a time, so that a sender that is killed leaves no gap.
    for (size_t i = 0; i < count; i++, out->turn = lowlat_place_after(stripe, out->turn)) {
        struct lowlat_member *member = &stripe->members[out->turn];

        lowlat_send(member->channel, &buffers[i], 1);
        member->sends++;
        buffers[i].sequence = (uint32_t)out->messages++;
    }
    return 0;
}

void lowlat_stripe_discard(struct lowlat_stripe *stripe, struct lowlat_buffer *buffer) {
    LOWLAT_EACH_MEMBER(stripe, member) {
        if (is_from(member->channel, buffer))
            lowlat_discard(member->channel, buffer);
    }
}

static int await_confirmations(struct lowlat_stripe *stripe, int64_t slice_ns) {
    while (lowlat_count_confirmed(stripe) != stripe->out.messages) {
        struct lowlat_member *member = stripe->members;

        if (has_ended(stripe))
            return fail_ended(stripe);
        while (member->confirmed_sends == member->sends)
            member++;
        // A send that failed is found by the next count.
        int result = lowlat_flush(member->channel, slice_ns);
        if (result != 0 && result != -EIO)
            return after_wait(stripe, member, result);
        slice_ns = 0;
    }
    return 0;
}

int lowlat_stripe_flush(struct lowlat_stripe *stripe, int64_t timeout_ns) {
    return lowlat_wait_in_slices(stripe, await_confirmations, timeout_ns);
}

// With the end marker, a connection that breaks later does not pass for a break in this stream.
void lowlat_finish_sending(struct lowlat_stripe *stripe) {
    struct lowlat_member *member = &stripe->members[stripe->out.turn];

    if (stripe->out.started && !has_ended(stripe) && lowlat_ring_can_claim(&member->channel->ring))
        send_marker(stripe, member, LOWLAT_MARKER_END, 0);
}
