/* SPDX-License-Identifier: MIT */
/*
 * The client's half of the rings, for C, C++ and CUDA. Nothing here waits, allocates or calls the
 * system; most applications want <lowlat/client.h>, which adds that. One thread at a time may use
 * a ring. Letters name the barrier pairs of <lowlat/abi/memory.h>.
 */
#ifndef LOWLAT_RING_H
#define LOWLAT_RING_H

#include <lowlat/abi/memory.h>
#include <lowlat/message.h>
#include <lowlat/ordering.h>
#include <lowlat/words.h>
#include <stdbool.h>
#include <stddef.h>
#include <string.h>

/* Private to this header; it may change between releases. */
struct lowlat_ring {
    uint8_t *rx_cells, *tx_cells, *rx_slots, *tx_slots;
    uint32_t *marks;
    const struct lowlat_status_line *status;
    const struct lowlat_rx_progress_line *rx_progress;
    const struct lowlat_tx_progress_line *tx_progress;
    const struct lowlat_kick_line *kick;
    struct lowlat_release_line *release;
    struct lowlat_wait_line *wait;

    uint32_t mask, cell_size, inline_offset, inline_room, slots, slot_size, stride;
    uint32_t kicks; /* the kicks that this channel's poller may ever want */
    bool shared_slots;
    bool tagged; /* LOWLAT_REQUIRED_TAGGED_WORDS */

    uint32_t rx_next, rx_released;
    uint32_t tx_next, tx_done;
    uint32_t claimed;    /* buffers not yet sent; each has a descriptor set aside */
    uint32_t forwarding; /* messages that stay held until their send is done */
    uint32_t ticket;

    uint32_t free_count;
    uint32_t *free_slots;
    uint32_t *slot_users; /* with shared slots: the buffers and messages that name each */
    uint32_t *tx_holds;   /* for each send: LOWLAT_HOLDS_*, then a slot or a sequence number */
    uint8_t *rx_copies;   /* with tagged words: each descriptor's payload, without the tags */
};

enum { LOWLAT_HOLDS_NOTHING, LOWLAT_HOLDS_SLOT, LOWLAT_HOLDS_MESSAGE };

LOWLAT_INLINE const struct lowlat_ring_pair *lowlat_ring_pair_of(const void *memory) {
    const struct lowlat_header *header = (const struct lowlat_header *)memory;
    return (const struct lowlat_ring_pair *)((const uint8_t *)memory + header->ring_pairs_offset);
}

LOWLAT_INLINE bool lowlat_ring_understands(const void *memory) {
    const struct lowlat_header *header = (const struct lowlat_header *)memory;
    uint32_t known = LOWLAT_REQUIRED_SHARED_SLOTS;

    if ((header->descriptor_size == LOWLAT_NARROW_WORDS * sizeof(uint64_t) ||
         header->descriptor_size == LOWLAT_WIDE_WORDS * sizeof(uint64_t)) &&
        header->inline_offset == LOWLAT_HEAD_WORDS * sizeof(uint64_t) &&
        header->inline_room == header->descriptor_size - header->inline_offset)
        known |= LOWLAT_REQUIRED_TAGGED_WORDS;
    return header->magic == LOWLAT_MEMORY_MAGIC && header->abi_version == LOWLAT_ABI_VERSION &&
           header->descriptor_format == LOWLAT_DESCRIPTOR_FORMAT_1 &&
           (header->required_features & ~known) == 0;
}

/* How many words of private memory lowlat_ring_init() needs. */
LOWLAT_INLINE size_t lowlat_ring_scratch_words(const void *memory) {
    const struct lowlat_header *header = (const struct lowlat_header *)memory;
    const struct lowlat_ring_pair *pair = lowlat_ring_pair_of(memory);
    size_t copy = header->required_features & LOWLAT_REQUIRED_TAGGED_WORDS
                      ? header->inline_room / sizeof(uint32_t)
                      : 0;
    return 2 * (size_t)pair->slots + (2 + copy) * pair->descriptors;
}

LOWLAT_INLINE const struct lowlat_rx_descriptor *lowlat_ring_rx_cell(const struct lowlat_ring *ring,
                                                                     uint32_t sequence) {
    size_t offset = (size_t)(sequence & ring->mask) * ring->cell_size;
    return (const struct lowlat_rx_descriptor *)(ring->rx_cells + offset);
}

LOWLAT_INLINE struct lowlat_tx_descriptor *lowlat_ring_tx_cell(const struct lowlat_ring *ring,
                                                               uint32_t sequence) {
    size_t offset = (size_t)(sequence & ring->mask) * ring->cell_size;
    return (struct lowlat_tx_descriptor *)(ring->tx_cells + offset);
}

LOWLAT_INLINE void lowlat_ring_init_slots(struct lowlat_ring *ring, uint32_t kept) {
    memset(ring->slot_users, 0, ring->slots * sizeof(uint32_t));
    for (uint32_t i = 0; ring->shared_slots && i < kept; i++)
        ring->slot_users[lowlat_ring_rx_cell(ring, ring->rx_next + i)->slot]++;
    for (uint32_t slot = ring->slots; slot-- > 0;)
        if (ring->slot_users[slot] == 0)
            ring->free_slots[ring->free_count++] = slot;
}

