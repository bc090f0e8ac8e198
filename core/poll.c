// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The entry point: one turn of a channel on any wire, and parking it when it is idle. */
#include "core/wire/departed.h"
#include "core/wire/tap.h"
#include "core/wire/workers.h"

/* A send that fails completes even if it was not signalled. */
#define LOOK_FOR_FAILED_SENDS_NS	1000000

/* (F) Looking on every turn, not once after each message, spares the turn a full barrier. */
static inline void serve_waiter(struct lowlat_engine *engine, struct lowlat_worker *worker)
{
	const struct lowlat_wait_line *wait = &worker->control->wait;
	__u32 ticket = lowlat_load_acquire(&wait->ticket);
	__u32 events;

	if (likely(ticket == worker->ticket_served))
		return;
	events = lowlat_load(&wait->events);
	if ((events & LOWLAT_WAIT_RX && lowlat_load(&wait->rx_next) != worker->rx.published) ||
	    (events & LOWLAT_WAIT_TX && !engine->departed.has_ring &&
	     lowlat_load(&wait->tx_done) != worker->tx.done)) {
		worker->ticket_served = ticket;
		lowlat_os_notify(engine->os, worker->index);
	}
}

static inline bool reap_if_due(struct lowlat_engine *engine, __u64 now, bool worked)
{
	if (engine->nic.sq.signalled == engine->nic.sq.completed &&
	    likely(worked || now - engine->reaped_at <= LOOK_FOR_FAILED_SENDS_NS))
		return false;
	engine->reaped_at = now;
	return lowlat_reap_sends(engine);
}

static inline void time_turn(struct lowlat_engine *engine, __u64 now, bool worked)
{
	__u64 *longest_stall = &engine->stats->counters[LOWLAT_C_LONGEST_STALL_NS];
	__u64 gap = now - engine->polled_at;

	if (unlikely(gap > *longest_stall))
		lowlat_store(longest_stall, gap);
	if (!worked) {
		lowlat_count(engine->stats, LOWLAT_C_EMPTY_TURNS, 1);
		lowlat_count(engine->stats, LOWLAT_C_EMPTY_TURNS_NS, gap);
	}
}

static bool fail_sends_to_nobody(struct lowlat_engine *engine)
{
	struct lowlat_worker *worker;
	bool failed = false;

	for_each_worker(worker, engine, engine->attached)
		failed |= fail_waiting_sends(engine, worker, engine->settings.batch) != 0;
	return failed;
}

static inline bool turn_on_wire(struct lowlat_engine *engine, __u64 now)
{
	if (engine->settings.wire == LOWLAT_WIRE_LOOP)
		return lowlat_loop_turn(engine, now);
	/* On rc a send waits for a peer. Elsewhere it would be stale by then. */
	if (unlikely(!engine->connected))
		return !is_lossless(engine) && fail_sends_to_nobody(engine);
	if (unlikely(engine->faulted))
		return false;
	if (engine->settings.wire == LOWLAT_WIRE_HSB)
		return lowlat_hsb_turn(engine, now);
	return lowlat_messages_turn(engine, now);
}

static __always_inline void tend_workers(struct lowlat_engine *engine, __u64 workers, __u64 now)
{
	struct lowlat_worker *worker;

	for_each_worker(worker, engine, workers) {
		serve_waiter(engine, worker);
		tx_expire_mark(&worker->tx);
		if (engine->settings.budget_ns)
			judge_held(engine, worker, now, false);
	}
}

/* Both barriers pair with those of let_poller_detach(). */
static inline void detach_departing(struct lowlat_engine *engine)
{
	__u64 departing = lowlat_load_acquire(&engine->departing);

	if (likely(!departing) ||
	    !lowlat_engine_sends_settled(engine, first_worker(engine, departing)))
		return;
	lowlat_engine_detach(engine, first_worker(engine, departing));
	lowlat_store_release(&engine->departing, 0);
}

/*
 * Between two turns the poller reads the clock, which is slow. If a send or a frame has come since
 * this turn looked, the prefetch lets its cache miss overlap with that read.
 */
