/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The engine's end of the TX ring, and the port's send queue behind it. */
#ifndef LOWLAT_CORE_TX_RING_H
#define LOWLAT_CORE_TX_RING_H

#include "rx_ring.h"

#define TX_KNOWN_FLAGS	(LOWLAT_TX_INLINE | LOWLAT_TX_REPLY | LOWLAT_TX_RX_SLOT)
#define SIGNAL_EVERY	(LOWLAT_PORT_SENDS / 4)

/* A checked copy of a TX descriptor. */
struct tx_request {
	__u64 offset;			/* of the payload in the channel's memory */
	__u32 length;
	__u32 slot;
	__u32 answers;
	bool reply;
};

static inline bool tx_is_waiting(const struct lowlat_engine *engine)
{
	const struct lowlat_tx_cell *cell = &engine->tx_cells[engine->tx_next & engine->mask];

	return lowlat_load_acquire(&cell->descriptor.sequence) == engine->tx_next;	/* (C) */
}

static inline void tx_count_failed(struct lowlat_engine *engine, __u32 count)
{
	engine->tx_failed += count;
	lowlat_store(&engine->control->tx_progress.tx_failed, engine->tx_failed);
	lowlat_count(&engine->stats, LOWLAT_C_TX_FAILED, count);
}

/* Takes the waiting descriptor. Returns false, having counted it, if it makes no sense. */
static inline bool tx_take(struct lowlat_engine *engine, struct tx_request *request)
{
	const struct lowlat_tx_cell *cell = &engine->tx_cells[engine->tx_next++ & engine->mask];
	const struct lowlat_ring_pair *pair = &engine->layout.pair;
	__u32 flags = lowlat_load(&cell->descriptor.flags);

	request->length = lowlat_load(&cell->descriptor.length);
	request->slot = lowlat_load(&cell->descriptor.slot);
	request->answers = lowlat_load(&cell->descriptor.answers);
	request->reply = flags & LOWLAT_TX_REPLY;

	if (unlikely(flags & ~TX_KNOWN_FLAGS || request->length > pair->slot_size ||
		     request->slot >= pair->slots ||
		     (flags & LOWLAT_TX_INLINE && request->length > LOWLAT_INLINE_ROOM))) {
		tx_count_failed(engine, 1);
		return false;
	}

	if (flags & LOWLAT_TX_INLINE)
		request->offset = cell->payload - memory_at(engine, 0);
	else if (flags & LOWLAT_TX_RX_SLOT)
		request->offset = rx_slot_offset(engine, request->slot);
	else
		request->offset = pair->tx_slots_offset + (__u64)request->slot * pair->slot_stride;
	return true;
}

static inline void tx_finish(struct lowlat_engine *engine, __u32 done)
{
	engine->tx_done = done;
	lowlat_store_release(&engine->control->tx_progress.tx_done, done);	/* (D) */
}

/* Only while no send borrows memory. Returns how many there were. */
static inline __u32 tx_fail_waiting(struct lowlat_engine *engine, __u32 most)
{
	__u32 failed;

	for (failed = 0; failed < most && tx_is_waiting(engine); failed++)
		engine->tx_next++;
	if (failed) {
		tx_count_failed(engine, failed);
		tx_finish(engine, engine->tx_next);
	}
	return failed;
}

static inline __u32 send_queue_room(const struct lowlat_engine *engine)
{
	__u32 room = LOWLAT_PORT_SENDS - (engine->sends_posted - engine->sends_completed);

	return room < engine->settings.batch ? room : engine->settings.batch;
}

/*
 * An inline send has given its memory back once it is posted, so it is signalled only to free
 * the queue. A batch that @borrows memory is always signalled: no later send may ever come.
 */
static inline bool send_queue_post(struct lowlat_engine *engine, __u32 count, bool borrows)
{
	__u32 posted = engine->sends_posted + count;
	bool signal = borrows || posted - engine->sends_signalled >= SIGNAL_EVERY;
	__u64 token = (__u64)posted << 32 | engine->tx_next;

	if (unlikely(!lowlat_port_post(engine->port, count, signal, token))) {
		engine->faulted = true;
		tx_count_failed(engine, count);
		return false;
	}
	if (borrows && !engine->sends_borrowing)
		engine->sends_finished = engine->sends_posted;
	engine->sends_posted = posted;
	if (signal)
		engine->sends_signalled = posted;
	if (borrows)
		engine->sends_borrowing = posted - engine->sends_completed;
	return true;
}

static inline bool send_queue_reap(struct lowlat_engine *engine)
{
	__u64 token = 0;
	int reaped = lowlat_port_reap(engine->port, &token);
	__u32 completed = (__u32)(token >> 32) - engine->sends_completed;

	if (unlikely(reaped < 0))
		engine->faulted = true;
	if (reaped <= 0)
		return false;

	engine->sends_completed += completed;
	if (engine->sends_borrowing > completed) {
		engine->sends_borrowing -= completed;
		/* A token from before the last tx_finish() must not move it back. */
		if ((__s32)((__u32)token - engine->tx_done) > 0) {
			engine->sends_finished = engine->sends_completed;
			tx_finish(engine, (__u32)token);
		}
	} else if (engine->sends_borrowing) {
		engine->sends_borrowing = 0;
		tx_finish(engine, engine->tx_next);
	}
	return true;
}

#endif
