// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * A turn on the hsb wire. It is written once. The functions that take a NIC's kind, or whether the
 * cells are tagged, are inlined with constants, so that each combination gets its own code.
 */
#include "core/wire/sends.h"

/* Receives are posted after a reply, where that delays nothing, or else once this many are owed. */
#define REPOST_AT_LATEST	(12 * LOWLAT_REPOST_BATCH)

/* In the metadata, a big-endian number of 64 bits. */
#define BYTES_WRITTEN_AT	24

/* Counts what is odd about a completion. Returns whether it is a frame all the same. */
static __attribute__((__noinline__)) LOWLAT_COLD bool take_surprise(struct lowlat_engine *engine,
								    __u32 index)
{
	struct lowlat_completion arrival = nic_read_receive(&engine->nic, engine->nic.kind, index);
	struct lowlat_hsb_surprise surprise;

	if (arrival.error.status) {
		lowlat_note_fault(engine, arrival.error);
		return false;
	}
	if (!arrival.is_write) {
		lowlat_count(&engine->stats, LOWLAT_C_RX_INVALID, 1);
		return false;
	}

	surprise = lowlat_hsb_explain(&engine->hsb, arrival.immediate, arrival.length);
	lowlat_count(&engine->stats, LOWLAT_C_RX_LOST, surprise.lost);
	rx_note_missing(&engine->rx, surprise.lost);
	if (surprise.resync)
		note_resync(engine);
	if (surprise.invalid) {
		lowlat_count(&engine->stats, LOWLAT_C_RX_INVALID, 1);
		drop_message(engine);
	}
	return !surprise.invalid;
}

/* Returns whether completion @index is a frame. */
static __always_inline bool take_frame(struct lowlat_engine *engine, enum lowlat_nic_kind kind,
				       __u32 index, __u32 *page)
{
	struct lowlat_completion arrival = nic_read_receive(&engine->nic, kind, index);

	*page = lowlat_hsb_page(arrival.immediate);
	return likely(arrival.is_write &&
		      lowlat_hsb_follows(&engine->hsb, arrival.immediate, arrival.length)) ||
	       take_surprise(engine, index);
}

/* What the metadata after a frame says that was written, if that fits. */
static __u32 length_in_metadata(const struct lowlat_engine *engine, const __u8 *slot)
{
	const __u8 *field = slot + engine->layout.pair.metadata_offset + BYTES_WRITTEN_AT;
	__u64 length = 0;
	__u32 i;

	for (i = 0; i < sizeof(length); i++)
		length = length << 8 | lowlat_load(&field[i]);
	return length && length < engine->hsb.length ? length : engine->hsb.length;
}

/* Of the frame that was taken last. */
static __always_inline __u32 frame_length(const struct lowlat_engine *engine, const __u8 *slot)
{
	if (unlikely(engine->hsb.shape.metadata))
		return length_in_metadata(engine, slot);
	return engine->hsb.length;
}

static __always_inline void repost_receives(struct lowlat_engine *engine, enum lowlat_nic_kind kind,
					    __u32 when_owed)
{
	if (unlikely(engine->nic.receives_owed >= when_owed) && !engine->faulted &&
	    !nic_repost_receives(&engine->nic, kind, when_owed))
		note_refused_post(engine);
}

static inline bool oldest_is_overrun(const struct lowlat_engine *engine)
{
	const struct lowlat_rx_ring *rx = &engine->rx;

	return rx->intact != rx->head &&
	       engine->hsb.position - rx_delivery(rx, rx->intact)->position >=
		       engine->overrun.distance;
}

static void mark_overrun(struct lowlat_engine *engine)
{
	struct lowlat_rx_ring *rx = &engine->rx;

	rx_refresh_released(rx);
	for (; oldest_is_overrun(engine); rx->intact++)
		if (!rx_is_released(rx, rx->intact))
			lowlat_count(&engine->stats, LOWLAT_C_RX_OVERRUN, 1);
	rx_set_intact(rx, rx->intact);
}

