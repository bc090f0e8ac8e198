// SPDX-License-Identifier: GPL-2.0 OR MIT
/* A turn on the rc and ud wires, where a message lands in a slot that the engine has posted. */
#include "core/wire/datagrams.h"

/* When reflecting, message n is send n, and is released when that is done. */
static void recycle(struct lowlat_engine *engine)
{
	struct lowlat_worker *worker = sole_worker(engine);

	if (reflects(engine))
		lowlat_store(&worker->rx.released, worker->tx.done);
	else if (engine->attached)
		rx_refresh_released(&worker->rx);
	free_list_recycle(&engine->free_list, &worker->rx);
}

static bool post_receives(struct lowlat_engine *engine)
{
	struct lowlat_free_list *list = &engine->free_list;
	__u32 room = engine->nic.receive_depth - free_list_posted(list);
	__u32 count = lowlat_min(list->end - list->unposted, lowlat_min(room, LOWLAT_REPOST_BATCH));
	__u32 i;

	if (!count || engine->faulted)
		return false;
	for (i = 0; i < count; i++) {
		__u32 slot = *free_list_at(list, list->unposted++);
		struct lowlat_receive_request receive = {
			.payload = rx_slot(&sole_worker(engine)->rx, slot),
			.size = engine->settings.slot_size,
		};

		if (engine->datagrams)
			receive.grh = envelope_of(engine, slot)->grh;
		if (engine->layout.spill_offset)
			receive.spill = memory_at(engine, engine->layout.spill_offset);
		lowlat_verbs_write_receive(engine->nic.verbs, i, &receive);
	}
	if (unlikely(!lowlat_verbs_post_receives(engine->nic.verbs, count)))
		note_refused_post(engine);
	return true;
}

bool lowlat_messages_refill(struct lowlat_engine *engine)
{
	recycle(engine);
	return post_receives(engine);
}

/* Behind a reply if there is one; otherwise only once the receives run low. */
static bool refill_if_due(struct lowlat_engine *engine, bool sent)
{
	__u32 full = lowlat_min(engine->layout.pair.rx_slots, engine->nic.receive_depth);
	__u32 missing = full - free_list_posted(&engine->free_list);
	__u32 turns = engine->settings.batch / LOWLAT_REPOST_BATCH + 1;
	bool posted = false;

	if (likely(missing < (sent ? lowlat_min(LOWLAT_REPOST_BATCH, full) : full / 4 + 1)))
		return false;
	recycle(engine);
	while (turns-- && post_receives(engine))
		posted = true;
	return posted;
}

/* Only ud has more slots than the ring holds, so that it still sees what it must drop. */
static bool can_keep_datagram(struct lowlat_engine *engine)
{
	const struct lowlat_worker *worker = sole_worker(engine);

	if (!engine->attached && !reflects(engine))
		return false;
	if (unlikely(worker->rx.head - engine->free_list.recycled == engine->settings.slots))
		recycle(engine);
	return worker->rx.head - engine->free_list.recycled < engine->settings.slots;
}

static void take_message(struct lowlat_engine *engine, const struct lowlat_completion *arrival,
			 __u64 now, struct tally *tally)
{
	struct lowlat_worker *worker = sole_worker(engine);
	__u32 slot = free_list_take(&engine->free_list);
	__u32 flags = worker->rx.next_flags;
	struct lowlat_delivery *delivery;
	__u32 length = arrival->length;
	__u32 sender = 0;

	if (engine->datagrams) {
		length -= LOWLAT_GRH_SIZE;
		sender = lowlat_datagram_arrived(engine, slot, arrival);
		if (unlikely(length > engine->settings.slot_size || !can_keep_datagram(engine))) {
			free_list_add(&engine->free_list, slot);
			drop_message(engine, worker->bit, length <= engine->settings.slot_size);
			return;
		}
	}
	delivery = rx_fill(&worker->rx, worker->rx.memory.tagged, (struct rx_message){
		.payload = rx_slot(&worker->rx, slot),
		.length = length,
		.slot = slot,
		.sender = sender,
		.arrival_ns = now,
	});
	rx_publish_next(&worker->rx);
	delivery->slot = slot;
	delivery->length = length;
	if (engine->datagrams)
		delivery->sender = sender;
	else
		delivery->flags = flags;
	turnaround_begin(engine, worker, delivery, now);
	tally_add(tally, length);
}

