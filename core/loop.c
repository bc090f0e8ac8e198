// SPDX-License-Identifier: GPL-2.0 OR MIT
/* A turn on the loop wire. The slots are shared, so a send becomes a message by naming its slot. */
#include "turn.h"

static inline __u32 count_waiting(const struct lowlat_engine *engine, __u32 most)
{
	__u32 count = 0;

	while (count < most && tx_is_published(engine, engine->tx_next + count))
		count++;
	return count;
}

static inline void record_return(struct lowlat_engine *engine, __u64 now,
				 const struct tx_request *request, struct tally *tally,
				 struct replies *replies)
{
	struct lowlat_delivery *delivery = delivery_of(engine, engine->rx_head - 1);

	delivery->slot = request->slot;
	delivery->length = request->length;
	turnaround_begin(engine, delivery, now);
	tally_add(tally, request->length);
	note_reply(replies, request);
}

/* @first, if there is one, has been taken and shown already. */
static __attribute__((__noinline__)) bool return_sends(struct lowlat_engine *engine, __u64 now,
						       const struct tx_request *first)
{
	struct tally tally = { 0 };
	struct replies replies;
	__u32 count;

	replies.count = 0;
	if (first)
		record_return(engine, now, first, &tally, &replies);
	else if (unlikely(!rx_has_room(engine)))
		return false;

	count = count_waiting(engine, least(engine->settings.batch - !!first, rx_room(engine)));
	if (count > 1)
		rx_reserve(engine, count);
	for (; count; count--) {
		struct tx_request request;

		if (unlikely(!tx_take(engine, &request)))
			continue;
		rx_fill(engine, request.slot, request.length, request.payload, now, 0);
		rx_show_next(engine);
		record_return(engine, now, &request, &tally, &replies);
	}

	tx_finish(engine, engine->tx_next);
	end_turnarounds(engine, &replies);
	count_sent(engine, tally);
	count_received(engine, tally, now);
	return true;
}

/* All that can be worked out beforehand is, so that little stands between the two lines. */
static inline bool look_and_return(struct lowlat_engine *engine, __u64 now)
{
	const struct lowlat_tx_cell *from = tx_cell(engine, engine->tx_next);
	struct lowlat_rx_cell *to = rx_cell(engine, engine->rx_head);
	__u32 wanted = engine->tx_next, head = engine->rx_head;
	struct lowlat_tx_descriptor copy;
	struct tx_request request;

	if (lowlat_load_acquire(&from->descriptor.sequence) != wanted) {	/* (C) */
		engine->drained_at = now;
		return false;
	}
	copy = tx_copy(from);
	if (unlikely(!tx_check(engine, &copy, &request)))
		return return_sends(engine, now, NULL);
	rx_describe(to, (struct lowlat_rx_descriptor){
		.length = copy.length,
		.slot = copy.slot,
		.arrival_ns = now,
	}, likely(copy.flags & LOWLAT_TX_INLINE) ? from->payload : tx_slot(engine, &copy));
	lowlat_store_release(&to->descriptor.sequence, head);	/* (A) */

	engine->tx_next = wanted + 1;
	engine->rx_head = head + 1;
	lowlat_store(&engine->rx_shown, head + 1);
	return return_sends(engine, now, &(struct tx_request){
		.length = request.length,
		.slot = request.slot,
		.answers = request.answers,
		.reply = request.reply,
	});
}

bool lowlat_loop_turn(struct lowlat_engine *engine, __u64 now)
{
	if (likely(engine->attached && !engine->tagged && rx_room(engine)))
		return look_and_return(engine, now);
	if (engine->attached && tx_is_waiting(engine))
		return return_sends(engine, now, NULL);
	engine->drained_at = now;
	return false;
}