/* The clock is read afresh, since the stall may have come after the turn began. */
static inline bool may_have_lapped(const struct lowlat_engine *engine, __u32 count)
{
	if (count == 1 && engine->settings.batch > 1)
		return false;
	return lowlat_os_clock(engine->os) - engine->drained_at > engine->overrun.lap_ns;
}

/*
 * After a stall, the completions still queued may be of frames that have overwritten the ones
 * in hand. So those stay unpublished until the queue is drained or they are known to be overrun.
 */
static void publish_held_back(struct lowlat_engine *engine, __u32 count, bool drained)
{
	struct lowlat_rx_ring *rx = &engine->rx;

	engine->overrun.behind += count;
	/* If the receives ran out, the peer may have written on with no completion to show it. */
	if (drained && engine->overrun.behind + REPOST_AT_LATEST >= engine->nic.receive_depth) {
		engine->hsb.position += engine->settings.slots;
		mark_overrun(engine);
	}
	while ((__s32)((drained ? rx->head : rx->intact) - rx->published) > 0)
		rx_publish_next(rx);
	if (drained)
		engine->overrun.behind = 0;
}

static __always_inline void deliver_frames(struct lowlat_engine *engine, enum lowlat_nic_kind kind,
					   bool tagged, __u32 count, bool hold_back, __u64 now)
{
	const struct lowlat_hsb *hsb = &engine->hsb;
	struct lowlat_rx_ring *rx = &engine->rx;
	struct tally tally = { 0 };
	__u32 i, page;

	if (unlikely(count > 1) && engine->attached)
		rx_reserve(rx, lowlat_min(count, rx_room(rx)));
	for (i = 0; i < count; i++) {
		struct lowlat_delivery *delivery;
		__u32 length;

		if (unlikely(!take_frame(engine, kind, i, &page)))
			continue;
		if (unlikely(!engine->attached || !rx_has_room(rx))) {
			drop_message(engine);
			continue;
		}
		length = frame_length(engine, rx_slot(rx, page));
		delivery = rx_fill(rx, tagged, (struct rx_message){
			.payload = rx_slot(rx, page),
			.length = length,
			.slot = page,
			.arrival_ns = now,
		});
		if (likely(!hold_back))
			rx_publish_next(rx);
		delivery->position = hsb->position;
		turnaround_begin(engine, delivery, now);
		tally_add(&tally, length);
	}

	if (unlikely(oldest_is_overrun(engine)))
		mark_overrun(engine);
	count_received(engine, tally, now);
}

/*
 * A frame's payload lands just before its completion. An idle poller keeps asking for the next
 * slot, so that it misses both lines at once and not in turn.
 */
static inline void prefetch_next_frame(const struct lowlat_engine *engine)
{
	__builtin_prefetch(rx_slot(&engine->rx, lowlat_hsb_page(engine->hsb.expected)));
}

static __always_inline bool receive_frames(struct lowlat_engine *engine, enum lowlat_nic_kind kind,
					   bool tagged, __u64 now)
{
	__u32 count = nic_poll_receives(&engine->nic, kind, engine->settings.batch);
	bool drained = count < engine->settings.batch;
	bool hold_back = engine->overrun.behind;

	if (count) {
		hold_back = hold_back || may_have_lapped(engine, count);
		deliver_frames(engine, kind, tagged, count, hold_back, now);
		engine->nic.receives_owed += count;
		repost_receives(engine, kind, REPOST_AT_LATEST);
	} else if (engine->hsb.length <= inline_room(&engine->rx.memory, tagged)) {
		prefetch_next_frame(engine);
	}
	if (unlikely(hold_back))
		publish_held_back(engine, count, drained);
	if (drained)
		engine->drained_at = now;
	return count;
}

