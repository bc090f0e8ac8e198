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

static inline void count_misses(struct lowlat_engine *engine, __u32 count)
{
	lowlat_count(&engine->stats, LOWLAT_C_BUDGET_MISSES, count);
	lowlat_os_trace_misses(engine->os, count, engine->stats.counters[LOWLAT_C_BUDGET_MISSES]);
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

static inline void count_miss(struct lowlat_engine *engine, __u32 sequence)
{
	struct lowlat_delivery *delivery = rx_delivery(&engine->rx, sequence);

	if (delivery->awaited == sequence)
		count_misses(engine, 1);
	delivery->awaited = sequence ^ MISSED;
}

/* For the descriptor that was filled last. */
static inline void turnaround_begin(struct lowlat_engine *engine, struct lowlat_delivery *delivery,
				    __u64 now)
{
	if (!LOWLAT_STATS)
		return;
	delivery->origin = engine->drained_at;
	delivery->awaited = engine->rx.head - 1;
	/* The poller itself was late, so no release can be in time. */
	if (unlikely(over_budget(engine, delivery->origin, now)))
		count_miss(engine, delivery->awaited);
}

/* @answers comes from the client. Only a message's first reply is timed. */
static inline void turnaround_end(struct lowlat_engine *engine, __u32 answers, __u64 posted_at)
{
	struct lowlat_delivery *delivery = rx_delivery(&engine->rx, answers);

	if (unlikely(engine->rx.head - 1 - answers > engine->rx.memory.mask ||
		     !is_unanswered(delivery, answers)))
		return;
	lowlat_stats_add_turnaround(&engine->stats, posted_at - delivery->origin, posted_at);
	if (unlikely(over_budget(engine, delivery->origin, posted_at)))
		count_miss(engine, answers);
	delivery->awaited = ~answers;
}

/* With this many to judge, the client's cursor is cheaper to read than they are. */
#define WORTH_A_LOOK	16

/* Finds messages held past the budget. With @gone, none that is held will ever be answered. */
static inline void judge_held(struct lowlat_engine *engine, __u64 now, bool gone)
{
	struct lowlat_rx_ring *rx = &engine->rx;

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
			count_miss(engine, rx->judged);
	}
}

#endif
