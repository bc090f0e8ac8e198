/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Turnaround, and the budget. A message is at most one miss, whatever goes wrong with it. */
#ifndef LOWLAT_CORE_TURNAROUND_H
#define LOWLAT_CORE_TURNAROUND_H

#include "core/engine.h"
#include "core/ring/rx.h"

static inline bool over_budget(const struct lowlat_engine *engine, __u64 origin, __u64 now)
{
	return engine->settings.budget_ns && now - origin > engine->settings.budget_ns;
}

/*
 * A delivery's "awaited" is its number n, then n ^ MISSED once it has missed, then ~n once it is
 * answered. Only n has the low bit of its own place, so one comparison checks a client's claim.
 */
#define MISSED	1

static inline bool is_unanswered(const struct lowlat_delivery *delivery, __u32 sequence)
{
	return (delivery->awaited | MISSED) == (sequence | MISSED);
}

static inline bool is_unfinished(const struct lowlat_rx_ring *rx, __u32 sequence)
{
	return is_unanswered(rx_delivery(rx, sequence), sequence) && !rx_is_released(rx, sequence);
}

/* For a message that is unanswered at @now: counts it once, and notes how long it has waited. */
void lowlat_note_miss(struct lowlat_engine *engine, struct lowlat_worker *worker, __u32 sequence,
		      __u64 now);

/* For the message that came last, which was for one of @takers. @cause is a LOWLAT_C_MISSES_*. */
void lowlat_note_missed_drop(struct lowlat_engine *engine, __u64 takers,
			     enum lowlat_counter cause);

/* For the @count frames that came last, on hsb, which the poller answered itself at @now. */
void lowlat_note_missed_reflections(struct lowlat_engine *engine, __u32 count, __u64 now);

/* For the descriptor that was filled last. */
static inline void turnaround_begin(struct lowlat_engine *engine, struct lowlat_worker *worker,
				    struct lowlat_delivery *delivery, __u64 now)
{
	__u64 waited = now - engine->drained_at;

	if (!LOWLAT_STATS)
		return;
	delivery->origin = engine->drained_at;
	delivery->waited_ns = waited < ~0U ? waited : ~0U;
	delivery->frame = engine->next_frame++;
	delivery->awaited = worker->rx.head - 1;
	/* The poller itself was late, so no release can be in time. */
	if (unlikely(over_budget(engine, delivery->origin, now)))
		lowlat_note_miss(engine, worker, delivery->awaited, now);
}

/* @answers comes from the client. Only a message's first reply is timed. */
static inline void turnaround_end(struct lowlat_engine *engine, struct lowlat_worker *worker,
				  __u32 answers, __u64 posted_at)
{
	struct lowlat_delivery *delivery = rx_delivery(&worker->rx, answers);

	if (unlikely(!rx_remembers(&worker->rx, answers) || !is_unanswered(delivery, answers)))
		return;
	lowlat_stats_add_turnaround(engine->stats, posted_at - delivery->origin, posted_at);
	if (unlikely(over_budget(engine, delivery->origin, posted_at)))
		lowlat_note_miss(engine, worker, answers, posted_at);
	delivery->awaited = ~answers;
}

/* With this many to judge, the client's cursor is cheaper to read than they are. */
#define WORTH_A_LOOK	16

/* Finds messages held past the budget. With @gone, none that is held will ever be answered. */
static inline void judge_held(struct lowlat_engine *engine, struct lowlat_worker *worker, __u64 now,
			      bool gone)
{
	struct lowlat_rx_ring *rx = &worker->rx;

	if (rx->head - rx->judged > WORTH_A_LOOK &&
	    !is_unanswered(rx_delivery(rx, rx->judged), rx->judged))
		rx_refresh_released(rx);
	for (; rx->judged != rx->head; rx->judged++) {
		struct lowlat_delivery *delivery = rx_delivery(rx, rx->judged);

		if (!is_unanswered(delivery, rx->judged))
			continue;
		if (!gone && !over_budget(engine, delivery->origin, now))
			break;
		if (!rx_is_released(rx, rx->judged))
			lowlat_note_miss(engine, worker, rx->judged, now);
	}
}

#endif
