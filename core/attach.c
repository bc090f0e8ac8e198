// SPDX-License-Identifier: GPL-2.0 OR MIT
/* A client's coming and going. */
#include "spares.h"
#include "turn.h"

static void write_header(struct lowlat_engine *engine)
{
	struct lowlat_header *header = &engine->control->header;
	bool loop = engine->settings.wire == LOWLAT_WIRE_LOOP;

	header->magic = LOWLAT_MEMORY_MAGIC;
	header->abi_version = LOWLAT_ABI_VERSION;
	header->header_size = sizeof(*header);
	header->optional_features = (engine->keep_hot ? LOWLAT_OPTIONAL_ALWAYS_HOT : 0) |
				    (is_lossless(engine) ? 0 : LOWLAT_OPTIONAL_DROPS_WHEN_FULL);
	header->required_features = (loop ? LOWLAT_REQUIRED_SHARED_SLOTS : 0) |
				    (engine->tagged ? LOWLAT_REQUIRED_TAGGED_WORDS : 0);
	header->generation = engine->generation;
	header->wire = engine->settings.wire;
	header->clock = LOWLAT_CLOCK_MONOTONIC;
	header->memory_size = engine->layout.size;
	header->descriptor_format = LOWLAT_DESCRIPTOR_FORMAT_1;
	header->descriptor_size = engine->layout.cell_size;
	header->inline_offset = offsetof(struct lowlat_rx_cell, payload);
	header->inline_room = inline_room(engine);
	header->ring_pairs = 1;
	header->ring_pair_size = sizeof(struct lowlat_ring_pair);
	header->ring_pairs_offset = offsetof(struct lowlat_control, pair);
	header->status_offset = offsetof(struct lowlat_control, status);
}

/* While the last client's sends have the TX ring, it looks full to this one. */
static void write_control_lines(struct lowlat_engine *engine)
{
	struct lowlat_control *control = engine->control;
	__u32 tx_first = engine->departed ? engine->tx_end : engine->tx_next;

	control->pair = engine->layout.pair;
	control->pair.rx_first = engine->rx_released;
	control->pair.rx_kept = engine->rx_head - engine->rx_released;
	control->pair.tx_first = tx_first;
	control->status.state = engine->state;
	control->status.generation = engine->generation;
	control->status.largest_send = engine->largest_send;
	control->rx_progress.rx_intact = engine->rx_released;
	control->tx_progress.tx_done = tx_first - (engine->departed ? engine->mask + 1 : 0);
	control->release.rx_released = engine->rx_released;
}

/* Leaves no sequence number that could pass for a coming one, then shows kept messages again. */
static void open_rx_ring(struct lowlat_engine *engine)
{
	__u32 head = engine->rx_head;
	__u32 i;

	for (i = 0; i <= engine->mask; i++) {
		__u32 coming = engine->rx_released + i;
		struct lowlat_rx_cell *cell = rx_cell(engine, coming);

		memset(cell, 0, engine->layout.cell_size);
		cell->descriptor.sequence = engine->rx_released - 1;
		*mark_of(engine, i) = engine->rx_released - 1;
		if (engine->tagged)
			lowlat_tagged_clear(engine, cell, coming);
	}

	engine->rx_head = engine->rx_released;
	lowlat_store(&engine->rx_shown, engine->rx_released);
	while (engine->rx_head != head) {
		const struct lowlat_delivery *kept = delivery_of(engine, engine->rx_head);

		engine->rx_next_flags = kept->flags;
		rx_fill(engine, kept->slot, kept->length, rx_slot(engine, kept->slot), kept->origin,
			0);
		rx_show_next(engine);
	}
}

/* Hands the TX ring, which must be empty, to the attached client or to the next. */
static void open_tx_ring(struct lowlat_engine *engine)
{
	__u32 i;

	engine->departed = false;
	engine->tx_tagged = engine->tagged;
	engine->tx_failed = 0;
	engine->tx_progress = &engine->control->tx_progress;
	for (i = 0; i <= engine->mask; i++) {
		__u32 coming = engine->tx_next + i;
		struct lowlat_tx_cell *cell = tx_cell(engine, coming);

		memset(cell, 0, engine->layout.cell_size);
		cell->descriptor.sequence = engine->tx_next - 1;
		*failure_mark_of(engine, i) = ~i;
		if (engine->tagged)
			lowlat_tagged_clear(engine, cell, coming);
	}
	tx_finish(engine, engine->tx_next);
}

/* A slot must not wait for later sends: the peer may take no more until it can send again. */
void lowlat_follow_departed(struct lowlat_engine *engine)
{
	struct lowlat_spares *spares = &engine->spares;

	for (; spares->lent_from != engine->tx_done; spares->lent_from++) {
		__u32 slot = spares->lent[spares->lent_from & engine->mask];

		if (slot != LOWLAT_NOTHING_LENT)
			spares_add(spares, slot);
	}
	if (engine->tx_done == engine->tx_end)
		open_tx_ring(engine);
}

/* Poll until there is no work first, so that no frame from before is delivered. */
void lowlat_engine_attach(struct lowlat_engine *engine, __u32 attach_flags)
{
	__u32 coming_flags = is_lossless(engine) ? engine->rx_next_flags : 0;

	engine->tagged = attach_flags & LOWLAT_ATTACH_TAGGED_WORDS;
	engine->keep_hot = attach_flags & LOWLAT_ATTACH_KEEP_HOT ||
			   engine->settings.idle_ns == LOWLAT_IDLE_NEVER;
	engine->rx_lost_before = 0;
	engine->rx_next_flags = 0;
	engine->rx_judged = engine->rx_head;
	engine->ticket_served = 0;
	engine->quick.calm_ns = 0;

	memset(engine->control, 0, sizeof(*engine->control));
	write_header(engine);
	write_control_lines(engine);
	open_rx_ring(engine);
	if (!engine->departed)
		open_tx_ring(engine);
	engine->rx_next_flags = coming_flags;
	lowlat_store_release(&engine->attached, true);
}

