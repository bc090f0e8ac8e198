// SPDX-License-Identifier: GPL-2.0 OR MIT
/* One turn of a channel. Whatever a peer or a client waits for comes before the bookkeeping. */
#include "turnaround.h"
#include "tx_ring.h"

/* With no reply to hide behind, receives are re-posted once this many are owed. */
#define REPOST_AT_LATEST	(4 * LOWLAT_PORT_REPOST)

/* A send that fails completes even if it was not signalled. */
#define LOOK_FOR_FAILED_SENDS_NS	1000000

/* The messages of one turn in one direction. */
struct tally {
	__u32 messages;
	__u64 bytes;
};

static inline void tally_add(struct tally *tally, __u32 length)
{
	tally->messages++;
	tally->bytes += length;
}

static inline void count_received(struct lowlat_engine *engine, struct tally tally, __u64 now)
{
	lowlat_count(&engine->stats, LOWLAT_C_RX_MESSAGES, tally.messages);
	lowlat_count(&engine->stats, LOWLAT_C_RX_BYTES, tally.bytes);
	lowlat_store(&engine->stats.last_message_at, now);
}

static inline void count_sent(struct lowlat_engine *engine, struct tally tally)
{
	lowlat_count(&engine->stats, LOWLAT_C_TX_MESSAGES, tally.messages);
	lowlat_count(&engine->stats, LOWLAT_C_TX_BYTES, tally.bytes);
}

static inline void end_turnarounds(struct lowlat_engine *engine, const __u32 *answers, __u32 count)
{
	__u64 posted_at;
	__u32 i;

	if (!count)
		return;
	posted_at = lowlat_port_clock(engine->port);
	for (i = 0; i < count; i++)
		turnaround_end(engine, answers[i], posted_at);
}

static void note_missing(struct lowlat_engine *engine, __u32 count)
{
	__u32 sum = engine->rx_lost_before + count;

	engine->rx_lost_before = sum < count ? ~0U : sum;
}

