// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Why messages missed the budget. Messages that waited at the same time, and drops that follow one
 * another, belong to one stall, and share one entry of the log.
 */
#include "core/stats/turnaround.h"

static __u64 duration_of(const struct lowlat_miss *miss)
{
	return miss->poller_ns + miss->decoder_ns;
}

static struct lowlat_miss *latest_entry(const struct lowlat_engine *engine)
{
	return &engine->stats->misses[engine->stall.id % LOWLAT_MISSES_KEPT];
}

static void set_entry(struct lowlat_miss *entry, const struct lowlat_miss *miss)
{
	lowlat_store(&entry->id, 0);
	lowlat_store_fence();	/* as (H) of <lowlat/abi/feed.h> */
	lowlat_store(&entry->at_ns, miss->at_ns);
	lowlat_store(&entry->count, miss->count);
	lowlat_store(&entry->poller_ns, miss->poller_ns);
	lowlat_store(&entry->decoder_ns, miss->decoder_ns);
	lowlat_store(&entry->frame, miss->frame);
	lowlat_store(&entry->cause, miss->cause);
	lowlat_store_release(&entry->id, miss->id);
}

static void keep_if_among_worst(struct lowlat_stats *stats, const struct lowlat_miss *miss)
{
	struct lowlat_miss *worst = &stats->misses[LOWLAT_MISSES_KEPT];
	struct lowlat_miss *least = worst;
	__u32 i;

	for (i = 1; i < LOWLAT_MISSES_KEPT && least->id; i++)
		if (!worst[i].id || duration_of(&worst[i]) < duration_of(least))
			least = &worst[i];
	if (!least->id || duration_of(miss) > duration_of(least))
		set_entry(least, miss);
}

static void begin_stall(struct lowlat_engine *engine, struct lowlat_miss miss)
{
	miss.id = engine->stall.id + 1;
	engine->stall = (struct lowlat_stall){ .id = miss.id };
	if (latest_entry(engine)->id)
		keep_if_among_worst(engine->stats, latest_entry(engine));
	set_entry(latest_entry(engine), &miss);
}

static void extend_stall(struct lowlat_engine *engine, const struct lowlat_miss *miss)
{
	struct lowlat_miss *entry = latest_entry(engine);
	__u64 duration = duration_of(miss);

	lowlat_store(&entry->count, entry->count + miss->count);
	/* A full ring drops frames before the held ones that filled it are over their budget. */
	if (miss->count && miss->at_ns < entry->at_ns) {
		lowlat_store(&entry->at_ns, miss->at_ns);
		lowlat_store(&entry->frame, miss->frame);
		lowlat_store(&entry->cause, miss->cause);
	}
	if (duration <= duration_of(entry))
		return;
	/* A stall of the poller's shows only in the turn just after it. */
	if (miss->poller_ns > entry->poller_ns)
		lowlat_store(&entry->poller_ns, miss->poller_ns);
	lowlat_store(&entry->decoder_ns, duration - entry->poller_ns);
}

static bool is_held(struct lowlat_given message)
{
	const struct lowlat_rx_ring *rx = &message.worker->rx;

	return message.sequence - rx->released < rx->head - rx->released &&
	       is_unfinished(rx, message.sequence);
}

/* The poller's share is the wait before it found the message, and its present turn's gap. */
static struct lowlat_miss judge(const struct lowlat_engine *engine, struct lowlat_given message,
				__u64 now)
{
	const struct lowlat_delivery *delivery = rx_delivery(&message.worker->rx, message.sequence);
	__u64 duration = now - delivery->origin;
	__u64 found_at = delivery->waited_ns == ~0U ? now : delivery->origin + delivery->waited_ns;
	struct lowlat_miss miss = { .at_ns = delivery->origin, .frame = delivery->frame };

	if (engine->client_polls)
		miss.decoder_ns = duration;
	else if (engine->polled_at > found_at && engine->polled_at <= now)
		miss.decoder_ns = engine->polled_at - found_at;
	miss.poller_ns = duration - miss.decoder_ns;
	miss.cause = miss.poller_ns > miss.decoder_ns ? LOWLAT_C_MISSES_POLLER :
							LOWLAT_C_MISSES_DECODER;
	/* It misses early, since its client has gone. */
	if (!over_budget(engine, delivery->origin, now))
		miss.cause = LOWLAT_C_MISSES_NO_APPLICATION;
	return miss;
}

/*
 * Whether a message for @takers that began to wait at @origin belongs to the latest stall. A worker
 * that is stuck explains no other worker's misses.
 */