/* For a delivery's flags, from find_forwarded() to keep_unreleased(). */
#define FORWARDED	(1U << 30)
#define STILL_READ	(1U << 31)

/* The unreleased message whose own slot that send reads, or NULL. */
static struct lowlat_delivery *forwarded_by(const struct lowlat_engine *engine, __u32 sequence)
{
	struct lowlat_tx_descriptor copy = tx_copy(tx_cell(engine, sequence));

	if (tx_is_published(engine, sequence) &&
	    (copy.flags & (LOWLAT_TX_RX_SLOT | LOWLAT_TX_INLINE)) == LOWLAT_TX_RX_SLOT &&
	    copy.answers - engine->rx_released < engine->rx_head - engine->rx_released)
		return delivery_of(engine, copy.answers);
	return NULL;
}

/*
 * A client releases a forwarded message only once it is confirmed, and this one no longer can.
 * Backwards, so that a slot is lent to the last send that reads it.
 */
static void find_forwarded(struct lowlat_engine *engine, __u32 end)
{
	__u32 sequence;

	engine->spares.lent_from = engine->tx_done;
	for (sequence = end - 1; end - 1 - sequence <= engine->mask; sequence--) {
		struct lowlat_delivery *message = forwarded_by(engine, sequence);
		__u32 *lent = &engine->spares.lent[sequence & engine->mask];
		bool done = sequence - engine->tx_done >= end - engine->tx_done;

		*lent = LOWLAT_NOTHING_LENT;
		if (!message || message->flags & STILL_READ)
			continue;
		message->flags |= done ? FORWARDED : STILL_READ;
		if (!done)
			*lent = message->slot;
	}
}

/* Packs the messages that were not released against the head, in their order. */
static void keep_unreleased(struct lowlat_engine *engine)
{
	__u32 sequence = engine->rx_head;
	__u32 first = engine->rx_head;

	if (has_spares(engine))
		recycle_released(engine);
	while (sequence != engine->rx_released) {
		const struct lowlat_delivery *delivery = delivery_of(engine, --sequence);

		if (!(delivery->flags & (FORWARDED | STILL_READ)) &&
		    !rx_is_released(engine, sequence)) {
			struct lowlat_delivery *kept = delivery_of(engine, --first);

			*kept = *delivery;
			/* The wait for another client is no turnaround. */
			kept->awaited = ~first;
		} else if (has_spares(engine) && !(delivery->flags & STILL_READ)) {
			spares_add(&engine->spares, delivery->slot);
		}
	}
	lowlat_store(&engine->rx_released, first);
	engine->rx_recycled = first;
	engine->rx_intact = first;
	engine->rx_judged = engine->rx_head;
}

/* Packing makes room for the sends that waited behind a held message. */
static void keep_waiting_sends(struct lowlat_engine *engine)
{
	__u32 turns = engine->mask / engine->settings.batch + 1;

	while (turns-- && lowlat_engine_poll(engine, engine->polled_at))
		;
}

/* A slow reader may hold them up for ever, and only the connection's end could call them back. */
static void let_sends_outlive_client(struct lowlat_engine *engine)
{
	__u32 end = engine->tx_next;

	while (engine->connected && end - engine->tx_done <= engine->mask &&
	       tx_is_published(engine, end))
		end++;
	find_forwarded(engine, end);
	if (end == engine->tx_done)
		return;
	engine->departed = true;
	engine->tx_end = end;
	engine->tx_progress = &engine->unread_progress;
}

bool lowlat_engine_sends_settled(const struct lowlat_engine *engine)
{
	if (engine->settings.wire == LOWLAT_WIRE_RC)
		return true;
	if (engine->sends_borrowing)
		return false;
	/* No route can come, since the caller is the control plane that would bring it. */
	return !engine->attached || !tx_is_waiting(engine) || engine->awaits_route;
}

bool lowlat_engine_must_recall_sends(const struct lowlat_engine *engine)
{
	return engine->settings.wire != LOWLAT_WIRE_RC && engine->sends_borrowing;
}

void lowlat_engine_detach(struct lowlat_engine *engine)
{
	rx_refresh_released(engine);
	if (engine->settings.budget_ns)
		judge_held(engine, 0, true);
	if (engine->settings.wire == LOWLAT_WIRE_RC && !engine->connected)
		tx_fail_waiting(engine, engine->mask + 1);
	if (engine->settings.wire == LOWLAT_WIRE_RC && !engine->departed)
		let_sends_outlive_client(engine);
	if (is_lossless(engine))
		keep_unreleased(engine);
	else
		lowlat_forget_messages(engine);

	if (engine->settings.wire == LOWLAT_WIRE_LOOP)
		keep_waiting_sends(engine);
	if (engine->settings.wire != LOWLAT_WIRE_RC)
		tx_fail_waiting(engine, engine->mask + 1);
	lowlat_store(&engine->attached, false);
	lowlat_store(&engine->awaits_route, false);
	engine->keep_hot = false;
	engine->quick.calm_ns = 0;
}
