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

static inline void return_send(struct lowlat_engine *engine, __u64 now, struct tally *tally,
			       struct replies *replies)
{
	struct lowlat_delivery *delivery;
	struct tx_request request;

	if (unlikely(!tx_take(engine, &request)))
		return;
	delivery = rx_fill(engine, request.slot, request.length, request.payload, now, 0);
	rx_show_next(engine);
	delivery->length = request.length;
	turnaround_begin(engine, delivery, now);
	tally_add(tally, request.length);
	note_reply(replies, &request);
}

static __attribute__((__noinline__)) bool return_sends(struct lowlat_engine *engine, __u64 now)
{
	struct tally tally = { 0 };
	struct replies replies;
	__u32 more;

	if (unlikely(!rx_has_room(engine)))
		return false;
	replies.count = 0;
	/* The first goes before we look for others. */
	return_send(engine, now, &tally, &replies);
	more = count_waiting(engine, least(engine->settings.batch - 1, rx_room(engine)));
	for (rx_reserve(engine, more); more; more--)
		return_send(engine, now, &tally, &replies);

	tx_finish(engine, engine->tx_next);
	end_turnarounds(engine, &replies);
	count_sent(engine, tally);
	count_received(engine, tally, now);
	return true;
}

bool lowlat_loop_turn(struct lowlat_engine *engine, __u64 now)
{
	if (engine->attached && tx_is_waiting(engine))
		return return_sends(engine, now);
	engine->drained_at = now;
	return false;
}