static bool is_in_stall(struct lowlat_engine *engine, __u64 takers, __u64 origin, __u64 now)
{
	const struct lowlat_stall *stall = &engine->stall;

	if (!stall->id)
		return false;
	if (stall->first.worker && is_held(stall->first)) {
		struct lowlat_miss first = judge(engine, stall->first, now);

		extend_stall(engine, &first);
	}
	return origin <= stall->until ||
	       (stall->last.worker && stall->last.worker->bit & takers && is_held(stall->last));
}

static void log_miss(struct lowlat_engine *engine, const struct lowlat_miss *miss, bool joins,
		     __u64 now)
{
	struct lowlat_stats *stats = engine->stats;

	if (joins)
		extend_stall(engine, miss);
	else
		begin_stall(engine, *miss);
	engine->stall.until = now;
	if (!miss->count)
		return;
	lowlat_count(stats, miss->cause, miss->count);
	lowlat_count(stats, LOWLAT_C_BUDGET_MISSES, miss->count);
	lowlat_os_trace_misses(engine->os, miss->count, stats->counters[LOWLAT_C_BUDGET_MISSES]);
}

void lowlat_note_miss(struct lowlat_engine *engine, struct lowlat_worker *worker, __u32 sequence,
		      __u64 now)
{
	struct lowlat_delivery *delivery = rx_delivery(&worker->rx, sequence);
	struct lowlat_given message = { worker, sequence };
	struct lowlat_miss miss = judge(engine, message, now);
	struct lowlat_stall *stall = &engine->stall;
	bool joins = is_in_stall(engine, worker->bit, delivery->origin, now);

	miss.count = delivery->awaited == sequence;
	delivery->awaited = sequence ^ MISSED;
	if (joins || miss.count)
		log_miss(engine, &miss, joins, now);
	if (!miss.count)
		return;
	lowlat_count_share(&worker->counters.budget_misses, 1);
	if (!stall->first.worker)
		stall->first = message;
	stall->last = message;
}

/* It moves whenever one of @takers is given a message. */
static __u32 sum_of_heads(const struct lowlat_engine *engine, __u64 takers)
{
	const struct lowlat_worker *worker;
	__u32 sum = 0;

	for_each_worker(worker, engine, takers)
		sum += worker->rx.head;
	return sum;
}

void lowlat_note_missed_drop(struct lowlat_engine *engine, __u64 takers,
			     enum lowlat_counter cause)
{
	struct lowlat_stall *stall = &engine->stall;
	__u64 now = lowlat_os_clock(engine->os);
	struct lowlat_miss miss = {
		.at_ns = engine->drained_at,
		.count = 1,
		.frame = engine->next_frame - 1,
		.cause = cause,
	};
	bool follows_drop = stall->drop_cause == cause &&
			    stall->drop_heads == sum_of_heads(engine, stall->drop_takers);

	log_miss(engine, &miss, is_in_stall(engine, takers, miss.at_ns, now) || follows_drop, now);
	stall->drop_cause = cause;
	stall->drop_takers = takers;
	stall->drop_heads = sum_of_heads(engine, takers);
}

void lowlat_note_missed_reflections(struct lowlat_engine *engine, __u32 count, __u64 now)
{
	struct lowlat_miss miss = {
		.at_ns = engine->drained_at,
		.count = count,
		.poller_ns = now - engine->drained_at,
		.frame = engine->next_frame - count,
		.cause = LOWLAT_C_MISSES_POLLER,
	};

	log_miss(engine, &miss, is_in_stall(engine, engine->everyone, miss.at_ns, now), now);
}

__u32 lowlat_stats_read_misses(const struct lowlat_stats *stats,
			       struct lowlat_miss out[2 * LOWLAT_MISSES_KEPT])
{
	__u32 i, filled = 0;

	for (i = 0; i < 2 * LOWLAT_MISSES_KEPT; i++) {
		const struct lowlat_miss *entry = &stats->misses[i];
		struct lowlat_miss *copy = &out[filled];

		copy->id = lowlat_load_acquire(&entry->id);	/* pairs with set_entry() */
		copy->at_ns = lowlat_load(&entry->at_ns);
		copy->count = lowlat_load(&entry->count);
		copy->poller_ns = lowlat_load(&entry->poller_ns);
		copy->decoder_ns = lowlat_load(&entry->decoder_ns);
		copy->frame = lowlat_load(&entry->frame);
		copy->cause = lowlat_load(&entry->cause);
		lowlat_load_fence();	/* pairs with set_entry() */
		if (copy->id && copy->id == lowlat_load(&entry->id))
			filled++;
	}
	return filled;
}
