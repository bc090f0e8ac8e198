/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The engine's end of the TX ring, and the port's send queue behind it. */
#ifndef LOWLAT_CORE_TX_RING_H
#define LOWLAT_CORE_TX_RING_H

#include "rx_ring.h"

#define TX_KNOWN_FLAGS	(LOWLAT_TX_INLINE | LOWLAT_TX_REPLY | LOWLAT_TX_RX_SLOT)
#define SIGNAL_EVERY	(LOWLAT_PORT_SENDS / 2)

/* A checked copy of a TX descriptor. */
struct tx_request {
	const __u8 *payload;		/* in the channel's memory */
	__u32 length;
	__u32 slot;
	__u32 answers;
	bool reply;
};

static inline const struct lowlat_tx_cell *tx_next_cell(const struct lowlat_engine *engine)
{
	return &engine->tx_cells[engine->tx_next & engine->mask];
}

static inline bool tx_is_published(const struct lowlat_engine *engine, __u32 sequence)
{
	const struct lowlat_tx_cell *cell = &engine->tx_cells[sequence & engine->mask];

	return lowlat_load_acquire(&cell->descriptor.sequence) == sequence;	/* (C) */
}

static inline bool tx_is_waiting(const struct lowlat_engine *engine)
{
	return tx_is_published(engine, engine->tx_next);
}

static inline void tx_count_failed(struct lowlat_engine *engine, __u32 count)
{
	engine->tx_failed += count;
	lowlat_store(&engine->control->tx_progress.tx_failed, engine->tx_failed);
	lowlat_count(&engine->stats, LOWLAT_C_TX_FAILED, count);
}

/* Copies the waiting descriptor. Returns false if it makes no sense. */
static inline bool tx_read(const struct lowlat_engine *engine, struct tx_request *request)
{
	const struct lowlat_tx_cell *cell = tx_next_cell(engine);
	const struct lowlat_ring_pair *pair = &engine->layout.pair;
	__u32 flags = lowlat_load(&cell->descriptor.flags);

	request->length = lowlat_load(&cell->descriptor.length);
	request->slot = lowlat_load(&cell->descriptor.slot);
	request->answers = lowlat_load(&cell->descriptor.answers);
	request->reply = flags & LOWLAT_TX_REPLY;

	if (unlikely(flags & ~TX_KNOWN_FLAGS || request->length > pair->slot_size ||
		     request->slot >= pair->slots ||
		     (flags & LOWLAT_TX_INLINE && request->length > LOWLAT_INLINE_ROOM)))
		return false;

	if (flags & LOWLAT_TX_INLINE)
		request->payload = cell->payload;
	else if (flags & LOWLAT_TX_RX_SLOT)
		request->payload = rx_slot(engine, request->slot);
	else
		request->payload = engine->tx_slots + (__u64)request->slot * pair->slot_stride;
	return true;
}

static inline bool tx_take(struct lowlat_engine *engine, struct tx_request *request)
{
	bool valid = tx_read(engine, request);

	engine->tx_next++;
	if (unlikely(!valid))
		tx_count_failed(engine, 1);
	return valid;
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

static inline __u32 send_queue_room(const struct lowlat_engine *engine, __u32 most)
{
	return least(LOWLAT_PORT_SENDS - (engine->sends_posted - engine->sends_completed), most);
}

static inline bool send_queue_ring(struct lowlat_engine *engine, __u32 count, bool signal)
{
	__u32 posted = engine->sends_posted + count;
	__u64 token = (__u64)posted << 32 | engine->tx_next;

	if (unlikely(!lowlat_port_post(engine->port, count, signal, token)))
		return false;
	engine->sends_posted = posted;
	if (signal)
		engine->sends_signalled = posted;
	return true;
}

/* A batch that borrows memory is always signalled: no later send may ever come. */
static inline bool send_queue_post_borrowing(struct lowlat_engine *engine, __u32 count)
{
	if (!engine->sends_borrowing)
		engine->sends_finished = engine->sends_posted;
	if (unlikely(!send_queue_ring(engine, count, true)))
		return false;
	engine->sends_borrowing = engine->sends_posted - engine->sends_completed;
	return true;
}

/* An inline send has given its memory back once posted; it is signalled only to free the queue. */
static inline bool send_queue_post(struct lowlat_engine *engine, __u32 count, bool borrows)
{
	bool due = engine->sends_posted + count - engine->sends_signalled >= SIGNAL_EVERY;

	if (likely(borrows ? send_queue_post_borrowing(engine, count) :
			     send_queue_ring(engine, count, due)))
		return true;
	engine->faulted = true;
	tx_count_failed(engine, count);
	return false;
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
