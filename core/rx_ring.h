/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The engine's end of the RX ring. Letters name the barrier pairs of <lowlat/abi/memory.h>. */
#ifndef LOWLAT_CORE_RX_RING_H
#define LOWLAT_CORE_RX_RING_H

#include "engine.h"

static inline __u32 least(__u32 a, __u32 b)
{
	return a < b ? a : b;
}

static inline __u8 *memory_at(const struct lowlat_engine *engine, __u64 offset)
{
	return (__u8 *)engine->control + offset;
}

static inline __u8 *rx_slot(const struct lowlat_engine *engine, __u32 slot)
{
	return engine->rx_slots + (__u64)slot * engine->layout.pair.slot_stride;
}

static inline struct lowlat_delivery *delivery_of(const struct lowlat_engine *engine,
						  __u32 sequence)
{
	return &engine->deliveries[sequence & engine->mask];
}

static inline __u32 *mark_of(const struct lowlat_engine *engine, __u32 sequence)
{
	return (__u32 *)memory_at(engine, engine->layout.pair.rx_marks_offset) +
	       (sequence & engine->mask);
}

/* Unlike the cursor, a mark also shows a release that came out of order. */
static inline bool rx_is_released(const struct lowlat_engine *engine, __u32 sequence)
{
	return lowlat_load_acquire(mark_of(engine, sequence)) == sequence;	/* (B) */
}

static inline void rx_set_intact(struct lowlat_engine *engine, __u32 sequence)
{
	engine->rx_intact = sequence;
	lowlat_store_release(&engine->control->rx_progress.rx_intact, sequence);	/* (G) */
}

/* Reading the client's cursor costs a cache miss, so it is done only when the answer matters. */
static inline void rx_refresh_released(struct lowlat_engine *engine)
{
	__u32 cursor = lowlat_load_acquire(&engine->control->release.rx_released);	/* (B) */
	__u32 old = engine->rx_released;

	if (cursor - old > engine->rx_shown - old)
		return;
	if (engine->rx_intact - old < cursor - old)
		rx_set_intact(engine, cursor);
	if (engine->rx_judged - old < cursor - old)
		engine->rx_judged = cursor;
	lowlat_store(&engine->rx_released, cursor);
}

/* As far as the engine knows. */
static inline __u32 rx_room(const struct lowlat_engine *engine)
{
	return engine->settings.slots - (engine->rx_head - engine->rx_released);
}

static inline bool rx_has_room(struct lowlat_engine *engine)
{
	if (likely(rx_room(engine)))
		return true;
	rx_refresh_released(engine);
	return rx_room(engine);
}

/*
 * Takes the lines of the next @count free descriptors from the client's cache. A CPU overlaps the
 * misses of stores that are this close together; filling descriptors, it would pay for each in
 * turn. A prefetch will not do: some CPUs ignore it for a line that they already share.
 */
static inline void rx_reserve(struct lowlat_engine *engine, __u32 count)
{
	__u32 sequence;

	for (sequence = engine->rx_head; count; count--, sequence++)
		lowlat_store(&engine->rx_cells[sequence & engine->mask].descriptor.length, 0);
}

/* Fills a descriptor but for its sequence number. */
static inline void rx_describe(struct lowlat_rx_cell *cell, __u32 slot, __u32 length,
			       const __u8 *payload, __u64 now, __u32 flags, __u32 lost_before)
{
	/* A fixed size is two moves; no slot or descriptor is smaller. */
	if (likely(length <= LOWLAT_INLINE_ROOM)) {
		memcpy(cell->payload, payload, LOWLAT_INLINE_ROOM);
		flags |= LOWLAT_RX_INLINE;
	}
	cell->descriptor.length = length;
	cell->descriptor.slot = slot;
	cell->descriptor.flags = flags;
	cell->descriptor.lost_before = lost_before;
	cell->descriptor.arrival_ns = now;
}

/* Fills the next descriptor. Returns the record to complete. */
static inline struct lowlat_delivery *rx_fill(struct lowlat_engine *engine, __u32 slot,
					      __u32 length, const __u8 *payload, __u64 now)
{
	struct lowlat_delivery *delivery = delivery_of(engine, engine->rx_head);

	rx_describe(&engine->rx_cells[engine->rx_head & engine->mask], slot, length, payload, now,
		    engine->rx_next_flags, engine->rx_lost_before);
	engine->rx_lost_before = 0;
	engine->rx_next_flags = 0;
	engine->rx_head++;
	delivery->slot = slot;
	return delivery;
}

static inline void rx_show_next(struct lowlat_engine *engine)
{
	__u32 sequence = engine->rx_shown;
	struct lowlat_rx_cell *cell = &engine->rx_cells[sequence & engine->mask];

	lowlat_store_release(&cell->descriptor.sequence, sequence);	/* (A) */
	lowlat_store(&engine->rx_shown, sequence + 1);
}

#endif
