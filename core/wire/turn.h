/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * What the turns of all wires share. A turn is one pass of a poller over a channel: it sends what
 * the client has published, and publishes what has arrived. Whatever a peer or a client waits for
 * comes first, and counting comes last.
 */
#ifndef LOWLAT_CORE_TURN_H
#define LOWLAT_CORE_TURN_H

#include "core/stats/turnaround.h"

/* Each returns whether there was work. */
bool lowlat_loop_turn(struct lowlat_engine *engine, __u64 now);
bool lowlat_hsb_turn(struct lowlat_engine *engine, __u64 now);
bool lowlat_messages_turn(struct lowlat_engine *engine, __u64 now);

/* On rc and ud: whether it could post more receives, and whether a send waits. */
bool lowlat_messages_refill(struct lowlat_engine *engine);
bool lowlat_messages_waiting(const struct lowlat_engine *engine);

static inline bool is_lossless(const struct lowlat_engine *engine)
{
	return engine->settings.wire == LOWLAT_WIRE_LOOP || engine->settings.wire == LOWLAT_WIRE_RC;
}

static inline bool has_free_list(const struct lowlat_engine *engine)
{
	return engine->free_list.slots;
}

static inline bool reflects(const struct lowlat_engine *engine)
{
	return engine->settings.flags & LOWLAT_SETTING_REFLECT;
}

static inline __u8 *memory_at(const struct lowlat_engine *engine, __u64 offset)
{
	return engine->memory + offset;
}

/* The messages that one turn received. */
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
	lowlat_count(engine->stats, LOWLAT_C_RX_MESSAGES, tally.messages);
	lowlat_count(engine->stats, LOWLAT_C_RX_BYTES, tally.bytes);
	if (LOWLAT_STATS)
		lowlat_store(&engine->stats->last_message_at, now);
}

/* Tells each of @takers that @count messages are missing, which may have been for it. */
static inline void note_missing(struct lowlat_engine *engine, __u64 takers, __u32 count)
{
	struct lowlat_worker *worker;

	for_each_worker(worker, engine, takers)
		rx_note_missing(&worker->rx, count);
	engine->next_frame += count;
}

static inline void note_lost(struct lowlat_engine *engine, __u32 count)
{
	lowlat_count(engine->stats, LOWLAT_C_RX_LOST, count);
	note_missing(engine, engine->everyone, count);
}

static inline void note_resync(struct lowlat_engine *engine)
{
	struct lowlat_worker *worker;

	lowlat_count(engine->stats, LOWLAT_C_RX_RESYNCS, 1);
	for_each_worker(worker, engine, engine->everyone)
		worker->rx.next_flags = LOWLAT_RX_RESYNC;
}

/* One that is valid finds, among @takers, either no client or no room. */
static inline void drop_message(struct lowlat_engine *engine, __u64 takers, bool is_valid)
{
	enum lowlat_counter lack = engine->attached & takers || reflects(engine) ?
				   LOWLAT_C_MISSES_RING_FULL : LOWLAT_C_MISSES_NO_APPLICATION;

	lowlat_count(engine->stats, LOWLAT_C_RX_DROPPED, 1);
	if (!is_valid)
		lowlat_count(engine->stats, LOWLAT_C_RX_INVALID, 1);
	if (takers != engine->everyone)
		lowlat_count_share(&first_worker(engine, takers)->counters.rx_dropped, 1);
	note_missing(engine, takers, 1);
	if (engine->settings.budget_ns)
		lowlat_note_missed_drop(engine, takers, is_valid ? lack : LOWLAT_C_MISSES_INVALID);
}

/* Treats every message as released. */
static inline void forget_messages(struct lowlat_engine *engine, struct lowlat_worker *worker)
{
	struct lowlat_rx_ring *rx = &worker->rx;

	lowlat_store(&rx->released, rx->head);
	lowlat_store(&rx->published, rx->head);
	rx->intact = rx->head;
	rx->judged = rx->head;
	if (has_free_list(engine))
		free_list_recycle(&engine->free_list, rx);
}

#endif
