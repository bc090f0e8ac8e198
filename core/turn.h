/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* What the turns of all wires share. Whatever a peer or a client waits for comes first. */
#ifndef LOWLAT_CORE_TURN_H
#define LOWLAT_CORE_TURN_H

#include "turnaround.h"
#include "tx_ring.h"

/* With no reply to hide behind, receives are re-posted once this many are owed. */
#define REPOST_AT_LATEST	(12 * LOWLAT_PORT_REPOST)

/* Each returns whether there was work. */
bool lowlat_full_turn(struct lowlat_engine *engine, __u64 now);
bool lowlat_end_turn(struct lowlat_engine *engine, __u64 now, bool worked);
bool lowlat_loop_turn(struct lowlat_engine *engine, __u64 now);
bool lowlat_frames_turn(struct lowlat_engine *engine, __u64 now, __u32 most_sends);
bool lowlat_messages_turn(struct lowlat_engine *engine, __u64 now);

/* On rc and ud: whether it could post more receives, and whether a send waits. */
bool lowlat_messages_refill(struct lowlat_engine *engine);
bool lowlat_messages_waiting(const struct lowlat_engine *engine);

/* Takes back what a departed client's finished sends held and, after the last, the TX ring. */
void lowlat_follow_departed(struct lowlat_engine *engine);
void lowlat_forget_messages(struct lowlat_engine *engine);

/* The rest of a turn whose poll of the port gave @count completions. */
void lowlat_frames_take(struct lowlat_engine *engine, __u64 now, __u32 count);
void lowlat_plan_quick_turns(struct lowlat_engine *engine);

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
	if (LOWLAT_STATS)
		lowlat_store(&engine->stats.last_message_at, now);
}

static inline void count_sent(struct lowlat_engine *engine, struct tally tally)
{
	lowlat_count(&engine->stats, LOWLAT_C_TX_MESSAGES, tally.messages);
	lowlat_count(&engine->stats, LOWLAT_C_TX_BYTES, tally.bytes);
}

/* What the sends of one turn answer. */
struct replies {
	__u32 count;
	__u32 answers[LOWLAT_MAX_BATCH];
};

static inline void note_reply(struct replies *replies, const struct tx_request *request)
{
	if (LOWLAT_STATS && request->reply)
		replies->answers[replies->count++] = request->answers;
}

static inline void end_turnarounds(struct lowlat_engine *engine, const struct replies *replies)
{
	__u64 posted_at;
	__u32 i;

	if (!replies->count)
		return;
	posted_at = lowlat_port_clock(engine->port);
	for (i = 0; i < replies->count; i++)
		turnaround_end(engine, replies->answers[i], posted_at);
}

static inline void note_missing(struct lowlat_engine *engine, __u32 count)
{
	__u32 sum = engine->rx_lost_before + count;

	engine->rx_lost_before = sum < count ? ~0U : sum;
}

static inline void note_resync(struct lowlat_engine *engine)
{
	lowlat_count(&engine->stats, LOWLAT_C_RX_RESYNCS, 1);
	engine->rx_next_flags = LOWLAT_RX_RESYNC;
}

static inline void drop_message(struct lowlat_engine *engine)
{
	lowlat_count(&engine->stats, LOWLAT_C_RX_DROPPED, 1);
	if (engine->settings.budget_ns)
		lowlat_count(&engine->stats, LOWLAT_C_BUDGET_MISSES, 1);
	note_missing(engine, 1);
}

/* The clock is read afresh, since the stall may have come after the turn began. */
static inline bool may_have_lapped(const struct lowlat_engine *engine, __u32 count)
{
	if (count == 1 && engine->settings.batch > 1)
		return false;
	return lowlat_port_clock(engine->port) - engine->drained_at > engine->lap_ns;
}

#endif
