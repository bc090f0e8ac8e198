/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The engine's end of the RX ring. Letters name the barrier pairs of <lowlat/abi/memory.h>. */
#ifndef LOWLAT_CORE_RX_H
#define LOWLAT_CORE_RX_H

#include "core/ring/phase.h"

static inline __u8 *rx_slot(const struct lowlat_rx_ring *rx, __u32 slot)
{
	return slot_at(&rx->memory, slot);
}

static inline struct lowlat_delivery *rx_delivery(const struct lowlat_rx_ring *rx, __u32 sequence)
{
	return &rx->deliveries[sequence & rx->memory.mask];
}

/* Whether rx_delivery() is still of that message, and not of a later one. */
static inline bool rx_remembers(const struct lowlat_rx_ring *rx, __u32 sequence)
{
	return rx->head - 1 - sequence <= rx->memory.mask;
}

/* Unlike the cursor, a mark also shows a release that came out of order. */
static inline bool rx_is_released(const struct lowlat_rx_ring *rx, __u32 sequence)
{
	return lowlat_load_acquire(mark_at(&rx->memory, sequence)) == sequence;	/* (B) */
}

static inline void rx_set_intact(struct lowlat_rx_ring *rx, __u32 sequence)
{
	rx->intact = sequence;
	lowlat_store_release(&rx->progress->rx_intact, sequence);	/* (G) */
}

/* Reading the client's cursor costs a cache miss, so it is done only when the answer matters. */
static inline void rx_refresh_released(struct lowlat_rx_ring *rx)
{
	__u32 cursor = lowlat_load_acquire(&rx->release->rx_released);	/* (B) */
	__u32 old = rx->released;

	if (cursor - old > rx->published - old)
		return;
	if (rx->intact - old < cursor - old)
		rx_set_intact(rx, cursor);
	if (rx->judged - old < cursor - old)
		rx->judged = cursor;
	/* Pairs with read_backlog(), which must not find it ahead of "published". */
	lowlat_store_release(&rx->released, cursor);
}

/* As far as the engine knows. */
static inline __u32 rx_room(const struct lowlat_rx_ring *rx)
{
	return rx->capacity - (rx->head - rx->released);
}

static inline bool rx_has_room(struct lowlat_rx_ring *rx)
{
	if (likely(rx_room(rx)))
		return true;
	rx_refresh_released(rx);
	return rx_room(rx);
}

/*
 * Takes the lines of the next @count free descriptors from the client's cache. A CPU overlaps the
 * misses of stores that are this close together; filling descriptors, it would pay for each in
 * turn. A prefetch will not do: some CPUs ignore it for a line that they already share.
 */
static inline void rx_reserve(struct lowlat_rx_ring *rx, __u32 count)
{
	__u32 sequence;

	for (sequence = rx->head; count; count--, sequence++) {
		struct lowlat_rx_cell *cell = cell_at(&rx->memory, sequence);

		lowlat_store(&cell->descriptor.length, 0);
	}
}

static inline __u32 saturating_sum(__u32 a, __u32 b)
{
	return a + b < a ? ~0U : a + b;
}

/* The next descriptor will say that @count more messages went missing before it. */
static inline void rx_note_missing(struct lowlat_rx_ring *rx, __u32 count)
{
	rx->lost_before = saturating_sum(rx->lost_before, count);
}

static __always_inline void rx_write_plain(struct lowlat_rx_cell *cell,
					   struct lowlat_rx_descriptor descriptor,
					   const __u8 *payload)
{
	/* A fixed size is two moves; no slot or descriptor is smaller. */
	if (likely(descriptor.length <= LOWLAT_INLINE_ROOM)) {
		memcpy(cell->payload, payload, LOWLAT_INLINE_ROOM);
		descriptor.flags |= LOWLAT_RX_INLINE;
	}
	cell->descriptor.slot = descriptor.slot;
	cell->descriptor.flags = descriptor.flags;
	cell->descriptor.lost_before = descriptor.lost_before;
	if (descriptor.sender)
		cell->descriptor.sender = descriptor.sender;
	cell->descriptor.arrival_ns = descriptor.arrival_ns;
}

/* A message for the client. */
struct rx_message {
	const __u8 *payload;
	__u32 length;
	__u32 slot;
	__u32 sender;
	__u64 arrival_ns;
};

/*
 * The one place that fills an RX descriptor. The client sees nothing until rx_publish_next().
 * Returns the engine's own record of the message, for the caller to complete.
 */
static __always_inline struct lowlat_delivery *rx_fill(struct lowlat_rx_ring *rx, bool tagged,
						       struct rx_message message)
{
	struct lowlat_delivery *delivery = rx_delivery(rx, rx->head);
	struct lowlat_rx_cell *cell = cell_at(&rx->memory, rx->head);
	struct lowlat_rx_descriptor descriptor = {
		.sequence = rx->head,
		.length = message.length,
		.slot = message.slot,
		.flags = rx->next_flags,
		.lost_before = rx->lost_before,
		.sender = message.sender,
		.arrival_ns = message.arrival_ns,
	};

	rx->lost_before = 0;
	rx->next_flags = 0;
	rx->head++;
	if (tagged)
		phase_write(&rx->memory, (__u64 *)cell, descriptor, message.payload);
	else
		rx_write_plain(cell, descriptor, message.payload);
	/* A tagged client polls this together with the sequence number, as one word. */
	lowlat_store(&cell->descriptor.length, message.length);
	return delivery;
}

/* The one place that publishes an RX descriptor: the oldest that is filled and not published. */
static inline void rx_publish_next(struct lowlat_rx_ring *rx)
{
	__u32 sequence = rx->published;
	struct lowlat_rx_cell *cell = cell_at(&rx->memory, sequence);

	lowlat_store_release(&cell->descriptor.sequence, sequence);	/* (A) */
	lowlat_store(&rx->published, sequence + 1);
}

#endif
