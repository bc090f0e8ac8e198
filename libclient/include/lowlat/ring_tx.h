/* SPDX-License-Identifier: MIT */
/* Part of <lowlat/ring.h>, which is the one to include: claiming, sending and forwarding. */
#ifndef LOWLAT_RING_TX_H
#define LOWLAT_RING_TX_H

#include <lowlat/ring_rx.h>

LOWLAT_INLINE uint32_t *lowlat_ring_tx_hold(const struct lowlat_ring *ring, uint32_t sequence) {
    return &ring->tx_holds[2 * (size_t)(sequence & ring->mask)];
}

/* Takes back what finished sends held. It costs a cache miss, so it is done only at need. */
LOWLAT_INLINE void lowlat_ring_reclaim(struct lowlat_ring *ring) {
    uint32_t done = lowlat_shared_load(&ring->tx_progress->tx_done); /* (D) */

    /* With shared slots, what a send holds is given back by the release of its message. */
    if (ring->shared_slots && done - ring->tx_done <= ring->tx_next - ring->tx_done)
        ring->tx_done = done;
    for (; !ring->shared_slots && ring->tx_done != done && ring->tx_done != ring->tx_next;
         ring->tx_done++) {
        const uint32_t *hold = lowlat_ring_tx_hold(ring, ring->tx_done);
        if (hold[0] == LOWLAT_HOLDS_SLOT) {
            lowlat_ring_put_slot(ring, hold[1]);
        } else if (hold[0] == LOWLAT_HOLDS_MESSAGE) {
            ring->forwarding--;
            if (lowlat_ring_holds(ring, hold[1]))
                lowlat_ring_release(ring, hold[1]);
        }
    }
}

LOWLAT_INLINE bool lowlat_ring_has_descriptor(const struct lowlat_ring *ring) {
    return ring->tx_next + ring->claimed - ring->tx_done <= ring->mask;
}

LOWLAT_INLINE bool lowlat_ring_has_buffer(const struct lowlat_ring *ring) {
    return ring->free_count != 0 && lowlat_ring_has_descriptor(ring);
}

LOWLAT_INLINE bool lowlat_ring_can_claim(struct lowlat_ring *ring) {
    if (!lowlat_ring_has_buffer(ring))
        lowlat_ring_reclaim(ring);
    return lowlat_ring_has_buffer(ring);
}

/* The two halves of lowlat_ring_take_buffer(). */
LOWLAT_INLINE uint32_t lowlat_ring_take_slot(struct lowlat_ring *ring) {
    uint32_t slot = ring->free_slots[--ring->free_count];

    ring->claimed++;
    if (ring->shared_slots)
        ring->slot_users[slot] = 1;
    return slot;
}

LOWLAT_INLINE void lowlat_ring_fill_buffer(const struct lowlat_ring *ring,
                                           const struct lowlat_message *request, uint32_t slot,
                                           struct lowlat_buffer *buffer) {
    buffer->data = ring->tx_slots + (size_t)slot * ring->stride;
    buffer->capacity = ring->slot_size;
    buffer->length = 0;
    buffer->slot = slot;
    buffer->flags = request ? LOWLAT_TX_REPLY : 0;
    buffer->answers = request ? request->sequence : 0;
    buffer->destination = request ? request->sender : 0;
}

/* As lowlat_ring_claim(), once lowlat_ring_has_buffer(). */
LOWLAT_INLINE void lowlat_ring_take_buffer(struct lowlat_ring *ring,
                                           const struct lowlat_message *request,
                                           struct lowlat_buffer *buffer) {
    lowlat_ring_fill_buffer(ring, request, lowlat_ring_take_slot(ring), buffer);
}

/* Claims a TX slot, for a reply to `request` or, if that is null, for a message of its own. */
LOWLAT_INLINE bool lowlat_ring_claim(struct lowlat_ring *ring, const struct lowlat_message *request,
                                     struct lowlat_buffer *buffer) {
    if (!lowlat_ring_can_claim(ring))
        return false;
    lowlat_ring_take_buffer(ring, request, buffer);
    return true;
}

LOWLAT_INLINE void lowlat_ring_discard(struct lowlat_ring *ring,
                                       const struct lowlat_buffer *buffer) {
    ring->claimed--;
    lowlat_ring_put_slot(ring, buffer->slot);
}

LOWLAT_INLINE void lowlat_ring_write(const struct lowlat_ring *ring, uint32_t sequence,
                                     const struct lowlat_buffer *buffer, const void *payload) {
    struct lowlat_tx_descriptor *cell = lowlat_ring_tx_cell(ring, sequence);
    uint8_t *room = (uint8_t *)cell + ring->inline_offset;
    uint32_t length = buffer->length, slot = buffer->slot, flags = buffer->flags;
    uint32_t answers = buffer->answers, destination = buffer->destination;

    if (length <= ring->inline_room) {
        /* Whole blocks need no call to memcpy(); strides and the room are multiples of 32. */
        memcpy(room, payload, 32);
        for (uint32_t at = 32; at < length; at += 32)
            memcpy(room + at, (const uint8_t *)payload + at, 32);
        flags |= LOWLAT_TX_INLINE;
    }
    cell->length = length;
    cell->slot = slot;
    cell->flags = flags;
    cell->answers = answers;
    cell->destination = destination;
    lowlat_shared_store(&cell->sequence, sequence); /* (C) */
}

