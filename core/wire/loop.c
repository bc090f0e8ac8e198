// SPDX-License-Identifier: GPL-2.0 OR MIT
/* A turn on the loop wire. The slots are shared, so a send becomes a message by naming its slot. */
#include "core/wire/sends.h"

static __always_inline __u32 count_waiting(const struct lowlat_tx_ring *tx, bool tagged, __u32 most)
{
	__u32 count = 0;

	while (count < most && tx_is_published(tx, tagged, tx->next + count))
		count++;
	return count;
}

static __always_inline void return_send(struct lowlat_engine *engine, struct lowlat_worker *worker,
					bool tagged, __u64 now, struct tally *tally,
					struct replies *replies)
{
	struct lowlat_delivery *delivery;
	struct tx_request request;

	if (unlikely(!take_send(engine, &worker->tx, tagged, &request, NULL)))
		return;
	delivery = rx_fill(&worker->rx, tagged, (struct rx_message){
		.payload = request.payload,
		.length = request.length,
		.slot = request.slot,
		.arrival_ns = now,
	});
	rx_publish_next(&worker->rx);
	delivery->slot = request.slot;
	delivery->length = request.length;
	turnaround_begin(engine, worker, delivery, now);
	tally_add(tally, request.length);
	note_reply(replies, &request);
}

static __always_inline bool return_sends(struct lowlat_engine *engine, bool tagged, __u64 now)
{
	struct lowlat_worker *worker = sole_worker(engine);
	struct tally tally = { 0 };
	struct replies replies;
	__u32 count;

	if (!engine->attached || !tx_is_waiting(&worker->tx, tagged)) {
		engine->drained_at = now;
		return false;
	}
	if (unlikely(!rx_has_room(&worker->rx)))
		return false;

	/* Looking for more may miss the cache, so the first does not wait for that. */
	replies.count = 0;
	return_send(engine, worker, tagged, now, &tally, &replies);
	count = count_waiting(&worker->tx, tagged,
			      lowlat_min(engine->settings.batch - 1, rx_room(&worker->rx)));
	if (count > 1)
		rx_reserve(&worker->rx, count);
	for (; count; count--)
		return_send(engine, worker, tagged, now, &tally, &replies);

	tx_finish(&worker->tx, worker->tx.next);
	if (replies.count)
		end_turnarounds(engine, worker, &replies, lowlat_os_clock(engine->os));
	count_sent(engine, tally.messages, tally.bytes);
	count_received(engine, tally, now);
	return true;
}

bool lowlat_loop_turn(struct lowlat_engine *engine, __u64 now)
{
	if (sole_worker(engine)->rx.memory.tagged)
		return return_sends(engine, true, now);
	return return_sends(engine, false, now);
}
