// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "core/wire/workers.h"

/* The bytes that a short frame lacks count as zero. */
__u64 lowlat_takers_of(const struct lowlat_engine *engine, const __u8 *payload, __u32 length)
{
	const struct lowlat_settings *settings = &engine->settings;
	__u32 at = lowlat_min(settings->steer_offset + settings->steer_length, length);
	__u32 rest = 0;

	if (!settings->steer_length)
		return engine->everyone;
	while (at > settings->steer_offset) {
		if (rest >> 24)
			rest %= settings->workers;
		rest = rest << 8 | lowlat_load(&payload[--at]);
	}
	return 1ULL << rest % settings->workers;
}

/*
 * Replies are seen as they pass, so this reads nothing of the client's. It counts from the oldest
 * frame that is neither answered nor known to be released, and so is never too low.
 */
static inline __u32 count_in_hand(struct lowlat_worker *worker)
{
	const struct lowlat_rx_ring *rx = &worker->rx;

	if (rx->head - worker->in_hand > rx->head - rx->released)
		worker->in_hand = rx->released;
	while (worker->in_hand != rx->head &&
	       !is_unanswered(rx_delivery(rx, worker->in_hand), worker->in_hand))
		worker->in_hand++;
	return rx->head - worker->in_hand;
}

static struct lowlat_worker *least_loaded(struct lowlat_engine *engine, __u64 set)
{
	struct lowlat_worker *worker, *least = NULL;
	__u32 fewest = ~0U;

	for_each_worker(worker, engine, set) {
		__u32 count;

		rx_refresh_released(&worker->rx);
		count = count_in_hand(worker);
		if (count < fewest && rx_room(&worker->rx)) {
			fewest = count;
			least = worker;
		}
	}
	return least;
}

/*
 * A cursor can cost a cache miss, so the cursors are read only if nobody is known to be idle. The
 * lowest number wins a tie: at a low rate one worker does it all, and its caches stay warm.
 */
struct lowlat_worker *lowlat_choose_worker(struct lowlat_engine *engine, __u64 takers)
{
	__u64 set = takers & (takers & engine->attached ? engine->attached : engine->delivering);
	bool has_choice = set & (set - 1);
	struct lowlat_worker *worker;

	for_each_worker(worker, engine, set)
		if ((!has_choice || !count_in_hand(worker)) && rx_has_room(&worker->rx))
			return worker;
	return least_loaded(engine, set);
}

void lowlat_narrow_watch(struct lowlat_engine *engine)
{
	__u64 unvisited = engine->unvisited ?: engine->attached;
	struct lowlat_worker *worker;
	__u64 watched = unvisited & -unvisited;

	engine->unvisited = unvisited - watched;
	for_each_worker(worker, engine, engine->watched & engine->attached)
		if (count_in_hand(worker) || send_is_waiting(worker))
			watched |= worker->bit;
	engine->watched = watched;
}