LOWLAT_INLINE void lowlat_ring_write_tagged(const struct lowlat_ring *ring, uint32_t sequence,
                                            const struct lowlat_buffer *buffer,
                                            const void *payload) {
    struct lowlat_words words = {{0}, lowlat_ring_is_wide(ring)};
    uint32_t flags = buffer->flags;

    if (buffer->length <= ring->inline_room && !(flags & LOWLAT_TX_RX_SLOT)) {
        flags |= LOWLAT_TX_INLINE;
        LOWLAT_EACH_WORD(&words, LOWLAT_HEAD_WORDS, 1) {
            size_t at = (i - LOWLAT_HEAD_WORDS) * sizeof(uint64_t);
            if (at < buffer->length)
                memcpy(&words.at[i], (const uint8_t *)payload + at, sizeof(uint64_t));
        }
    }
    lowlat_words_pack(&words, sequence, ring->mask, buffer, flags);
    if (!(flags & LOWLAT_TX_RX_SLOT))
        lowlat_release_fence(); /* (C), and the engine fills an inline send's slot after we did */
    lowlat_words_store(&words, lowlat_ring_tx_cell(ring, sequence));
}

LOWLAT_INLINE void lowlat_ring_note_send(const struct lowlat_ring *ring, uint32_t sequence,
                                         uint32_t holds, uint32_t held) {
    if (!ring->shared_slots) {
        uint32_t *hold = lowlat_ring_tx_hold(ring, sequence);
        hold[0] = holds;
        hold[1] = held;
    }
}

LOWLAT_INLINE void lowlat_ring_publish(const struct lowlat_ring *ring, uint32_t sequence,
                                       const struct lowlat_buffer *buffer, const void *payload,
                                       uint32_t holds, uint32_t held) {
    if (lowlat_ring_is_tagged(ring))
        lowlat_ring_write_tagged(ring, sequence, buffer, payload);
    else
        lowlat_ring_write(ring, sequence, buffer, payload);
    lowlat_ring_note_send(ring, sequence, holds, held);
}

/*
 * Sends claimed buffers, whose lengths must not pass their capacity. This fixes their TX order.
 *
 * The first is published last: a poller that followed close behind would take each line while it
 * was half written. And a CPU overlaps the misses of stores only if they are close together, so the
 * other lines are all touched first.
 */
LOWLAT_INLINE void lowlat_ring_send_all(struct lowlat_ring *ring,
                                        const struct lowlat_buffer *buffers, uint32_t count) {
    uint32_t first = ring->tx_next;

    if (count > 1) {
        const struct lowlat_ring copy = *ring; /* which no store can alias */
        for (uint32_t i = 1; i < count; i++)
            *(volatile uint32_t *)&lowlat_ring_tx_cell(&copy, first + i)->length = 0;
        for (uint32_t i = 1; i < count; i++)
            lowlat_ring_publish(&copy, first + i, &buffers[i], buffers[i].data, LOWLAT_HOLDS_SLOT,
                                buffers[i].slot);
    }
    lowlat_ring_publish(ring, first, buffers, buffers->data, LOWLAT_HOLDS_SLOT, buffers->slot);
    ring->tx_next = first + count;
    ring->claimed -= count;
}

LOWLAT_INLINE void lowlat_ring_send(struct lowlat_ring *ring, const struct lowlat_buffer *buffer) {
    lowlat_ring_send_all(ring, buffer, 1);
}

/* A tagged inline send passes through a slot, and the peer may be writing to an RX slot. */
LOWLAT_INLINE bool lowlat_ring_forwards_by_copy(const struct lowlat_ring *ring, uint32_t length) {
    return lowlat_ring_is_tagged(ring) && !ring->shared_slots && length <= ring->inline_room;
}

LOWLAT_INLINE bool lowlat_ring_forward_copy(struct lowlat_ring *ring,
                                            const struct lowlat_message *message) {
    struct lowlat_buffer reply;

    if (!lowlat_ring_claim(ring, message, &reply))
        return false;
    reply.length = message->length;
    lowlat_ring_publish(ring, ring->tx_next++, &reply, message->data, LOWLAT_HOLDS_SLOT,
                        reply.slot);
    ring->claimed--;
    lowlat_ring_release(ring, message->sequence);
    return true;
}

LOWLAT_INLINE bool lowlat_ring_forward_slot(struct lowlat_ring *ring,
                                            const struct lowlat_message *message) {
    bool borrowed = !ring->shared_slots && message->length > ring->inline_room;
    struct lowlat_buffer reply;

    if (!lowlat_ring_has_descriptor(ring))
        lowlat_ring_reclaim(ring);
    if (!lowlat_ring_has_descriptor(ring))
        return false;

    reply.length = message->length;
    reply.slot = message->slot;
    reply.flags = LOWLAT_TX_REPLY | LOWLAT_TX_RX_SLOT;
    reply.answers = message->sequence;
    reply.destination = message->sender;
    lowlat_ring_publish(ring, ring->tx_next++, &reply, message->data,
                        borrowed ? LOWLAT_HOLDS_MESSAGE : LOWLAT_HOLDS_NOTHING, message->sequence);
    if (ring->shared_slots)
        ring->slot_users[message->slot]++;
    if (borrowed)
        ring->forwarding++;
    else
        lowlat_ring_release(ring, message->sequence);
    return true;
}

/*
 * Sends a held message's own bytes as its reply. If the NIC has to read them from their slot, the
 * message stays held until a lowlat_ring_reclaim() finds the send done. So reclaim before each
 * receive while ring->forwarding is not 0, or the RX ring can fill up.
 */
LOWLAT_INLINE bool lowlat_ring_forward(struct lowlat_ring *ring,
                                       const struct lowlat_message *message) {
    if (!lowlat_ring_is_tagged(ring)) /* compiled apart, which spares it the other form's spills */
        return lowlat_ring_forward_slot(ring, message);
    if (lowlat_ring_forwards_by_copy(ring, message->length))
        return lowlat_ring_forward_copy(ring, message);
    return lowlat_ring_forward_slot(ring, message);
}

#endif
