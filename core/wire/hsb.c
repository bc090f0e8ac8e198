// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * A turn on the hsb wire. It is written once. The functions that take a NIC's kind, whether the
 * cells are tagged, or whether there are several workers, are inlined with constants, so that each
 * combination gets its own code.
 */
#include "core/wire/deadline.h"
#include "core/wire/workers.h"

/* Receives are posted after a reply, where that delays nothing, or else once this many are owed. */
#define REPOST_AT_LATEST	(12 * LOWLAT_REPOST_BATCH)

/* In the metadata, a big-endian number of 64 bits. */
#define BYTES_WRITTEN_AT	24

#define OUT_OF_LINE		__attribute__((__noinline__))

/*
 * Counts what is odd about a completion. Returns whether it is a frame all the same. If this were
 * marked cold, GCC would take the whole way of a frame for cold too, and compile it for size.
 */
static OUT_OF_LINE bool take_surprise(struct lowlat_engine *engine, __u32 index)
{
	struct lowlat_completion arrival = nic_read_receive(&engine->nic, engine->nic.kind, index);
	struct lowlat_hsb_surprise surprise;

	if (arrival.error.status) {
		lowlat_note_fault(engine, arrival.error);
		return false;
	}
	if (!arrival.is_write) {
		lowlat_count(engine->stats, LOWLAT_C_RX_INVALID, 1);
		return false;
	}

	surprise = lowlat_hsb_explain(&engine->hsb, arrival.immediate, arrival.length);
	note_lost(engine, surprise.lost);
	if (surprise.resync)
		note_resync(engine);
	if (surprise.invalid)
		drop_message(engine, engine->everyone, false);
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

static inline bool oldest_is_overrun(const struct lowlat_engine *engine,
				     const struct lowlat_worker *worker)
{
	const struct lowlat_rx_ring *rx = &worker->rx;

	return rx->intact != rx->head &&
	       engine->hsb.position - frame_at(worker, rx->intact)->position >=
		       engine->overrun.distance;
}

static void mark_overrun(struct lowlat_engine *engine, struct lowlat_worker *worker)
{
	struct lowlat_rx_ring *rx = &worker->rx;

	rx_refresh_released(rx);
	for (; oldest_is_overrun(engine, worker); rx->intact++) {
		if (rx_is_released(rx, rx->intact))
			continue;
		lowlat_count(engine->stats, LOWLAT_C_RX_OVERRUN, 1);
		lowlat_count_share(&worker->counters.rx_overrun, 1);
	}
	rx_set_intact(rx, rx->intact);
}

static __always_inline void look_for_overruns(struct lowlat_engine *engine, __u64 workers)
{
	struct lowlat_worker *worker;

	for_each_worker(worker, engine, workers)
		if (unlikely(oldest_is_overrun(engine, worker)))
			mark_overrun(engine, worker);
}

/* The clock is read afresh, since the stall may have come after the turn began. */
static inline bool may_have_lapped(const struct lowlat_engine *engine, __u32 count)
{
	if (count == 1 && engine->settings.batch > 1)
		return false;
	return lowlat_os_clock(engine->os) - engine->drained_at > engine->overrun.lap_ns;
}

/* Those were steered by a later frame's bytes, so any worker may have missed one of its own. */
static void doubt_overwritten_frames(struct lowlat_engine *engine)
{
	const struct lowlat_overrun_watch *watch = &engine->overrun;
	__u32 ahead = engine->hsb.position - watch->stalled_at;
	struct lowlat_worker *worker;

	if (ahead <= watch->distance)
		return;
	for_each_worker(worker, engine, engine->everyone)
		rx_note_missing(&worker->rx, lowlat_min(ahead - watch->distance, watch->behind));
}

/*
 * After a stall, the completions still queued may be of frames that have overwritten the ones
 * in hand. So those stay unpublished until the queue is drained or they are known to be overrun.
 */
static void publish_held_back(struct lowlat_engine *engine, __u32 count, bool drained)
{
	struct lowlat_worker *worker;

	engine->overrun.behind += count;
	/* If the receives ran out, the peer may have written on with no completion to show it. */
	if (drained && engine->overrun.behind + REPOST_AT_LATEST >= engine->nic.receive_depth) {
		engine->hsb.position += engine->settings.slots;
		look_for_overruns(engine, engine->delivering);
	}
	for_each_worker(worker, engine, engine->delivering) {
		struct lowlat_rx_ring *rx = &worker->rx;

		while ((__s32)((drained ? rx->head : rx->intact) - rx->published) > 0)
			rx_publish_next(rx);
	}
	if (engine->fallbacks && (drained || fallbacks_are_crowded(engine)))
		lowlat_drop_overrun_copies(engine);
	if (!drained)
		return;
	if (has_several_workers(engine) && engine->settings.steer_length)
		doubt_overwritten_frames(engine);
	engine->overrun.behind = 0;
}

/* For the frame that was taken last, once it has its number. */
static void tap_frame(struct lowlat_engine *engine, enum lowlat_packet_kind kind,
		      struct rx_message message)
{
	__u32 psn = lowlat_hsb_last_psn(&engine->hsb);

	tap_note(engine, (struct lowlat_feed_entry){
		.time_ns = message.arrival_ns,
		.kind = kind,
		.length = message.length,
		.immediate = psn << LOWLAT_HSB_PAGE_BITS | message.slot,
		.frame = engine->next_frame - 1,
	}, message.payload);
}

static void tap_send(struct lowlat_engine *engine, const struct lowlat_rx_ring *rx,
		     const struct tx_request *request)
{
	bool answers = request->reply && rx_remembers(rx, request->answers);

	tap_note(engine, (struct lowlat_feed_entry){
		.kind = answers ? LOWLAT_PACKET_REPLY : LOWLAT_PACKET_SEND,
		.length = request->length,
		.frame = answers ? rx_delivery(rx, request->answers)->frame : 0,
	}, request->payload);
}

static void tap_reflection(struct lowlat_engine *engine, struct rx_message message)
{
	tap_frame(engine, LOWLAT_PACKET_FRAME, message);
	tap_note(engine, (struct lowlat_feed_entry){
		.kind = LOWLAT_PACKET_REPLY,
		.length = message.length,
		.frame = engine->next_frame - 1,
	}, message.payload);
}

static __always_inline void deliver_frame(struct lowlat_engine *engine,
					  struct lowlat_worker *worker, struct rx_message message,
					  bool hold_back)
{
	struct lowlat_rx_ring *rx = &worker->rx;
	struct lowlat_frame *frame = frame_at(worker, rx->head);
	__u32 lost_before = rx->lost_before, flags = rx->next_flags;
	struct lowlat_delivery *delivery =
		rx->memory.tagged ? rx_fill(rx, true, message) : rx_fill(rx, false, message);

	if (likely(!hold_back))
		rx_publish_next(rx);
	delivery->length = message.length;
	delivery->slot = message.slot;
	delivery->flags = flags;
	*frame = (struct lowlat_frame){ engine->hsb.position, lost_before };
	turnaround_begin(engine, worker, delivery, message.arrival_ns);
	if (engine->fallbacks)
		lowlat_expect_answer(engine, worker, message.payload, message.length, frame);
	if (engine->tap)
		tap_frame(engine, LOWLAT_PACKET_FRAME, message);
}

/* One that found no room waits for its deadline, and one that found nobody does not. */
static void drop_frame(struct lowlat_engine *engine, __u64 takers, struct rx_message message)
{
	drop_message(engine, takers, true);
	if (engine->fallbacks)
		lowlat_expect_answer(engine,
				     first_worker(engine, takers & engine->delivering ?: takers),
				     message.payload, message.length, NULL);
	if (engine->tap)
		tap_frame(engine, LOWLAT_PACKET_DROPPED_FRAME, message);
}

/* Returns whether a worker took it. */
static __always_inline bool hand_out_frame(struct lowlat_engine *engine, bool several,
					   struct rx_message message, bool hold_back)
{
	__u64 takers = several ? lowlat_takers_of(engine, message.payload, message.length) : 1;
	struct lowlat_worker *worker =
		several ? lowlat_choose_worker(engine, takers) : sole_worker(engine);

	if (unlikely(several ? !worker : !engine->delivering || !rx_has_room(&worker->rx))) {
		drop_frame(engine, takers, message);
		return false;
	}
	deliver_frame(engine, worker, message, hold_back);
	if (several) {
		engine->watched |= worker->bit;
		lowlat_count_share(&worker->counters.rx_messages, 1);
	}
	return true;
}

/* Every worker has the same RX slots. */
static inline __u8 *page_at(const struct lowlat_engine *engine, __u32 page)
{
	return rx_slot(&engine->workers[0].rx, page);
}

static __always_inline void deliver_frames(struct lowlat_engine *engine, enum lowlat_nic_kind kind,
					   bool several, __u32 count, bool hold_back, __u64 now)
{
	struct lowlat_rx_ring *sole = &sole_worker(engine)->rx;
	struct tally tally = { 0 };
	__u32 i;

	if (!several && unlikely(count > 1) && engine->delivering)
		rx_reserve(sole, lowlat_min(count, rx_room(sole)));
	for (i = 0; i < count; i++) {
		struct rx_message message = { .arrival_ns = now };

		if (unlikely(!take_frame(engine, kind, i, &message.slot)))
			continue;
		message.payload = page_at(engine, message.slot);
		message.length = frame_length(engine, message.payload);
		if (likely(hand_out_frame(engine, several, message, hold_back)))
			tally_add(&tally, message.length);
	}

	look_for_overruns(engine, several ? engine->delivering : 1);
	count_received(engine, tally, now);
}

/*
 * A frame's payload lands just before its completion. An idle poller keeps asking for the next
 * slot, so that it misses both lines at once and not in turn.
 */
static __always_inline void prefetch_next_frame(const struct lowlat_engine *engine)
{
	__builtin_prefetch(page_at(engine, lowlat_hsb_page(engine->hsb.expected)));
}

/* Whether the poller is likely to read the start of the next frame. */
static inline bool reads_next_frame(const struct lowlat_engine *engine)
{
	const struct lowlat_ring_memory *memory = &engine->workers[0].rx.memory;

	return engine->hsb.length <= inline_room(memory, memory->tagged) ||
	       engine->settings.steer_length;
}

static __always_inline bool receive_frames(struct lowlat_engine *engine, enum lowlat_nic_kind kind,
					   bool several, __u64 now)
{
	__u32 count = nic_poll_receives(&engine->nic, kind, engine->settings.batch);
	bool drained = count < engine->settings.batch;
	bool hold_back = engine->overrun.behind;

	if (count) {
		if (several && !hold_back)
			engine->overrun.stalled_at = engine->hsb.position;
		hold_back = hold_back || may_have_lapped(engine, count);
		deliver_frames(engine, kind, several, count, hold_back, now);
		engine->nic.receives_owed += count;
		repost_receives(engine, kind, REPOST_AT_LATEST);
	} else if (reads_next_frame(engine)) {
		prefetch_next_frame(engine);
	}
	if (unlikely(hold_back))
		publish_held_back(engine, count, drained);
	if (drained)
		engine->drained_at = now;
	return count;
}

/* Call this when a send waits. */
static __always_inline bool send_replies(struct lowlat_engine *engine, struct lowlat_worker *worker,
					 enum lowlat_nic_kind kind, bool tagged)
{
	struct lowlat_nic *nic = &engine->nic;
	__u32 room = nic_send_room(nic, kind, engine->settings.batch);
	struct burst burst = begin_ring_burst(worker);
	__u8 unpacked[LOWLAT_WIDE_CELL];
	/* Verbs and the tap read a payload after the next is taken, so none can share a buffer. */
	__u8 *buffer = kind == LOWLAT_NIC_CONNECTX && !engine->tap ? unpacked : NULL;
	struct replies replies;

	if (unlikely(!room))
		return false;
	replies.count = 0;
	replies.posted = 0;
	do {
		struct lowlat_send_request send = { 0 };
		struct tx_request request;

		if (unlikely(!take_send(engine, &worker->tx, tagged, &request, buffer)))
			continue;
		if (worker->judges_replies && request.reply &&
		    unlikely(!admit_reply(engine, worker, request.answers)))
			continue;
		send.payload = request.payload;
		send.length = request.length;
		if (unlikely(!send_taken(engine, worker, kind, &burst, &send,
					 request.length > nic->max_inline)))
			break;
		note_sent_reply(&replies, &request, &burst);
		if (engine->tap)
			tap_send(engine, &worker->rx, &request);
	} while (--room && tx_is_waiting(&worker->tx, tagged));

	end_ring_burst(engine, worker, kind, &burst, &replies);
	repost_receives(engine, kind, LOWLAT_REPOST_BATCH);
	return true;
}

static __always_inline bool serve_worker(struct lowlat_engine *engine, struct lowlat_worker *worker,
					 enum lowlat_nic_kind kind)
{
	if (worker->tx.memory.tagged)
		return tx_is_waiting(&worker->tx, true) && send_replies(engine, worker, kind, true);
	return tx_is_waiting(&worker->tx, false) && send_replies(engine, worker, kind, false);
}

/* They take turns to go first, or one could take all the room that a full send queue gives back. */
static __always_inline bool serve_watched(struct lowlat_engine *engine, enum lowlat_nic_kind kind)
{
	__u64 left = engine->watched & engine->attached;
	__u64 first = engine->next_in_line;
	bool worked = false;

	while (left && likely(!engine->faulted)) {
		struct lowlat_worker *worker = first_worker(engine, left & first ?: left);

		left &= ~worker->bit;
		if (!serve_worker(engine, worker, kind))
			continue;
		engine->next_in_line = -worker->bit << 1;
		worked = true;
	}
	return worked;
}

static __always_inline bool serve_workers(struct lowlat_engine *engine, enum lowlat_nic_kind kind,
					  bool several, __u64 now)
{
	bool worked = several ? serve_watched(engine, kind) :
				engine->attached && serve_worker(engine, sole_worker(engine), kind);
	__u32 place;

	/* Until a crowded queue has room, frames wait in the CQ. */
	if (!engine->fallbacks || likely(!fallbacks_are_crowded(engine)))
		worked |= receive_frames(engine, kind, several, now);
	/* Until the CQ is drained, it is not known whether a fallback has its own frame's bytes. */
	if (engine->fallbacks && unlikely(fallback_is_due(engine, now, &place)) &&
	    !engine->faulted && (!engine->overrun.behind || fallbacks_are_crowded(engine)))
		worked |= lowlat_send_fallbacks(engine, now);
	return worked;
}

static void time_reflections(struct lowlat_engine *engine, __u32 count, __u64 posted_at)
{
	__u32 i;

	for (i = 0; i < count; i++)
		lowlat_stats_add_turnaround(engine->stats, posted_at - engine->drained_at,
					    posted_at);
	if (over_budget(engine, engine->drained_at, posted_at))
		lowlat_note_missed_reflections(engine, count, posted_at);
}

/* A reflected frame pins no slot: the FPGA writes over it when it likes. */
static __always_inline bool reflect_frames(struct lowlat_engine *engine, enum lowlat_nic_kind kind,
					   __u64 now)
{
	struct lowlat_nic *nic = &engine->nic;
	__u32 room = nic_send_room(nic, kind, engine->settings.batch);
	struct burst burst = { 0 };
	__u32 count = likely(room) ? nic_poll_receives(nic, kind, room) : 0;
	__u32 i, page;

	for (i = 0; i < count; i++) {
		struct lowlat_send_request send = { 0 };

		if (unlikely(!take_frame(engine, kind, i, &page)))
			continue;
		send.payload = page_at(engine, page);
		send.length = frame_length(engine, send.payload);
		nic_send(nic, kind, &burst, &send, false, 0);
		engine->next_frame++;
		if (engine->tap)
			tap_reflection(engine, (struct rx_message){
				send.payload, send.length, page, .arrival_ns = now,
			});
	}

	if (count) {
		if (end_burst(engine, kind, &burst, 0))
			time_reflections(engine, burst.posted, posting_time(engine, &burst));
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

/* Each is a function of its own: in one that grows too large, GCC stops inlining even the least. */
static OUT_OF_LINE bool reflect_directly(struct lowlat_engine *engine, __u64 now)
{
	return reflect_frames(engine, LOWLAT_NIC_CONNECTX, now);
}

static OUT_OF_LINE bool reflect_by_verbs(struct lowlat_engine *engine, __u64 now)
{
	return reflect_frames(engine, LOWLAT_NIC_VERBS, now);
}

static OUT_OF_LINE bool serve_one_directly(struct lowlat_engine *engine, __u64 now)
{
	return serve_workers(engine, LOWLAT_NIC_CONNECTX, false, now);
}

static OUT_OF_LINE bool serve_one_by_verbs(struct lowlat_engine *engine, __u64 now)
{
	return serve_workers(engine, LOWLAT_NIC_VERBS, false, now);
}

static OUT_OF_LINE bool serve_several_directly(struct lowlat_engine *engine, __u64 now)
{
	return serve_workers(engine, LOWLAT_NIC_CONNECTX, true, now);
}

static OUT_OF_LINE bool serve_several_by_verbs(struct lowlat_engine *engine, __u64 now)
{
	return serve_workers(engine, LOWLAT_NIC_VERBS, true, now);
}

bool lowlat_hsb_turn(struct lowlat_engine *engine, __u64 now)
{
	bool direct = engine->nic.kind == LOWLAT_NIC_CONNECTX;

	if (reflects(engine))
		return direct ? reflect_directly(engine, now) : reflect_by_verbs(engine, now);
	if (!has_several_workers(engine))
		return direct ? serve_one_directly(engine, now) : serve_one_by_verbs(engine, now);
	return direct ? serve_several_directly(engine, now) : serve_several_by_verbs(engine, now);
}

static __always_inline bool send_all_waiting(struct lowlat_engine *engine,
					     enum lowlat_nic_kind kind)
{
	struct lowlat_worker *worker = sole_worker(engine);

	while (tx_is_published(&worker->tx, false, worker->tx.next))
		if (unlikely(!engine->connected || engine->faulted ||
			     !send_replies(engine, worker, kind, false)))
			return false;
	return true;
}

bool lowlat_hsb_send_waiting(struct lowlat_engine *engine)
{
	if (engine->nic.kind == LOWLAT_NIC_CONNECTX)
		return send_all_waiting(engine, LOWLAT_NIC_CONNECTX);
	return send_all_waiting(engine, LOWLAT_NIC_VERBS);
}

/* Verbs cannot look at a completion without taking it. */
bool lowlat_hsb_may_have_frames(const struct lowlat_engine *engine, __u32 looks)
{
	const struct lowlat_connectx_cq *cq = &engine->nic.connectx.recv_cq;

	if (unlikely(!engine->connected || engine->nic.kind != LOWLAT_NIC_CONNECTX ||
		     engine->overrun.behind))
		return true;
	for (; looks; looks--) {
		if (connectx_cqe_is_ready(cq, cq->consumed))
			return true;
		prefetch_next_frame(engine);
	}
	return false;
}