static __always_inline void prefetch_next_turn(const struct lowlat_engine *engine)
{
	const struct lowlat_connectx_cq *cq = &engine->nic.connectx.recv_cq;
	struct lowlat_worker *worker;

	if (!engine->connected || engine->nic.kind != LOWLAT_NIC_CONNECTX)
		return;
	for_each_worker(worker, engine, engine->watched & engine->attached)
		tx_prefetch_next(&worker->tx);
	__builtin_prefetch(&connectx_cqe_at(cq, cq->consumed)->opcode_owner);
}

bool lowlat_engine_poll(struct lowlat_engine *engine, __u64 now)
{
	bool worked = turn_on_wire(engine, now);

	if (engine->connected && !engine->faulted)
		worked |= reap_if_due(engine, now, worked);
	if (unlikely(engine->departed.has_ring))
		lowlat_follow_departed(engine);
	if (engine->attached && likely(!has_several_workers(engine))) {
		tend_workers(engine, 1, now);
	} else if (engine->attached) {
		tend_workers(engine, engine->watched & engine->attached, now);
		lowlat_narrow_watch(engine);
		detach_departing(engine);
	}
	tap_end_turn(engine, now);
	if (LOWLAT_STATS)
		time_turn(engine, now, worked);
	engine->polled_at = now;
	if (worked)
		engine->active_at = now;
	else
		prefetch_next_turn(engine);
	return worked;
}

/* Whether nothing can move until the client releases a message. */
static bool waits_for_release(const struct lowlat_engine *engine)
{
	if (engine->settings.wire == LOWLAT_WIRE_LOOP)
		return send_is_waiting(sole_worker(engine));
	return engine->settings.wire == LOWLAT_WIRE_RC && engine->connected &&
	       !free_list_posted(&engine->free_list);
}

/* A send that is stuck waits for a release, or for a completion, which is armed. */
static bool client_gave_work(struct lowlat_engine *engine, struct lowlat_worker *worker,
			     bool kicked_on_release)
{
	bool has_room = nic_send_room(&engine->nic, engine->nic.kind, 1);

	if (engine->settings.wire == LOWLAT_WIRE_LOOP)
		return send_is_waiting(worker) && (!kicked_on_release || rx_has_room(&worker->rx));
	if (!engine->connected)
		return !is_lossless(engine) && send_is_waiting(worker);
	if (!has_free_list(engine))
		return send_is_waiting(worker) && has_room;
	return (lowlat_messages_waiting(engine) && has_room) || lowlat_messages_refill(engine);
}

bool lowlat_engine_park(struct lowlat_engine *engine)
{
	struct lowlat_worker *worker;
	bool on_release;

	tap_stop_waiting(engine);
	if (engine->overrun.behind)
		return false;
	if (engine->connected &&
	    (!nic_arm(&engine->nic) || lowlat_reap_sends(engine) || engine->faulted))
		return false;
	if (!engine->attached)
		return !(has_free_list(engine) && engine->connected &&
			 lowlat_messages_refill(engine));

	on_release = waits_for_release(engine);
	for_each_worker(worker, engine, engine->attached)
		lowlat_store(&worker->control->kick.kick_wanted,
			     LOWLAT_KICK_ON_SEND | (on_release ? LOWLAT_KICK_ON_RELEASE : 0));
	lowlat_full_barrier();	/* (E), (F) */
	for_each_worker(worker, engine, engine->attached) {
		serve_waiter(engine, worker);
		if (client_gave_work(engine, worker, on_release))
			return false;
	}
	return true;
}

void lowlat_engine_resume(struct lowlat_engine *engine, __u64 woken_at)
{
	struct lowlat_worker *worker;

	for_each_worker(worker, engine, engine->attached)
		lowlat_store(&worker->control->kick.kick_wanted, 0);
	/* A kick does not say whose it is. */
	engine->watched = engine->everyone;
	engine->polled_at = woken_at;
	engine->drained_at = woken_at;
}
