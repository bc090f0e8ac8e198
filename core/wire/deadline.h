/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * The deadline and the fallback, on hsb. One thread decides both whether a reply is in time and
 * whether a fallback is due, so a frame never gets the two.
 */
#ifndef LOWLAT_CORE_DEADLINE_H
#define LOWLAT_CORE_DEADLINE_H

#include "core/wire/sends.h"

/* A frame that gets the fallback unless a reply comes first. */
struct lowlat_pending {
	__u64 origin;
	__u32 sequence;			/* meaningless if the frame was dropped */
	__u32 frame;
	__u32 position;			/* in the peer's round of the slots */
	__u16 copied;			/* fewer than the rule asks if the frame was short */
	__u8 worker;			/* that has the frame, or would have had it */
	bool answered;			/* by a reply, or by the fallback */
	__u8 copy[];
};

/* A queue of such frames, in the order of their arrival. Its places run free. */
struct lowlat_fallbacks {
	__u32 oldest;
	__u32 end;
	__u32 unsearched;		/* those before it have a worker that is there */
	__u32 mask;
	__u32 entry_size;
	__u32 when_length;		/* the bytes that the rule's mask covers */
	struct lowlat_fallback rule;

	/* For each slot of the layout's: the count of sends that must complete before its reuse. */
	__u32 next_slot;
	__u32 slot_busy_until[LOWLAT_FALLBACK_SLOTS];

	/* Verbs may read an inline payload as late as the doorbell. */
	__u8 built[LOWLAT_MAX_BATCH][LOWLAT_WQE_MOST_BLOCKS * LOWLAT_WQE_BLOCK];
	__u64 entries[];
};

static inline struct lowlat_frame *frame_at(const struct lowlat_worker *worker, __u32 sequence)
{
	return &worker->frames[sequence & worker->rx.memory.mask];
}

static inline struct lowlat_pending *pending_at(struct lowlat_fallbacks *queue, __u32 place)
{
	return (void *)((__u8 *)queue->entries + (place & queue->mask) * queue->entry_size);
}

/*
 * For a frame that has just arrived for @worker. @frame is NULL if it was dropped. The queue must
 * have room.
 */
void lowlat_expect_answer(struct lowlat_engine *engine, const struct lowlat_worker *worker,
			  const __u8 *payload, __u32 length, struct lowlat_frame *frame);

/* Sends up to a batch of the fallbacks that are due at @now. Returns whether there were any. */
bool lowlat_send_fallbacks(struct lowlat_engine *engine, __u64 now);

/* After a stall: drops what was copied from slots that later frames may have overwritten first. */
void lowlat_drop_overrun_copies(struct lowlat_engine *engine);

/* Empties the queue, when there is no peer to answer. */
void lowlat_forget_fallbacks(struct lowlat_engine *engine);

static inline bool is_past_deadline(const struct lowlat_engine *engine, __u64 origin, __u64 now)
{
	return now > origin && now - origin > engine->settings.deadline_ns;
}

/* Whether the queue could not take another batch of frames. */
static inline bool fallbacks_are_crowded(const struct lowlat_engine *engine)
{
	const struct lowlat_fallbacks *queue = engine->fallbacks;

	return queue->end - queue->oldest > queue->mask - LOWLAT_MAX_BATCH;
}

/* A frame whose worker is absent need not wait for its deadline, nor behind others that do. */
static inline bool find_orphan(const struct lowlat_engine *engine, __u32 *place)
{
	struct lowlat_fallbacks *queue = engine->fallbacks;

	if (likely(engine->delivering == engine->everyone))
		return false;
	if (queue->end - queue->unsearched > queue->end - queue->oldest)
		queue->unsearched = queue->oldest;
	for (; queue->unsearched != queue->end; queue->unsearched++) {
		const struct lowlat_pending *pending = pending_at(queue, queue->unsearched);

		*place = queue->unsearched;
		if (!pending->answered && !(engine->delivering >> pending->worker & 1))
			return true;
	}
	return false;
}

/*
 * Passes over the frames that have had an answer, and finds the @place of one whose fallback is
 * due. In a crowded queue, the oldest goes early.
 */
static inline bool fallback_is_due(const struct lowlat_engine *engine, __u64 now, __u32 *place)
{
	struct lowlat_fallbacks *queue = engine->fallbacks;

	for (; queue->oldest != queue->end; queue->oldest++) {
		const struct lowlat_pending *pending = pending_at(queue, queue->oldest);

		*place = queue->oldest;
		if (!pending->answered)
			return is_past_deadline(engine, pending->origin, now) ||
			       fallbacks_are_crowded(engine) || find_orphan(engine, place);
	}
	return false;
}

/*
 * A frame whose descriptor has been used again may have had its fallback, so a reply to it counts
 * as late. Once the deadline is taken away, only a fallback that did leave makes a reply late.
 */
static __always_inline bool reply_is_late(const struct lowlat_engine *engine,
					  const struct lowlat_worker *worker, __u32 answers,
					  __u64 now)
{
	if (unlikely(!rx_remembers(&worker->rx, answers)))
		return engine->settings.deadline_ns;
	return frame_at(worker, answers)->fallback == LOWLAT_FALLBACK_SENT ||
	       (engine->settings.deadline_ns &&
		is_past_deadline(engine, rx_delivery(&worker->rx, answers)->origin, now));
}

/*
 * For a reply that was just taken from the TX ring: calls off its frame's fallback or, if it is
 * late, fails it and returns false. @answers comes from the client.
 *
 * The clock is read afresh, since the poller may have been held up after its turn began.
 */
static __always_inline bool admit_reply(struct lowlat_engine *engine, struct lowlat_worker *worker,
					__u32 answers)
{
	struct lowlat_frame *frame = frame_at(worker, answers);
	__u64 now = lowlat_os_clock(engine->os);

	if (unlikely(reply_is_late(engine, worker, answers, now))) {
		tx_mark_failed(&worker->tx, worker->tx.next - 1, 1);
		lowlat_count(engine->stats, LOWLAT_C_TX_LATE_DROPPED, 1);
		lowlat_count_share(&worker->counters.tx_late_dropped, 1);
		turnaround_end(engine, worker, answers, now);
		return false;
	}
	if (frame->fallback == LOWLAT_FALLBACK_QUEUED) {
		pending_at(engine->fallbacks, frame->fallback_place)->answered = true;
		frame->fallback = LOWLAT_NO_FALLBACK;
	}
	return true;
}

#endif
