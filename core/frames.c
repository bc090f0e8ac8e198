// SPDX-License-Identifier: GPL-2.0 OR MIT
/* A turn on the hsb wire, whatever it brings. */
#include "turn.h"

static bool take_surprise(struct lowlat_engine *engine, int kind, __u32 immediate, __u32 tail)
{
	struct lowlat_hsb_surprise surprise;

	if (kind < 0) {
		engine->faulted = true;
		return false;
	}
	if (!kind) {
		lowlat_count(&engine->stats, LOWLAT_C_RX_INVALID, 1);
		return false;
	}

	surprise = lowlat_hsb_explain(&engine->hsb, immediate, tail);
	lowlat_count(&engine->stats, LOWLAT_C_RX_LOST, surprise.lost);
	note_missing(engine, surprise.lost);
	if (surprise.resync)
		note_resync(engine);
	if (surprise.invalid) {
		lowlat_count(&engine->stats, LOWLAT_C_RX_INVALID, 1);
		drop_message(engine);
	}
	return !surprise.invalid;
}

/* Returns whether completion @index is a frame; engine->hsb then has its page and length. */
static inline bool take_frame(struct lowlat_engine *engine, __u32 index)
{
	__u32 immediate, tail;
	int kind = lowlat_port_completion(engine->port, index, &immediate, &tail);

	return likely(kind > 0 && lowlat_hsb_follows(&engine->hsb, immediate, tail)) ||
	       take_surprise(engine, kind, immediate, tail);
}

static inline void repost_receives(struct lowlat_engine *engine, __u32 when_owed)
{
	for (; unlikely(engine->receives_owed >= when_owed) && !engine->faulted;
	     engine->receives_owed -= LOWLAT_PORT_REPOST)
		engine->faulted = !lowlat_port_repost(engine->port);
}

static inline bool oldest_is_overrun(const struct lowlat_engine *engine)
{
	return engine->rx_intact != engine->rx_head &&
	       engine->hsb.position - delivery_of(engine, engine->rx_intact)->position >=
		       engine->overrun_distance;
}

static void mark_overrun(struct lowlat_engine *engine)
{
	rx_refresh_released(engine);
	for (; oldest_is_overrun(engine); engine->rx_intact++)
		if (!rx_is_released(engine, engine->rx_intact))
			lowlat_count(&engine->stats, LOWLAT_C_RX_OVERRUN, 1);
	rx_set_intact(engine, engine->rx_intact);
}

/*
 * After a stall, the completions still queued may be of frames that have overwritten the ones
 * in hand. So those stay unpublished until the queue is empty or they are known to be overrun.
 */
static void show_held_back(struct lowlat_engine *engine, __u32 count, bool drained)
{
	engine->rx_behind += count;
	/* If the receives ran out, the peer may have written on with no completion to show it. */
	if (drained && engine->rx_behind + REPOST_AT_LATEST >= lowlat_port_depth(engine->port)) {
		engine->hsb.position += engine->settings.slots;
		mark_overrun(engine);
	}
	while ((__s32)((drained ? engine->rx_head : engine->rx_intact) - engine->rx_shown) > 0)
		rx_show_next(engine);
	if (drained)
		engine->rx_behind = 0;
}

static inline void deliver_frames(struct lowlat_engine *engine, __u32 count, bool hold_back,
				  __u64 now)
{
	const struct lowlat_hsb *hsb = &engine->hsb;
	struct tally tally = { 0 };
	__u32 i;

	if (count > 1 && engine->attached)
		rx_reserve(engine, least(count, rx_room(engine)));
	for (i = 0; i < count; i++) {
		struct lowlat_delivery *delivery;
		__u32 page;

		if (!take_frame(engine, i))
			continue;
		if (unlikely(!engine->attached || !rx_has_room(engine))) {
			drop_message(engine);
			continue;
		}
		page = lowlat_hsb_last_page(hsb);
		delivery = rx_fill(engine, page, hsb->length, rx_slot(engine, page), now, 0);
		if (likely(!hold_back))
			rx_show_next(engine);
		delivery->position = hsb->position;
		turnaround_begin(engine, delivery, now);
		tally_add(&tally, hsb->length);
	}

	if (unlikely(oldest_is_overrun(engine)))
		mark_overrun(engine);
	count_received(engine, tally, now);
}

void lowlat_frames_take(struct lowlat_engine *engine, __u64 now, __u32 count)
{
	bool drained = count < engine->settings.batch;
	bool hold_back = engine->rx_behind;

	if (count) {
		hold_back = hold_back || may_have_lapped(engine, count);
		deliver_frames(engine, count, hold_back, now);
		engine->receives_owed += count;
		repost_receives(engine, REPOST_AT_LATEST);
	}
	if (unlikely(hold_back))
		show_held_back(engine, count, drained);
	if (drained)
		engine->drained_at = now;
}

static inline void post_sends(struct lowlat_engine *engine, __u32 room)
{
	struct tally tally = { 0 };
	struct replies replies;
	bool borrows = false;

	replies.count = 0;
	for (; room && tx_is_waiting(engine); room--) {
		struct tx_request request;

		if (unlikely(!tx_take(engine, &request)))
			continue;
		borrows |= lowlat_port_stage(engine->port, tally.messages, request.payload,
					     request.length);
		tally_add(&tally, request.length);
		note_reply(&replies, &request);
	}

	if (likely(tally.messages && send_queue_post(engine, tally.messages, borrows))) {
		end_turnarounds(engine, &replies);
		count_sent(engine, tally);
	}
	if (!engine->sends_borrowing)
		tx_finish(engine, engine->tx_next);
	repost_receives(engine, LOWLAT_PORT_REPOST);
}

static bool reflect_frames(struct lowlat_engine *engine, __u64 now)
{
	const struct lowlat_hsb *hsb = &engine->hsb;
	__u32 room = send_queue_room(engine, engine->settings.batch);
	__u32 count = room ? lowlat_port_poll(engine->port, room) : 0;
	struct tally tally = { 0 };
	__u32 i;

	for (i = 0; i < count; i++) {
		if (!take_frame(engine, i))
			continue;
		lowlat_port_stage(engine->port, tally.messages,
				  rx_slot(engine, lowlat_hsb_last_page(hsb)), hsb->length);
		tally_add(&tally, hsb->length);
	}

	/* Nobody waits for these slots: the FPGA takes them back when it likes. */
	if (tally.messages && send_queue_post(engine, tally.messages, false)) {
		__u64 posted_at = lowlat_port_clock(engine->port);

		for (i = 0; i < tally.messages; i++)
			lowlat_stats_add_turnaround(&engine->stats, posted_at - engine->drained_at,
						    posted_at);
		if (over_budget(engine, engine->drained_at, posted_at))
			lowlat_count(&engine->stats, LOWLAT_C_BUDGET_MISSES, tally.messages);
		count_sent(engine, tally);
	}
	if (count) {
		count_received(engine, tally, now);
		engine->receives_owed += count;
		repost_receives(engine, LOWLAT_PORT_REPOST);
	}
	if (count < room)
		engine->drained_at = now;
	return count;
}

bool lowlat_frames_turn(struct lowlat_engine *engine, __u64 now, __u32 most_sends)
{
	__u32 room = 0, count;

	if (engine->settings.flags & LOWLAT_SETTING_REFLECT)
		return reflect_frames(engine, now);

	if (engine->attached && tx_is_waiting(engine))
		room = send_queue_room(engine, most_sends);
	if (room)
		post_sends(engine, room);
	count = lowlat_port_poll(engine->port, engine->settings.batch);
	lowlat_frames_take(engine, now, count);
	return room || count;
}