/* Returns how many completions there were. After one that failed, all do. */
static __u32 receive_messages(struct lowlat_engine *engine, __u64 now)
{
	struct lowlat_worker *worker = sole_worker(engine);
	__u32 count = nic_poll_receives(&engine->nic, LOWLAT_NIC_VERBS, engine->settings.batch);
	struct tally tally = { 0 };
	__u32 i;

	if (count > 1)
		rx_reserve(&worker->rx, lowlat_min(count, rx_room(&worker->rx)));
	for (i = 0; i < count; i++) {
		struct lowlat_completion arrival;

		arrival = nic_read_receive(&engine->nic, LOWLAT_NIC_VERBS, i);
		if (likely(!arrival.error.status && free_list_posted(&engine->free_list))) {
			take_message(engine, &arrival, now, &tally);
		} else {
			lowlat_note_fault(engine, arrival.error);
			engine->free_list.unposted = engine->free_list.front;
		}
	}
	if (tally.messages)
		count_received(engine, tally, now);
	if (count < engine->settings.batch)
		engine->drained_at = now;
	return count;
}

bool lowlat_messages_waiting(const struct lowlat_engine *engine)
{
	const struct lowlat_worker *worker = sole_worker(engine);

	if (reflects(engine))
		return worker->tx.next != worker->rx.head;
	if (unlikely(engine->departed.has_ring))
		return worker->tx.next != engine->departed.end;
	/* Only a client that ignores tx_done can get a whole ring ahead of it. */
	return engine->attached && worker->tx.next - worker->tx.done <= worker->tx.memory.mask &&
	       send_is_waiting(worker);
}

static bool read_send(const struct lowlat_engine *engine, struct tx_request *request)
{
	const struct lowlat_worker *worker = sole_worker(engine);
	const struct lowlat_delivery *message = rx_delivery(&worker->rx, worker->tx.next);

	if (!reflects(engine))
		return tx_read(&worker->tx, worker->tx.memory.tagged, request, NULL);
	*request = (struct tx_request){
		.payload = rx_slot(&worker->rx, message->slot),
		.length = message->length,
		.answers = worker->tx.next,
		.destination = engine->datagrams ? message->sender : 0,
		.reply = true,
	};
	return true;
}

/*
 * Every send here counts as pinning its slot, so each post is signalled. On ud that frees its
 * routes. On rc every send is signalled, as its confirmation: a full peer may take one, and hold
 * up the next for ever.
 */
static bool send_messages(struct lowlat_engine *engine, __u64 now)
{
	struct lowlat_worker *worker = sole_worker(engine);
	struct lowlat_nic *nic = &engine->nic;
	__u32 room = nic_send_room(nic, LOWLAT_NIC_VERBS, engine->settings.batch);
	struct burst burst = begin_ring_burst(worker);
	__u32 first = worker->tx.next;
	struct replies replies;

	replies.count = 0;
	replies.posted = 0;
	for (; room && lowlat_messages_waiting(engine); room--) {
		enum lowlat_addressing addressing = LOWLAT_ADDRESSED;
		struct lowlat_send_request send = { .signalled = !engine->datagrams };
		struct tx_request request;

		if (unlikely(!read_send(engine, &request)))
			addressing = LOWLAT_UNDELIVERABLE;
		else if (engine->datagrams)
			addressing = lowlat_datagram_address(engine, &request, &send,
							     nic_next_send(nic, &burst), now);
		if (unlikely(addressing == LOWLAT_AWAITING_ROUTE))
			break;

		lowlat_store(&engine->awaits_route, false);
		if (unlikely(addressing == LOWLAT_UNDELIVERABLE)) {
			fail_sends(engine, &worker->tx, worker->tx.next++, 1);
			continue;
		}
		send.payload = request.payload;
		send.length = request.length;
		worker->tx.next++;
		if (unlikely(!send_taken(engine, worker, LOWLAT_NIC_VERBS, &burst, &send, true)))
			break;
		note_sent_reply(&replies, &request, &burst);
	}

	end_ring_burst(engine, worker, LOWLAT_NIC_VERBS, &burst, &replies);
	return worker->tx.next != first;
}

bool lowlat_messages_turn(struct lowlat_engine *engine, __u64 now)
{
	bool received = reflects(engine) && receive_messages(engine, now);
	bool sent = !engine->faulted && lowlat_messages_waiting(engine) &&
		    send_messages(engine, now);

	if (!reflects(engine))
		received = receive_messages(engine, now);
	return refill_if_due(engine, sent) || received || sent;
}

bool lowlat_engine_drain(struct lowlat_engine *engine)
{
	__u64 now = lowlat_os_clock(engine->os);

	if (engine->settings.wire != LOWLAT_WIRE_RC || !engine->connected)
		return true;
	while (lowlat_reap_sends(engine))
		;
	while (free_list_posted(&engine->free_list) && receive_messages(engine, now))
		;
	return !free_list_posted(&engine->free_list);
}