static void drop_frame(struct lowlat_engine *engine)
{
	lowlat_count(&engine->stats, LOWLAT_C_RX_DROPPED, 1);
	if (engine->settings.budget_ns)
		lowlat_count(&engine->stats, LOWLAT_C_BUDGET_MISSES, 1);
	note_missing(engine, 1);
}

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
	if (surprise.resync) {
		lowlat_count(&engine->stats, LOWLAT_C_RX_RESYNCS, 1);
		engine->rx_next_flags = LOWLAT_RX_RESYNC;
	}
	if (surprise.invalid) {
		lowlat_count(&engine->stats, LOWLAT_C_RX_INVALID, 1);
		drop_frame(engine);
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
	if (likely(engine->receives_owed < when_owed))
		return;
	for (; engine->receives_owed >= LOWLAT_PORT_REPOST && !engine->faulted;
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

/* The clock is read afresh, since the stall may have come after the turn began. */
static inline bool may_have_lapped(const struct lowlat_engine *engine, __u32 count)
{
	if (likely(count == 1 && engine->settings.batch > 1))
		return false;
	return lowlat_port_clock(engine->port) - engine->drained_at > engine->lap_ns;
}

static inline void deliver_frames(struct lowlat_engine *engine, __u32 count, bool hold_back,
				  __u64 now)
{
	const struct lowlat_hsb *hsb = &engine->hsb;
	struct tally tally = { 0 };
	__u32 i;

	for (i = 0; i < count; i++) {
		struct lowlat_delivery *delivery;

		if (!take_frame(engine, i))
			continue;
		if (unlikely(!engine->attached || !rx_has_room(engine))) {
			drop_frame(engine);
			continue;
		}
		delivery = rx_fill(engine, hsb->last_page, hsb->length,
				   memory_at(engine, rx_slot_offset(engine, hsb->last_page)), now);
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

static inline bool receive_frames(struct lowlat_engine *engine, __u64 now)
{
	__u32 count = lowlat_port_poll(engine->port, engine->settings.batch);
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
	return count;
}

static inline void post_sends(struct lowlat_engine *engine)
{
	__u32 room = send_queue_room(engine);
	__u32 answers[LOWLAT_MAX_BATCH];
	struct tally tally = { 0 };
	bool borrows = false;
	__u32 replies = 0;

	for (; room && tx_is_waiting(engine); room--) {
		struct tx_request request;

		if (unlikely(!tx_take(engine, &request)))
			continue;
		borrows |= lowlat_port_stage(engine->port, tally.messages, request.offset,
					     request.length);
		tally_add(&tally, request.length);
		if (request.reply)
			answers[replies++] = request.answers;
	}

	if (likely(tally.messages && send_queue_post(engine, tally.messages, borrows))) {
		end_turnarounds(engine, answers, replies);
		count_sent(engine, tally);
	}
	if (!engine->sends_borrowing)
		tx_finish(engine, engine->tx_next);
	repost_receives(engine, LOWLAT_PORT_REPOST);
}

static bool reflect_frames(struct lowlat_engine *engine, __u64 now)
{
	const struct lowlat_hsb *hsb = &engine->hsb;
	__u32 room = send_queue_room(engine);
	__u32 count = room ? lowlat_port_poll(engine->port, room) : 0;
	struct tally tally = { 0 };
	__u32 i;

	for (i = 0; i < count; i++) {
		if (!take_frame(engine, i))
			continue;
		lowlat_port_stage(engine->port, tally.messages,
				  rx_slot_offset(engine, hsb->last_page), hsb->length);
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

static inline bool poll_hsb(struct lowlat_engine *engine, __u64 now)
{
	bool worked = false;

	/* A reply that waited for a peer would be stale, so without one it fails at once. */
	if (unlikely(!engine->connected))
		return engine->attached && tx_fail_waiting(engine, engine->settings.batch);
	if (unlikely(engine->faulted))
		return false;

	if (engine->settings.flags & LOWLAT_SETTING_REFLECT) {
		worked = reflect_frames(engine, now);
	} else {
		if (engine->attached && tx_is_waiting(engine) && send_queue_room(engine)) {
			post_sends(engine);
			worked = true;
		}
		worked |= receive_frames(engine, now);
	}
	if (engine->sends_signalled != engine->sends_completed ||
	    unlikely(!worked && now - engine->reaped_at > LOOK_FOR_FAILED_SENDS_NS)) {
		engine->reaped_at = now;
		worked |= send_queue_reap(engine);
	}
	return worked;
}

/* The slots are shared, so a send becomes a message by naming its slot. */
static inline bool poll_loop(struct lowlat_engine *engine, __u64 now)
{
	__u32 answers[LOWLAT_MAX_BATCH];
	struct tally tally = { 0 };
	__u32 taken, replies = 0;
	bool drained = true;

	for (taken = 0; engine->attached && tx_is_waiting(engine); taken++) {
		struct lowlat_delivery *delivery;
		struct tx_request request;

		if (taken == engine->settings.batch || !rx_has_room(engine)) {
			drained = false;
			break;
		}
		if (unlikely(!tx_take(engine, &request)))
			continue;
		delivery = rx_fill(engine, request.slot, request.length,
				   memory_at(engine, request.offset), now);
		rx_show_next(engine);
		delivery->length = request.length;
		turnaround_begin(engine, delivery, now);
		tally_add(&tally, request.length);
		if (request.reply)
			answers[replies++] = request.answers;
	}

	if (taken) {
		tx_finish(engine, engine->tx_next);
		end_turnarounds(engine, answers, replies);
		count_sent(engine, tally);
		count_received(engine, tally, now);
	}
	if (drained)
		engine->drained_at = now;
	return taken;
}

/* (F) Looking on every turn, not once after each message, spares the turn a full barrier. */
static inline void serve_waiter(struct lowlat_engine *engine)
{
	const struct lowlat_wait_line *wait = &engine->control->wait;
	__u32 ticket = lowlat_load_acquire(&wait->ticket);
	__u32 events;

	if (likely(ticket == engine->ticket_served))
		return;
	events = lowlat_load(&wait->events);
	if ((events & LOWLAT_WAIT_RX && lowlat_load(&wait->rx_next) != engine->rx_shown) ||
	    (events & LOWLAT_WAIT_TX && lowlat_load(&wait->tx_done) != engine->tx_done)) {
		engine->ticket_served = ticket;
		lowlat_port_notify(engine->port);
	}
}

bool lowlat_engine_poll(struct lowlat_engine *engine, __u64 now)
{
	bool worked = engine->settings.wire == LOWLAT_WIRE_LOOP ? poll_loop(engine, now) :
								  poll_hsb(engine, now);
	__u64 *longest_stall = &engine->stats.counters[LOWLAT_C_LONGEST_STALL_NS];

	if (engine->attached) {
		serve_waiter(engine);
		if (engine->settings.budget_ns)
			judge_held(engine, now, false);
	}
	if (unlikely(now - engine->polled_at > *longest_stall))
		lowlat_store(longest_stall, now - engine->polled_at);
	if (worked) {
		engine->active_at = now;
	} else {
		lowlat_count(&engine->stats, LOWLAT_C_EMPTY_TURNS, 1);
		lowlat_count(&engine->stats, LOWLAT_C_EMPTY_TURNS_NS, now - engine->polled_at);
	}
	engine->polled_at = now;
	return worked;
}

bool lowlat_engine_park(struct lowlat_engine *engine)
{
	bool loop = engine->settings.wire == LOWLAT_WIRE_LOOP;
	__u32 kicks = LOWLAT_KICK_ON_SEND;

	if (engine->rx_behind)
		return false;
	if (engine->connected &&
	    (!lowlat_port_arm(engine->port) || send_queue_reap(engine) || engine->faulted))
		return false;
	if (!engine->attached)
		return true;

	/* A send that is stuck waits for a release, or for a completion, which is armed. */
	if (loop && tx_is_waiting(engine))
		kicks |= LOWLAT_KICK_ON_RELEASE;
	lowlat_store(&engine->control->kick.kick_wanted, kicks);
	lowlat_full_barrier();	/* (E), (F) */
	serve_waiter(engine);

	if (!tx_is_waiting(engine))
		return true;
	if (loop)
		return kicks & LOWLAT_KICK_ON_RELEASE && !rx_has_room(engine);
	return engine->connected && !send_queue_room(engine);
}

void lowlat_engine_resume(struct lowlat_engine *engine, __u64 woken_at)
{
	lowlat_store(&engine->control->kick.kick_wanted, 0);
	engine->polled_at = woken_at;
	engine->drained_at = woken_at;
}
