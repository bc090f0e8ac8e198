// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "core/wire/departed.h"

#define NO_SLOT		(~0U)

static __u32 *pinned_slot(const struct lowlat_engine *engine, __u32 sequence)
{
	return &engine->departed.pinned_slots[sequence & sole_worker(engine)->tx.memory.mask];
}

/* The unreleased message whose own slot that send reads, or NULL. */
static struct lowlat_delivery *forwarded_by(const struct lowlat_engine *engine, __u32 sequence)
{
	const struct lowlat_rx_ring *rx = &sole_worker(engine)->rx;
	const struct lowlat_tx_ring *tx = &sole_worker(engine)->tx;
	struct lowlat_tx_descriptor copy = tx_copy(cell_at(&tx->memory, sequence));

	if (tx_is_published(tx, tx->memory.tagged, sequence) &&
	    (copy.flags & (LOWLAT_TX_RX_SLOT | LOWLAT_TX_INLINE)) == LOWLAT_TX_RX_SLOT &&
	    copy.answers - rx->released < rx->head - rx->released)
		return rx_delivery(rx, copy.answers);
	return NULL;
}

/*
 * A client releases a forwarded message only once its send is confirmed, and this client no longer
 * can. The search goes backwards, so that a slot is pinned by the last send that reads it.
 */
static void find_forwarded(struct lowlat_engine *engine, __u32 end)
{
	const struct lowlat_tx_ring *tx = &sole_worker(engine)->tx;
	__u32 sequence;

	engine->departed.first_pin = tx->done;
	for (sequence = end - 1; end - 1 - sequence <= tx->memory.mask; sequence--) {
		struct lowlat_delivery *message = forwarded_by(engine, sequence);
		bool done = sequence - tx->done >= end - tx->done;

		*pinned_slot(engine, sequence) = NO_SLOT;
		if (!message || message->flags & PINNED)
			continue;
		message->flags |= done ? FORWARDED : PINNED;
		if (!done)
			*pinned_slot(engine, sequence) = message->slot;
	}
}

void lowlat_let_sends_outlive_client(struct lowlat_engine *engine)
{
	struct lowlat_tx_ring *tx = &sole_worker(engine)->tx;
	__u32 end = tx->next;

	while (engine->connected && end - tx->done <= tx->memory.mask &&
	       tx_is_published(tx, tx->memory.tagged, end))
		end++;
	find_forwarded(engine, end);
	if (end == tx->done)
		return;
	engine->departed.has_ring = true;
	engine->departed.end = end;
	tx->progress = &engine->departed.progress;
}

/* A slot must not wait for later sends: the peer may take no more until it can send again. */
void lowlat_follow_departed(struct lowlat_engine *engine)
{
	struct lowlat_worker *worker = sole_worker(engine);
	struct lowlat_departed *departed = &engine->departed;

	for (; departed->first_pin != worker->tx.done; departed->first_pin++) {
		__u32 slot = *pinned_slot(engine, departed->first_pin);

		if (slot != NO_SLOT)
			free_list_add(&engine->free_list, slot);
	}
	if (worker->tx.done != departed->end)
		return;
	departed->has_ring = false;
	open_tx_ring(engine, worker);
}