/* Sets every pointer, for a processor that sees `memory` at `base`. It follows none of them. */
LOWLAT_INLINE void lowlat_ring_place(struct lowlat_ring *ring, const void *memory, uint8_t *base,
                                     uint32_t *scratch) {
    const struct lowlat_header *header = (const struct lowlat_header *)memory;
    const struct lowlat_ring_pair *pair = lowlat_ring_pair_of(memory);

    ring->rx_cells = base + pair->rx_descriptors_offset;
    ring->tx_cells = base + pair->tx_descriptors_offset;
    ring->rx_slots = base + pair->rx_slots_offset;
    ring->tx_slots = base + pair->tx_slots_offset;
    ring->marks = (uint32_t *)(base + pair->rx_marks_offset);
    ring->status = (const struct lowlat_status_line *)(base + header->status_offset);
    ring->rx_progress = (const struct lowlat_rx_progress_line *)(base + pair->rx_progress_offset);
    ring->tx_progress = (const struct lowlat_tx_progress_line *)(base + pair->tx_progress_offset);
    ring->kick = (const struct lowlat_kick_line *)(base + pair->kick_offset);
    ring->release = (struct lowlat_release_line *)(base + pair->release_offset);
    ring->wait = (struct lowlat_wait_line *)(base + pair->wait_offset);
    ring->free_slots = scratch;
    ring->slot_users = scratch + pair->slots;
    ring->tx_holds = ring->slot_users + pair->slots;
    ring->rx_copies = (uint8_t *)(ring->tx_holds + 2 * (size_t)pair->descriptors);
}

/* Once for each attach, on memory that lowlat_ring_understands(). */
LOWLAT_INLINE void lowlat_ring_init(struct lowlat_ring *ring, void *memory, uint32_t *scratch) {
    const struct lowlat_header *header = (const struct lowlat_header *)memory;
    const struct lowlat_ring_pair *pair = lowlat_ring_pair_of(memory);

    memset(ring, 0, sizeof(*ring));
    lowlat_ring_place(ring, memory, (uint8_t *)memory, scratch);
    ring->mask = pair->descriptors - 1;
    ring->cell_size = header->descriptor_size;
    ring->inline_offset = header->inline_offset;
    ring->inline_room = header->inline_room;
    ring->slots = pair->slots;
    ring->slot_size = pair->slot_size;
    ring->stride = pair->slot_stride;
    ring->shared_slots = (header->required_features & LOWLAT_REQUIRED_SHARED_SLOTS) != 0;
    ring->tagged = (header->required_features & LOWLAT_REQUIRED_TAGGED_WORDS) != 0;
    ring->kicks = LOWLAT_KICK_ON_SEND | LOWLAT_KICK_ON_RELEASE;
    if (header->optional_features & LOWLAT_OPTIONAL_DROPS_WHEN_FULL)
        ring->kicks = LOWLAT_KICK_ON_SEND;
    if (header->optional_features & LOWLAT_OPTIONAL_ALWAYS_HOT)
        ring->kicks = 0;

    ring->rx_next = ring->rx_released = pair->rx_first;
    ring->tx_next = pair->tx_first;
    ring->tx_done = lowlat_shared_load(&ring->tx_progress->tx_done); /* (D) */
    /* Any sends between the two are the last client's, and hold nothing of ours. */
    memset(ring->tx_holds, 0, 2 * (size_t)pair->descriptors * sizeof(uint32_t));
    lowlat_ring_init_slots(ring, pair->rx_kept);
}

LOWLAT_INLINE bool lowlat_ring_is_tagged(const struct lowlat_ring *ring) {
    return __builtin_expect(ring->tagged, 0);
}

LOWLAT_INLINE bool lowlat_ring_is_wide(const struct lowlat_ring *ring) {
    return ring->cell_size == LOWLAT_WIDE_WORDS * sizeof(uint64_t);
}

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
    struct lowlat_words words;
    return lowlat_ring_is_published(ring) &&
           (!lowlat_ring_is_tagged(ring) || lowlat_ring_look(ring, &words));
}

LOWLAT_INLINE bool lowlat_ring_receive_tagged(struct lowlat_ring *ring,
                                              struct lowlat_message *message) {
    uint8_t *copy = ring->rx_copies + (size_t)(ring->rx_next & ring->mask) * ring->inline_room;
    struct lowlat_words words;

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

/* Sends a held message's own bytes as its reply, and releases it once they have left. */
LOWLAT_INLINE bool lowlat_ring_forward(struct lowlat_ring *ring,
                                       const struct lowlat_message *message) {
    if (!lowlat_ring_is_tagged(ring)) /* compiled apart, which spares it the other form's spills */
        return lowlat_ring_forward_slot(ring, message);
    if (lowlat_ring_forwards_by_copy(ring, message->length))
        return lowlat_ring_forward_copy(ring, message);
    return lowlat_ring_forward_slot(ring, message);
}

/* Ask after a batch of sends or releases, with LOWLAT_KICK_ON_* for what was done. */
LOWLAT_INLINE bool lowlat_ring_must_kick(const struct lowlat_ring *ring, uint32_t done) {
    if ((done & ring->kicks) == 0)
        return false;
    lowlat_full_fence(); /* (E) */
    return (lowlat_shared_load(&ring->kick->kick_wanted) & done) != 0;
}

/* Asks for one notification of LOWLAT_WAIT_* events. Returns false if one has already happened. */
LOWLAT_INLINE bool lowlat_ring_arm(struct lowlat_ring *ring, uint32_t events) {
    lowlat_shared_store(&ring->wait->events, events);
    lowlat_shared_store(&ring->wait->rx_next, ring->rx_next);
    lowlat_shared_store(&ring->wait->tx_done, ring->tx_done);
    lowlat_shared_store(&ring->wait->ticket, ++ring->ticket);
    lowlat_full_fence(); /* (F) */
    if (events & LOWLAT_WAIT_RX && lowlat_ring_can_receive(ring))
        return false;
    return (events & LOWLAT_WAIT_TX) == 0 ||
           lowlat_shared_load(&ring->tx_progress->tx_done) == ring->tx_done;
}

#endif
