// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Quick turns on the hsb wire: one expected frame, or one reply. After a full turn the engine works
 * out how many of each can follow before anything else needs doing, so these test almost nothing.
 * Whatever they do not expect, they leave untouched for a full turn.
 *
 * A sleeping client, a held frame and completed sends are seen to in the next empty or full turn.
 */
#include "turn.h"

/* Every call of these is a jump, so that a quick turn has no registers to save. */
#define APART	static __attribute__((__noinline__)) bool

/* Until a wrap, or until the ring may be full, a frame may be overrun or receives run low. */
static __u32 quick_frames(const struct lowlat_engine *engine)
{
	const struct lowlat_hsb *hsb = &engine->hsb;
	__u32 oldest = engine->rx_intact == engine->rx_head ?
		       hsb->position + 1 : delivery_of(engine, engine->rx_intact)->position;
	__u32 count = hsb->pages - 1 - lowlat_hsb_page(hsb->expected);
	__u32 age = hsb->position + 1 - oldest;

	if (!hsb->expected_tail || engine->rx_lost_before || engine->rx_next_flags ||
	    age >= engine->overrun_distance)
		return 0;
	count = least(count, ~engine->rx_head & engine->mask);
	count = least(count, rx_room(engine));
	count = least(count, engine->overrun_distance - age);
	return least(count, REPOST_AT_LATEST - 1 - engine->receives_owed);
}

static void plan_frames(struct lowlat_engine *engine)
{
	struct lowlat_quick *quick = &engine->quick;
	__u32 page = lowlat_hsb_page(engine->hsb.expected);

	quick->rx_end = engine->rx_head + quick_frames(engine);
	quick->rx_cell = rx_cell(engine, engine->rx_head);
	quick->delivery = delivery_of(engine, engine->rx_head);
	quick->slot = rx_slot(engine, page);
}

/* Until the ring wraps, or the send queue is full or wants a signal. */
static void plan_replies(struct lowlat_engine *engine)
{
	struct lowlat_quick *quick = &engine->quick;
	__u32 count = SIGNAL_EVERY - 1 - (engine->sends_posted - engine->sends_signalled);

	count = send_queue_room(engine, least(count, ~engine->tx_next & engine->mask));
	quick->tx_end = engine->tx_next + count;
	quick->tx_cell = tx_cell(engine, engine->tx_next);
	/* An inline send finishes as it is posted, but not ahead of one that borrows memory. */
	quick->inline_below = engine->sends_borrowing ? 0 : engine->most_inline + 1;
}

void lowlat_plan_quick_turns(struct lowlat_engine *engine)
{
	__u64 calm = engine->stats.counters[LOWLAT_C_LONGEST_STALL_NS];

	if (engine->settings.budget_ns && engine->settings.budget_ns < calm)
		calm = engine->settings.budget_ns;
	if (!engine->attached || !engine->connected || engine->faulted || engine->rx_behind ||
	    engine->tagged)
		calm = 0;
	engine->quick.calm_ns = calm;
	plan_frames(engine);
	plan_replies(engine);
}

APART take_and_end_turn(struct lowlat_engine *engine, __u64 now, __u32 count)
{
	lowlat_frames_take(engine, now, count);
	return lowlat_end_turn(engine, now, true);
}

static __always_inline bool end_quick_turn(struct lowlat_engine *engine, __u64 now)
{
	engine->polled_at = now;
	return true;
}

static __always_inline bool receive_one(struct lowlat_engine *engine, __u64 now, __u32 count)
{
	struct lowlat_quick *quick = &engine->quick;
	struct lowlat_hsb *hsb = &engine->hsb;
	__u32 immediate, tail, length = hsb->length;
	__u32 head = engine->rx_head;
	struct lowlat_delivery *delivery;
	struct lowlat_rx_cell *cell;

	if (unlikely(count != 1) || unlikely(head == quick->rx_end) ||
	    unlikely(lowlat_port_completion(engine->port, 0, &immediate, &tail) <= 0) ||
	    unlikely(immediate != hsb->expected) || unlikely(tail != hsb->expected_tail) ||
	    unlikely(may_have_lapped(engine, 1)))
		return take_and_end_turn(engine, now, count);

	hsb->expected += hsb->step;
	cell = quick->rx_cell;
	rx_describe(cell, (struct lowlat_rx_descriptor){
		.length = length,
		.slot = lowlat_hsb_page(immediate),
		.arrival_ns = now,
	}, quick->slot);
	lowlat_store_release(&cell->descriptor.sequence, head);	/* (A) */

	quick->rx_cell = (void *)((__u8 *)cell + engine->layout.cell_size);
	delivery = quick->delivery++;
	delivery->origin = engine->drained_at;
	delivery->awaited = head;
	delivery->position = ++hsb->position;
	quick->slot += engine->layout.pair.slot_stride;
	engine->rx_head = ++head;
	lowlat_store(&engine->rx_shown, head);
	engine->receives_owed++;
	count_received(engine, (struct tally){ 1, length }, now);
	return end_quick_turn(engine, now);
}

APART receive_after_reply(struct lowlat_engine *engine, __u64 now, __u32 count)
{
	return receive_one(engine, now, count);
}

static __always_inline bool look_for_frames(struct lowlat_engine *engine, __u64 now)
{
	__u32 count = lowlat_port_poll(engine->port, engine->settings.batch);

	if (unlikely(count))
		return receive_after_reply(engine, now, count);
	engine->drained_at = now;
	return end_quick_turn(engine, now);
}

