/* SPDX-License-Identifier: MIT */
/* Part of <lowlat/ring.h>, which is the one to include: receiving and releasing. */
#ifndef LOWLAT_RING_RX_H
#define LOWLAT_RING_RX_H

#include <lowlat/ring_state.h>

/* Copies the next tagged descriptor. Returns whether all of it had arrived. */
LOWLAT_INLINE bool lowlat_ring_look(const struct lowlat_ring *ring, struct lowlat_words *words) {
    words->wide = lowlat_ring_is_wide(ring);
    lowlat_words_load(words, lowlat_ring_rx_cell(ring, ring->rx_next));
    return lowlat_words_are_whole(words, ring->rx_next, ring->mask);
}

LOWLAT_INLINE bool lowlat_ring_is_published(const struct lowlat_ring *ring) {
    const struct lowlat_rx_descriptor *cell = lowlat_ring_rx_cell(ring, ring->rx_next);
    return lowlat_shared_load(&cell->sequence) == ring->rx_next; /* (A) */
}

LOWLAT_INLINE bool lowlat_ring_can_receive(const struct lowlat_ring *ring) {
    struct lowlat_words words = {{0}, false};
    return lowlat_ring_is_published(ring) &&
           (!lowlat_ring_is_tagged(ring) || lowlat_ring_look(ring, &words));
}

LOWLAT_INLINE bool lowlat_ring_receive_tagged(struct lowlat_ring *ring,
                                              struct lowlat_message *message) {
    uint8_t *copy = ring->rx_copies + (size_t)(ring->rx_next & ring->mask) * ring->inline_room;
    struct lowlat_words words = {{0}, false};

    if (!lowlat_ring_look(ring, &words))
        return false;
    ring->rx_next++;
    lowlat_words_unpack(&words, message);
    LOWLAT_EACH_WORD(&words, LOWLAT_HEAD_WORDS, 1) {
        memcpy(copy + (i - LOWLAT_HEAD_WORDS) * sizeof(uint64_t), &words.at[i], sizeof(uint64_t));
    }
    message->data = message->flags & LOWLAT_RX_INLINE
                        ? copy
                        : ring->rx_slots + (size_t)message->slot * ring->stride;
    return true;
}

LOWLAT_INLINE bool lowlat_ring_receive(struct lowlat_ring *ring, struct lowlat_message *message) {
    const struct lowlat_rx_descriptor *cell = lowlat_ring_rx_cell(ring, ring->rx_next);

    if (!lowlat_ring_is_published(ring))
        return false;
    if (lowlat_ring_is_tagged(ring))
        return lowlat_ring_receive_tagged(ring, message);
    message->sequence = ring->rx_next++;
    message->length = cell->length;
    message->slot = cell->slot;
    message->flags = cell->flags;
    message->lost_before = cell->lost_before;
    message->sender = cell->sender;
    message->arrival_ns = cell->arrival_ns;
    message->data = message->flags & LOWLAT_RX_INLINE
                        ? (const uint8_t *)cell + ring->inline_offset
                        : ring->rx_slots + (size_t)message->slot * ring->stride;
    return true;
}

LOWLAT_INLINE bool lowlat_ring_holds(const struct lowlat_ring *ring, uint32_t sequence) {
    return sequence - ring->rx_released < ring->rx_next - ring->rx_released &&
           lowlat_settled_load(&ring->marks[sequence & ring->mask]) != sequence;
}

/* Ask after reading a held message: whether the peer may have written over its slot by then. */
LOWLAT_INLINE bool lowlat_ring_overrun(const struct lowlat_ring *ring, uint32_t sequence) {
    lowlat_acquire_fence(); /* (G) */
    return (int32_t)(lowlat_shared_load(&ring->rx_progress->rx_intact) - sequence) > 0;
}

LOWLAT_INLINE void lowlat_ring_put_slot(struct lowlat_ring *ring, uint32_t slot) {
    if (!ring->shared_slots || --ring->slot_users[slot] == 0)
        ring->free_slots[ring->free_count++] = slot;
}

/* Releases a held message. Any order will do. */
LOWLAT_INLINE void lowlat_ring_release(struct lowlat_ring *ring, uint32_t sequence) {
    uint32_t cursor = ring->rx_released;

    lowlat_shared_store(&ring->marks[sequence & ring->mask], sequence); /* (B) */
    if (sequence != cursor)
        return;
    do {
        if (ring->shared_slots)
            lowlat_ring_put_slot(ring,
                                 lowlat_settled_load(&lowlat_ring_rx_cell(ring, cursor)->slot));
        cursor++;
    } while (cursor != ring->rx_next &&
             lowlat_settled_load(&ring->marks[cursor & ring->mask]) == cursor);
    ring->rx_released = cursor;
    lowlat_shared_store(&ring->release->rx_released, cursor); /* (B) */
}

/*
 * Releases the oldest held message, if no later one is released, without reading shared memory.
 * Tagged words that were found whole need no (B); a payload that was read from its slot needs
 * lowlat_release_fence() first.
 */
LOWLAT_INLINE void lowlat_ring_release_oldest(struct lowlat_ring *ring, uint32_t slot) {
    uint32_t sequence = ring->rx_released++;

    lowlat_bare_store(&ring->marks[sequence & ring->mask], sequence);
    lowlat_bare_store(&ring->release->rx_released, ring->rx_released);
    if (ring->shared_slots)
        lowlat_ring_put_slot(ring, slot);
}

#endif