/* Call this when a send waits. */
static __always_inline bool send_replies(struct lowlat_engine *engine, enum lowlat_nic_kind kind,
					 bool tagged)
{
	struct lowlat_nic *nic = &engine->nic;
	__u32 room = nic_send_room(nic, kind, engine->settings.batch);
	struct burst burst = begin_burst(engine);
	__u8 unpacked[LOWLAT_WIDE_CELL];
	struct replies replies;

	if (unlikely(!room))
		return false;
	replies.count = 0;
	do {
		struct lowlat_send_request send = { 0 };
		struct tx_request request;

		/* Verbs may read a payload as late as the doorbell, so none can share a buffer. */
		if (unlikely(!take_send(engine, tagged, &request,
					kind == LOWLAT_NIC_CONNECTX ? unpacked : NULL)))
			continue;
		send.payload = request.payload;
		send.length = request.length;
		if (unlikely(!nic_send(nic, kind, &burst, &send, request.length > nic->max_inline,
				       engine->tx.next)))
			break;
		note_reply(&replies, &request);
	} while (--room && tx_is_waiting(&engine->tx, tagged));

	end_ring_burst(engine, kind, &burst, &replies);
	repost_receives(engine, kind, LOWLAT_REPOST_BATCH);
	return true;
}

static __always_inline bool serve_client(struct lowlat_engine *engine, enum lowlat_nic_kind kind,
					 bool tagged, __u64 now)
{
	bool sent = engine->attached && tx_is_waiting(&engine->tx, tagged) &&
		    send_replies(engine, kind, tagged);

	return receive_frames(engine, kind, tagged, now) || sent;
}

static void time_reflections(struct lowlat_engine *engine, __u32 count)
{
	__u64 posted_at = lowlat_os_clock(engine->os);
	__u32 i;

	for (i = 0; i < count; i++)
		lowlat_stats_add_turnaround(&engine->stats, posted_at - engine->drained_at,
					    posted_at);
	if (over_budget(engine, engine->drained_at, posted_at))
		count_misses(engine, count);
}

/* A reflected frame pins no slot: the FPGA writes over it when it likes. */
static __always_inline bool reflect_frames(struct lowlat_engine *engine, enum lowlat_nic_kind kind,
					   __u64 now)
{
	struct lowlat_nic *nic = &engine->nic;
	__u32 room = nic_send_room(nic, kind, engine->settings.batch);
	struct burst burst = begin_burst(engine);
	__u32 count = likely(room) ? nic_poll_receives(nic, kind, room) : 0;
	__u32 i, page;

	for (i = 0; i < count; i++) {
		struct lowlat_send_request send = { 0 };

		if (unlikely(!take_frame(engine, kind, i, &page)))
			continue;
		send.payload = rx_slot(&engine->rx, page);
		send.length = frame_length(engine, rx_slot(&engine->rx, page));
		nic_send(nic, kind, &burst, &send, false, engine->tx.next);
	}

	if (count) {
		if (end_burst(engine, kind, &burst))
			time_reflections(engine, burst.posted);
		count_received(engine, (struct tally){ burst.written, burst.written_bytes }, now);
		nic->receives_owed += count;
		repost_receives(engine, kind, LOWLAT_REPOST_BATCH);
	} else if (engine->hsb.length <= nic->max_inline) {
		prefetch_next_frame(engine);
	}
	if (count < room)
		engine->drained_at = now;
	return count;
}

static __always_inline bool turn_on(struct lowlat_engine *engine, enum lowlat_nic_kind kind,
				    __u64 now)
{
	if (reflects(engine))
		return reflect_frames(engine, kind, now);
	if (engine->rx.memory.tagged)
		return serve_client(engine, kind, true, now);
	return serve_client(engine, kind, false, now);
}

bool lowlat_hsb_turn(struct lowlat_engine *engine, __u64 now)
{
	if (engine->nic.kind == LOWLAT_NIC_CONNECTX)
		return turn_on(engine, LOWLAT_NIC_CONNECTX, now);
	return turn_on(engine, LOWLAT_NIC_VERBS, now);
}
