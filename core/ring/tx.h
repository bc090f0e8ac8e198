/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The engine's end of the TX ring. Letters name the barrier pairs of <lowlat/abi/memory.h>. */
#ifndef LOWLAT_CORE_TX_H
#define LOWLAT_CORE_TX_H

#include "core/ring/phase.h"

#define TX_KNOWN_FLAGS	(LOWLAT_TX_INLINE | LOWLAT_TX_REPLY | LOWLAT_TX_RX_SLOT)

/* A failed send's mark lasts for this many later sends, and up to about twice as many. */
#define TX_MARK_LIFE	(1U << 30)

/* A checked copy of a TX descriptor. */
struct tx_request {
	const __u8 *payload;
	__u32 length;
	__u32 slot;
	__u32 answers;
	__u32 destination;
	bool reply;
};

static __always_inline bool tx_is_published(const struct lowlat_tx_ring *tx, bool tagged,
					    __u32 sequence)
{
	const struct lowlat_tx_cell *cell = cell_at(&tx->memory, sequence);

	return lowlat_load_acquire(&cell->descriptor.sequence) == sequence &&	/* (C) */
	       (!tagged || phase_is_whole(&tx->memory, sequence));
}

/* An inline payload may reach into a second line, and this lets the two misses overlap. */
static __always_inline void tx_prefetch_next(const struct lowlat_tx_ring *tx)
{
	const struct lowlat_tx_cell *cell = cell_at(&tx->memory, tx->next);

	__builtin_prefetch(cell);
	__builtin_prefetch((const __u8 *)(&cell->descriptor + 1) + tx->inline_room - 1);
}

static __always_inline bool tx_is_waiting(const struct lowlat_tx_ring *tx, bool tagged)
{
	tx_prefetch_next(tx);
	return tx_is_published(tx, tagged, tx->next);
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

/*
 * The one place that checks a TX descriptor. It checks a copy, since the client could change the
 * original afterwards. Returns false if the waiting descriptor makes no sense.
 *
 * A tagged cell's inline payload has to be unpacked. It goes to the send's slot or, which spares a
 * cache miss, to @unpacked: LOWLAT_WIDE_CELL private bytes, or NULL.
 */
static __always_inline bool tx_read(const struct lowlat_tx_ring *tx, bool tagged,
				    struct tx_request *request, __u8 *unpacked)
{
	const struct lowlat_tx_cell *cell = cell_at(&tx->memory, tx->next);
	struct lowlat_tx_descriptor copy;
	bool is_inline, forwards;
	__u32 displaced = 0;
	__u8 *slot;

	copy = tagged ? phase_read_head((const __u64 *)cell, &displaced) : tx_copy(cell);
	is_inline = copy.flags & LOWLAT_TX_INLINE;
	forwards = copy.flags & LOWLAT_TX_RX_SLOT;
	if (unlikely(copy.flags & ~TX_KNOWN_FLAGS) || unlikely(copy.length > tx->slot_size) ||
	    unlikely(copy.slot >= (forwards ? tx->rx_slot_count : tx->slot_count)) ||
	    unlikely(is_inline && copy.length > tx->inline_room))
		return false;

	request->length = copy.length;
	request->slot = copy.slot;
	request->answers = copy.answers;
	request->destination = copy.destination;
	request->reply = copy.flags & LOWLAT_TX_REPLY;
	if (likely(is_inline && !tagged)) {
		request->payload = cell->payload;
		return true;
	}

	slot = (forwards ? tx->rx_slots : tx->memory.slots) + (__u64)copy.slot * tx->memory.stride;
	request->payload = slot;
	if (!is_inline)
		return true;
	/* A NIC may be writing an RX slot. Only on loop is the message in that slot already. */
	if (forwards)
		return tx->rx_slots == tx->memory.slots;
	if (unpacked)
		slot = unpacked;
	request->payload = slot;
	phase_read_payload((const __u64 *)cell, displaced, slot, copy.length);
	return true;
}

/* Marks as failed every descriptor from @first that has been taken. @count of them are news. */
static inline void tx_mark_failed(struct lowlat_tx_ring *tx, __u32 first, __u32 count)
{
	if (tx->next - first > tx->memory.mask)
		first = tx->next - tx->memory.mask - 1;
	for (; first != tx->next; first++)
		lowlat_store(mark_at(&tx->memory, first), first);
	tx->failed += count;
	lowlat_store_release(&tx->progress->tx_failed, tx->failed);	/* (D) */
}

/*
 * Left alone, a mark would name a good send once the numbers had wrapped. So now and then each is
 * looked at, one on each turn, and an old one is wiped.
 */
static inline void tx_expire_mark(struct lowlat_tx_ring *tx)
{
	__u32 *mark;

	if (likely(tx->next - tx->swept_at < TX_MARK_LIFE))
		return;
	mark = mark_at(&tx->memory, tx->sweep_place);
	if (tx->next - lowlat_load(mark) >= TX_MARK_LIFE)
		lowlat_store(mark, ~tx->sweep_place);
	tx->sweep_place = (tx->sweep_place + 1) & tx->memory.mask;
	if (!tx->sweep_place)
		tx->swept_at = tx->next;
}

/* Gives the descriptors before @done, and their slots, back to the client. */
static inline void tx_finish(struct lowlat_tx_ring *tx, __u32 done)
{
	tx->done = done;
	lowlat_store_release(&tx->progress->tx_done, done);	/* (D) */
}

/* Hands the ring, which must be empty, to a client that reads @progress. */
static inline void tx_open(struct lowlat_tx_ring *tx, bool tagged, __u32 room,
			   struct lowlat_tx_progress_line *progress)
{
	__u32 i;

	tx->memory.tagged = tagged;
	tx->inline_room = room;
	tx->failed = 0;
	tx->swept_at = tx->next;
	tx->sweep_place = 0;
	tx->progress = progress;
	for (i = 0; i <= tx->memory.mask; i++) {
		cell_clear(&tx->memory, tx->next + i, tx->next - 1);
		*mark_at(&tx->memory, i) = ~i;
	}
	tx_finish(tx, tx->next);
}

#endif
