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
	__u32 destination;
	bool reply;
	bool forwards;			/* it names an RX slot */
};

bool lowlat_tagged_is_whole(const struct lowlat_engine *engine, __u32 sequence);
bool lowlat_tagged_read(const struct lowlat_engine *engine, struct tx_request *request);

static inline struct lowlat_tx_cell *tx_cell(const struct lowlat_engine *engine, __u32 sequence)
{
	return (void *)(engine->tx_cells + (sequence & engine->mask) * engine->layout.cell_size);
}

static inline bool tx_is_published(const struct lowlat_engine *engine, __u32 sequence)
{
	const struct lowlat_tx_cell *cell = tx_cell(engine, sequence);

	return lowlat_load_acquire(&cell->descriptor.sequence) == sequence &&	/* (C) */
	       (likely(!engine->tx_tagged) || lowlat_tagged_is_whole(engine, sequence));
}

static inline bool tx_is_waiting(const struct lowlat_engine *engine)
{
	return tx_is_published(engine, engine->tx_next);
}

static inline __u32 *failure_mark_of(const struct lowlat_engine *engine, __u32 sequence)
{
	return (__u32 *)memory_at(engine, engine->layout.pair.tx_marks_offset) +
	       (sequence & engine->mask);
}

/* Marks every send from @first that has been taken; @count of them were not counted before. */
static inline void tx_fail(struct lowlat_engine *engine, __u32 first, __u32 count)
{
	if (engine->tx_next - first > engine->mask)
		first = engine->tx_next - engine->mask - 1;
	for (; first != engine->tx_next; first++)
		lowlat_store(failure_mark_of(engine, first), first);
	engine->tx_failed += count;
	lowlat_store_release(&engine->tx_progress->tx_failed, engine->tx_failed);	/* (D) */
	lowlat_count(&engine->stats, LOWLAT_C_TX_FAILED, count);
}

/* A fault flushes the other queue too, so the first word on it may be the vaguest. */
static inline void note_fault(struct lowlat_engine *engine, enum lowlat_fault fault)
{
	engine->faulted = true;
	if (engine->fault <= LOWLAT_FAULT_OTHER)
		lowlat_store(&engine->fault, fault);
}

/* Fills all of @request but its payload. Returns false if the @copy makes no sense. */
static __always_inline bool tx_check(const struct lowlat_engine *engine,
				     const struct lowlat_tx_descriptor *copy,
				     struct tx_request *request)
{
	const struct lowlat_ring_pair *pair = &engine->layout.pair;

	request->length = copy->length;
	request->slot = copy->slot;
	request->answers = copy->answers;
	request->destination = copy->destination;
	request->reply = copy->flags & LOWLAT_TX_REPLY;
	request->forwards = copy->flags & LOWLAT_TX_RX_SLOT;
	return !(copy->flags & ~TX_KNOWN_FLAGS) && copy->length <= pair->slot_size &&
	       copy->slot < (request->forwards ? pair->rx_slots : pair->slots) &&
	       (!(copy->flags & LOWLAT_TX_INLINE) ||
		copy->length <= room_in_cell(engine, engine->tx_tagged));
}

static inline __u8 *tx_slot(const struct lowlat_engine *engine,
			    const struct lowlat_tx_descriptor *copy)
{
	return (copy->flags & LOWLAT_TX_RX_SLOT ? engine->rx_slots : engine->tx_slots) +
	       (__u64)copy->slot * engine->layout.pair.slot_stride;
}

static __always_inline struct lowlat_tx_descriptor tx_copy(const struct lowlat_tx_cell *cell)
{
	return (struct lowlat_tx_descriptor){
		.length = lowlat_load(&cell->descriptor.length),
		.slot = lowlat_load(&cell->descriptor.slot),
		.flags = lowlat_load(&cell->descriptor.flags),
		.answers = lowlat_load(&cell->descriptor.answers),
		.destination = lowlat_load(&cell->descriptor.destination),
	};
}

static __always_inline bool tx_read(const struct lowlat_engine *engine, struct tx_request *request)
{
	const struct lowlat_tx_cell *cell = tx_cell(engine, engine->tx_next);
	struct lowlat_tx_descriptor copy;

	if (unlikely(engine->tx_tagged)) {
		/* Its own, so that the caller's can stay in registers. */
		struct tx_request tagged;
		bool valid = lowlat_tagged_read(engine, &tagged);

		*request = tagged;
		return valid;
	}
	copy = tx_copy(cell);
	if (unlikely(!tx_check(engine, &copy, request)))
		return false;
	request->payload = copy.flags & LOWLAT_TX_INLINE ? cell->payload : tx_slot(engine, &copy);
	return true;
}

/* Takes the waiting descriptor. Returns false, having counted it, if it makes no sense. */
static __always_inline bool tx_take(struct lowlat_engine *engine, struct tx_request *request)
{
	bool valid = tx_read(engine, request);

	engine->tx_next++;
	if (unlikely(!valid))
		tx_fail(engine, engine->tx_next - 1, 1);
	return valid;
}

static inline void tx_finish(struct lowlat_engine *engine, __u32 done)
{
	engine->tx_done = done;
	lowlat_store_release(&engine->tx_progress->tx_done, done);	/* (D) */
}

/* Only while no send borrows memory. Returns how many there were. */
static inline __u32 tx_fail_waiting(struct lowlat_engine *engine, __u32 most)
{
	__u32 failed;

	for (failed = 0; failed < most && tx_is_waiting(engine); failed++)
		engine->tx_next++;
	if (failed) {
		tx_fail(engine, engine->tx_next - failed, failed);
		tx_finish(engine, engine->tx_next);
	}
	return failed;
}

static inline __u32 send_queue_room(const struct lowlat_engine *engine, __u32 most)
{
	return least(LOWLAT_PORT_SENDS - (engine->sends_posted - engine->sends_completed), most);
}

/* What the completion of the last of @count staged sends tells send_queue_reap(). */
static inline __u64 send_queue_token(const struct lowlat_engine *engine, __u32 count)
{
	return (__u64)(engine->sends_posted + count) << 32 | engine->tx_next;
}

static inline bool send_queue_ring(struct lowlat_engine *engine, __u32 count, bool signal)
{
	__u32 posted = engine->sends_posted + count;
	__u64 token = send_queue_token(engine, count);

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
	note_fault(engine, LOWLAT_FAULT_OTHER);
	tx_fail(engine, engine->tx_done, count);
	return false;
}

static inline bool send_queue_reap(struct lowlat_engine *engine)
{
	__u64 token = (__u64)engine->sends_completed << 32;
	int reaped = lowlat_port_reap(engine->port, &token);
	__u32 completed = (__u32)(token >> 32) - engine->sends_completed;

	if (unlikely(reaped < 0))
		note_fault(engine, -reaped);
	if (!reaped || !completed)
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
