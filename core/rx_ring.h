/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The engine's end of the RX ring. Letters name the barrier pairs of <lowlat/abi/memory.h>. */
#ifndef LOWLAT_CORE_RX_RING_H
#define LOWLAT_CORE_RX_RING_H

#include "engine.h"

/* Makes a cell's words differ from any that the number @coming could bring. */
void lowlat_tagged_clear(const struct lowlat_engine *engine, void *cell, __u32 coming);

/* Writes all but the sequence number. */
void lowlat_tagged_describe(const struct lowlat_engine *engine,
			    struct lowlat_rx_descriptor descriptor, const __u8 *payload);

static inline __u32 least(__u32 a, __u32 b)
{
	return a < b ? a : b;
}

static inline bool is_lossless(const struct lowlat_engine *engine)
{
	return engine->settings.wire == LOWLAT_WIRE_LOOP || engine->settings.wire == LOWLAT_WIRE_RC;
}

static inline bool has_spares(const struct lowlat_engine *engine)
{
	return engine->spares.slots;
}

static inline __u8 *memory_at(const struct lowlat_engine *engine, __u64 offset)
{
	return (__u8 *)engine->control + offset;
}

static inline struct lowlat_rx_cell *rx_cell(const struct lowlat_engine *engine, __u32 sequence)
{
	return (void *)(engine->rx_cells + (sequence & engine->mask) * engine->layout.cell_size);
}

static inline __u32 room_in_cell(const struct lowlat_engine *engine, bool tagged)
{
	return tagged ? engine->layout.cell_size - sizeof(struct lowlat_rx_descriptor) :
			LOWLAT_INLINE_ROOM;
}

static inline __u32 inline_room(const struct lowlat_engine *engine)
{
	return room_in_cell(engine, engine->tagged);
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
	/* Pairs with read_backlog(), which must not find it ahead of rx_shown. */
	lowlat_store_release(&engine->rx_released, cursor);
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
		lowlat_store(&rx_cell(engine, sequence)->descriptor.length, 0);
}

/* Writes all but the sequence number. */
static __always_inline void rx_describe(struct lowlat_rx_cell *cell,
					struct lowlat_rx_descriptor descriptor, const __u8 *payload)
{
	/* A fixed size is two moves; no slot or descriptor is smaller. */
	if (likely(descriptor.length <= LOWLAT_INLINE_ROOM)) {
		memcpy(cell->payload, payload, LOWLAT_INLINE_ROOM);
		descriptor.flags |= LOWLAT_RX_INLINE;
	}
	cell->descriptor.length = descriptor.length;
	cell->descriptor.slot = descriptor.slot;
	cell->descriptor.flags = descriptor.flags;
	cell->descriptor.lost_before = descriptor.lost_before;
	if (descriptor.sender)
		cell->descriptor.sender = descriptor.sender;
	cell->descriptor.arrival_ns = descriptor.arrival_ns;
}

static inline struct lowlat_rx_descriptor rx_next(const struct lowlat_engine *engine, __u32 slot,
						  __u32 length, __u64 now, __u32 sender)
{
	return (struct lowlat_rx_descriptor){
		.sequence = engine->rx_head,
		.length = length,
		.slot = slot,
		.flags = engine->rx_next_flags,
		.lost_before = engine->rx_lost_before,
		.sender = sender,
		.arrival_ns = now,
	};
}

/* Fills the next descriptor. Returns the record to complete. */
static __always_inline struct lowlat_delivery *rx_fill(struct lowlat_engine *engine, __u32 slot,
						       __u32 length, const __u8 *payload, __u64 now,
						       __u32 sender)
{
	struct lowlat_delivery *delivery = delivery_of(engine, engine->rx_head);

	/* Made in each branch, or the one that is passed on would put both on the stack. */
	if (unlikely(engine->tagged))
		lowlat_tagged_describe(engine, rx_next(engine, slot, length, now, sender), payload);
	else
		rx_describe(rx_cell(engine, engine->rx_head),
			    rx_next(engine, slot, length, now, sender), payload);
	engine->rx_lost_before = 0;
	engine->rx_next_flags = 0;
	engine->rx_head++;
	delivery->slot = slot;
	return delivery;
}

static inline void rx_show_next(struct lowlat_engine *engine)
{
	__u32 sequence = engine->rx_shown;
	struct lowlat_rx_cell *cell = rx_cell(engine, sequence);

	lowlat_store_release(&cell->descriptor.sequence, sequence);	/* (A) */
	lowlat_store(&engine->rx_shown, sequence + 1);
}

#endif
