// SPDX-License-Identifier: GPL-2.0 OR MIT
/* A full turn of a channel on any wire, and parking it. */
#include "spares.h"
#include "turn.h"

/* A send that fails completes even if it was not signalled. */
#define LOOK_FOR_FAILED_SENDS_NS	1000000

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
	    (events & LOWLAT_WAIT_TX && !engine->departed &&
	     lowlat_load(&wait->tx_done) != engine->tx_done)) {
		engine->ticket_served = ticket;
		lowlat_port_notify(engine->port);
	}
}

static inline bool reap_sends(struct lowlat_engine *engine, __u64 now, bool worked)
{
	if (engine->sends_signalled == engine->sends_completed &&
	    likely(worked || now - engine->reaped_at <= LOOK_FOR_FAILED_SENDS_NS))
		return false;
	engine->reaped_at = now;
	return send_queue_reap(engine);
}

static inline void time_turn(struct lowlat_engine *engine, __u64 now, bool worked)
{
	__u64 *longest_stall = &engine->stats.counters[LOWLAT_C_LONGEST_STALL_NS];
	__u64 gap = now - engine->polled_at;

	if (unlikely(gap > *longest_stall))
		lowlat_store(longest_stall, gap);
	if (!worked) {
		lowlat_count(&engine->stats, LOWLAT_C_EMPTY_TURNS, 1);
		lowlat_count(&engine->stats, LOWLAT_C_EMPTY_TURNS_NS, gap);
	}
}

bool lowlat_end_turn(struct lowlat_engine *engine, __u64 now, bool worked)
{
	if (engine->connected && !engine->faulted)
		worked |= reap_sends(engine, now, worked);
	if (unlikely(engine->departed))
		lowlat_follow_departed(engine);
	if (engine->attached) {
		serve_waiter(engine);
		if (engine->settings.budget_ns)
			judge_held(engine, now, false);
	}
	if (LOWLAT_STATS)
		time_turn(engine, now, worked);
	/* Quick turns leave this to us. */
	if (engine->moved != engine->rx_head + engine->tx_next) {
		engine->moved = engine->rx_head + engine->tx_next;
		engine->active_at = engine->polled_at;
	}
	engine->polled_at = now;
	if (worked) {
		engine->active_at = now;
		if (engine->settings.wire == LOWLAT_WIRE_HSB)
			lowlat_plan_quick_turns(engine);
	} else if (unlikely(engine->faulted)) {
		engine->quick.calm_ns = 0;
	}
	return worked;
}

bool lowlat_full_turn(struct lowlat_engine *engine, __u64 now)
{
	bool worked = false;

	if (engine->settings.wire == LOWLAT_WIRE_LOOP)
		worked = lowlat_loop_turn(engine, now);
	else if (unlikely(!engine->connected))
		/* On rc a send waits for a peer. Elsewhere it would be stale by then. */
		worked = engine->attached && !is_lossless(engine) &&
			 tx_fail_waiting(engine, engine->settings.batch);
	else if (unlikely(engine->faulted))
		worked = false;
	else if (has_spares(engine))
		worked = lowlat_messages_turn(engine, now);
	else
		worked = lowlat_frames_turn(engine, now, engine->settings.batch);
	return lowlat_end_turn(engine, now, worked);
}

/* Whether nothing can move until the client releases a message. */
static bool waits_for_release(const struct lowlat_engine *engine)
{
	if (engine->settings.wire == LOWLAT_WIRE_LOOP)
		return tx_is_waiting(engine);
	return engine->settings.wire == LOWLAT_WIRE_RC && engine->connected &&
	       !spares_posted(&engine->spares);
}

/* A send that is stuck waits for a release, or for a completion, which is armed. */
static bool client_gave_work(struct lowlat_engine *engine, bool kicked_on_release)
{
	if (engine->settings.wire == LOWLAT_WIRE_LOOP)
		return tx_is_waiting(engine) && (!kicked_on_release || rx_has_room(engine));
	if (!engine->connected)
		return !is_lossless(engine) && tx_is_waiting(engine);
	if (!has_spares(engine))
		return tx_is_waiting(engine) && send_queue_room(engine, 1);
	return (lowlat_messages_waiting(engine) && send_queue_room(engine, 1)) ||
	       lowlat_messages_refill(engine);
}

bool lowlat_engine_park(struct lowlat_engine *engine)
{
	bool on_release;

	engine->quick.calm_ns = 0;
	if (engine->rx_behind)
		return false;
	if (engine->connected &&
	    (!lowlat_port_arm(engine->port) || send_queue_reap(engine) || engine->faulted))
		return false;
	if (!engine->attached)
		return !(has_spares(engine) && engine->connected && lowlat_messages_refill(engine));

	on_release = waits_for_release(engine);
	lowlat_store(&engine->control->kick.kick_wanted,
		     LOWLAT_KICK_ON_SEND | (on_release ? LOWLAT_KICK_ON_RELEASE : 0));
	lowlat_full_barrier();	/* (E), (F) */
	serve_waiter(engine);
	return !client_gave_work(engine, on_release);
}

void lowlat_engine_resume(struct lowlat_engine *engine, __u64 woken_at)
{
	lowlat_store(&engine->control->kick.kick_wanted, 0);
	engine->polled_at = woken_at;
	engine->drained_at = woken_at;
}