APART repost_and_look_for_frames(struct lowlat_engine *engine, __u64 now)
{
	engine->receives_owed -= LOWLAT_PORT_REPOST;
	if (likely(lowlat_port_repost(engine->port)))
		return look_for_frames(engine, now);
	engine->faulted = true;
	return lowlat_end_turn(engine, now, true);
}

APART go_on_in_full(struct lowlat_engine *engine, __u64 now)
{
	lowlat_frames_turn(engine, now, engine->settings.batch - 1);
	return lowlat_end_turn(engine, now, true);
}

APART time_and_go_on_in_full(struct lowlat_engine *engine, __u64 now, __u32 answers)
{
	turnaround_end(engine, answers, lowlat_port_clock(engine->port));
	return go_on_in_full(engine, now);
}

/* The doorbell has rung, so the rest delays no reply. */
static __always_inline bool after_reply(struct lowlat_engine *engine, __u64 now, __u32 answers,
					__u32 length)
{
	engine->quick.tx_cell =
		(const void *)((const __u8 *)engine->quick.tx_cell + engine->layout.cell_size);
	count_sent(engine, (struct tally){ 1, length });
	if (unlikely(!turnaround_end_unremarkable(engine, answers)))
		return time_and_go_on_in_full(engine, now, answers);
	if (engine->settings.batch > 1 &&
	    unlikely(lowlat_load(&engine->quick.tx_cell->descriptor.sequence) == engine->tx_next))
		return go_on_in_full(engine, now);
	if (unlikely(engine->receives_owed >= LOWLAT_PORT_REPOST))
		return repost_and_look_for_frames(engine, now);
	return look_for_frames(engine, now);
}

APART fail_reply(struct lowlat_engine *engine, __u64 now)
{
	engine->faulted = true;
	tx_fail(engine, engine->tx_next - 1, 1);
	if (!engine->sends_borrowing)
		tx_finish(engine, engine->tx_next);
	return lowlat_end_turn(engine, now, true);
}

APART reply_from_slot(struct lowlat_engine *engine, __u64 now, const struct lowlat_tx_cell *cell,
		      __u32 flags, __u32 length)
{
	__u32 slot = lowlat_load(&cell->descriptor.slot);
	__u32 answers = lowlat_load(&cell->descriptor.answers);
	const struct lowlat_ring_pair *pair = &engine->layout.pair;
	const __u8 *slots = engine->tx_slots;

	if (unlikely(flags != LOWLAT_TX_REPLY)) {
		if (flags != (LOWLAT_TX_REPLY | LOWLAT_TX_RX_SLOT))
			return lowlat_full_turn(engine, now);
		slots = engine->rx_slots;
	}
	if (unlikely(length > pair->slot_size) || unlikely(slot >= pair->slots))
		return lowlat_full_turn(engine, now);

	engine->tx_next++;
	if (lowlat_port_stage(engine->port, 0, slots + (__u64)slot * pair->slot_stride, length)) {
		if (unlikely(!send_queue_post_borrowing(engine, 1)))
			return fail_reply(engine, now);
		engine->quick.inline_below = 0;
	} else {
		if (unlikely(!lowlat_port_post(engine->port, 1, false, 0)))
			return fail_reply(engine, now);
		engine->sends_posted++;
		if (!engine->sends_borrowing)
			tx_finish(engine, engine->tx_next);
	}
	return after_reply(engine, now, answers, length);
}

static __always_inline bool send_one(struct lowlat_engine *engine, __u64 now,
				     const struct lowlat_tx_cell *cell, __u32 sequence)
{
	__u32 flags = lowlat_load(&cell->descriptor.flags);
	__u32 length = lowlat_load(&cell->descriptor.length);
	__u32 answers;

	if (unlikely(sequence == engine->quick.tx_end))
		return lowlat_full_turn(engine, now);
	if (unlikely(length >= engine->quick.inline_below) ||
	    unlikely((flags & ~LOWLAT_TX_RX_SLOT) != (LOWLAT_TX_INLINE | LOWLAT_TX_REPLY)))
		return reply_from_slot(engine, now, cell, flags, length);

	answers = lowlat_load(&cell->descriptor.answers);
	engine->tx_next = ++sequence;
	lowlat_port_stage(engine->port, 0, cell->payload, length);
	if (unlikely(!lowlat_port_post(engine->port, 1, false, 0)))
		return fail_reply(engine, now);
	engine->sends_posted++;
	tx_finish(engine, sequence);
	return after_reply(engine, now, answers, length);
}

bool lowlat_engine_poll(struct lowlat_engine *engine, __u64 now)
{
	const struct lowlat_tx_cell *cell = engine->quick.tx_cell;
	__u32 sequence, count;

	if (unlikely(now - engine->drained_at >= engine->quick.calm_ns))
		return lowlat_full_turn(engine, now);
	sequence = lowlat_load_acquire(&cell->descriptor.sequence);	/* (C) */
	if (sequence == engine->tx_next)
		return send_one(engine, now, cell, sequence);
	count = lowlat_port_poll(engine->port, engine->settings.batch);
	if (count)
		return receive_one(engine, now, count);
	engine->drained_at = now;
	return lowlat_end_turn(engine, now, false);
}
