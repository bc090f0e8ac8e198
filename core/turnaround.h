/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Turnaround, and the budget. A message is at most one miss, whatever goes wrong with it. */
#ifndef LOWLAT_CORE_TURNAROUND_H
#define LOWLAT_CORE_TURNAROUND_H

#include "rx_ring.h"

static inline bool over_budget(const struct lowlat_engine *engine, __u64 origin, __u64 now)
{
	return engine->settings.budget_ns && now - origin > engine->settings.budget_ns;
}

static inline void count_miss(struct lowlat_engine *engine, struct lowlat_delivery *delivery)
{
	if (!delivery->missed)
		lowlat_count(&engine->stats, LOWLAT_C_BUDGET_MISSES, 1);
	delivery->missed = true;
}

static inline void turnaround_begin(struct lowlat_engine *engine, struct lowlat_delivery *delivery,
				    __u64 now)
{
	delivery->origin = engine->drained_at;
	delivery->answered = false;
	delivery->missed = false;
	/* The poller itself was late, so no release can be in time. */
	if (unlikely(over_budget(engine, delivery->origin, now)))
		count_miss(engine, delivery);
}

/* @answers comes from the client. Only a message's first reply is timed. */
static inline void turnaround_end(struct lowlat_engine *engine, __u32 answers, __u64 posted_at)
{
	struct lowlat_delivery *delivery = delivery_of(engine, answers);

	if (unlikely(engine->rx_head - 1 - answers > engine->mask || delivery->answered))
		return;
	delivery->answered = true;
	lowlat_stats_add_turnaround(&engine->stats, posted_at - delivery->origin, posted_at);
	if (unlikely(over_budget(engine, delivery->origin, posted_at)))
		count_miss(engine, delivery);
}

/* Finds messages held past the budget. With @gone, none that is held will ever be answered. */
static inline void judge_held(struct lowlat_engine *engine, __u64 now, bool gone)
{
	for (; engine->rx_judged != engine->rx_head; engine->rx_judged++) {
		struct lowlat_delivery *delivery = delivery_of(engine, engine->rx_judged);

		if (delivery->answered)
			continue;
		if (!gone && !over_budget(engine, delivery->origin, now))
			break;
		if (!rx_is_released(engine, engine->rx_judged))
			count_miss(engine, delivery);
	}
}

#endif
