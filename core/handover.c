// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "core/handover.h"

/* @next is the first message after it that the next client gets. */
static void abandon(struct lowlat_engine *engine, struct lowlat_worker *worker, __u32 sequence,
		    __u32 next)
{
	struct lowlat_rx_ring *rx = &worker->rx;
	bool is_coming = next == rx->head;
	__u32 *gap = is_coming ? &rx->lost_before : &frame_at(worker, next)->lost_before;
	__u32 *flags = is_coming ? &rx->next_flags : &rx_delivery(rx, next)->flags;

	lowlat_count(engine->stats, LOWLAT_C_RX_ABANDONED, 1);
	lowlat_count_share(&worker->counters.rx_abandoned, 1);
	if (engine->settings.budget_ns)
		lowlat_note_miss(engine, worker, sequence, lowlat_os_clock(engine->os));
	*gap = saturating_sum(*gap, 1);
	if (!worker->frames)
		return;
	*gap = saturating_sum(*gap, frame_at(worker, sequence)->lost_before);
	*flags |= rx_delivery(rx, sequence)->flags;
}

void lowlat_abandon_messages(struct lowlat_engine *engine, struct lowlat_worker *worker)
{
	struct lowlat_rx_ring *rx = &worker->rx;
	__u32 sequence;

	for (sequence = rx->released; sequence != rx->head; sequence++)
		if (is_unfinished(rx, sequence))
			abandon(engine, worker, sequence, rx->head);
	forget_messages(engine, worker);
}

static void renumber(struct lowlat_engine *engine, struct lowlat_worker *worker, __u32 from,
		     __u32 to)
{
	struct lowlat_delivery *delivery = rx_delivery(&worker->rx, to);
	struct lowlat_frame *frame = frame_at(worker, to);

	*delivery = *rx_delivery(&worker->rx, from);
	delivery->awaited ^= from ^ to;
	*frame = *frame_at(worker, from);
	if (frame->fallback == LOWLAT_FALLBACK_QUEUED)
		pending_at(engine->fallbacks, frame->fallback_place)->sequence = to;
	/* No reply to the old number may call off the fallback. */
	if (from != to)
		frame_at(worker, from)->fallback = LOWLAT_FALLBACK_SENT;
}

void lowlat_hand_over_frames(struct lowlat_engine *engine, struct lowlat_worker *worker)
{
	struct lowlat_rx_ring *rx = &worker->rx;
	__u32 sequence = rx->head;
	__u32 first = rx->head;

	while (sequence != rx->released) {
		if (!is_unfinished(rx, --sequence))
			continue;
		if ((__s32)(rx->intact - sequence) > 0 ||
		    frame_at(worker, sequence)->fallback == LOWLAT_FALLBACK_SENT)
			abandon(engine, worker, sequence, first);
		else
			renumber(engine, worker, sequence, --first);
	}
	lowlat_store(&rx->released, first);
	rx->intact = first;
}
