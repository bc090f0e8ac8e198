// SPDX-License-Identifier: GPL-2.0 OR MIT
/* A turn on the rc and ud wires, where a message lands in a slot that the engine has posted. */
#include "datagrams.h"
#include "spares.h"

static inline bool reflects(const struct lowlat_engine *engine)
{
	return engine->settings.flags & LOWLAT_SETTING_REFLECT;
}

/* When reflecting, message n is send n, and is released when that is done. */
static void recycle(struct lowlat_engine *engine)
{
	if (reflects(engine))
		lowlat_store(&engine->rx_released, engine->tx_done);
	else if (engine->attached)
		rx_refresh_released(engine);
	recycle_released(engine);
}

static bool post_receives(struct lowlat_engine *engine)
{
	struct lowlat_spares *spares = &engine->spares;
	__u32 room = lowlat_port_depth(engine->port) - spares_posted(spares);
	__u32 count = least(least(spares->end - spares->unposted, room), LOWLAT_PORT_REPOST);
	__u32 i;

	if (!count || engine->faulted)
		return false;
	for (i = 0; i < count; i++) {
		__u32 slot = *spare_at(spares, spares->unposted++);
		struct lowlat_landing landing = {
			.payload = rx_slot(engine, slot),
			.size = engine->settings.slot_size,
		};

		if (engine->datagrams)
			landing.grh = envelope_of(engine, slot)->grh;
		if (engine->layout.spill_offset)
			landing.spill = memory_at(engine, engine->layout.spill_offset);
		lowlat_port_stage_receive(engine->port, i, &landing);
	}
	if (unlikely(!lowlat_port_post_receives(engine->port, count)))
		note_fault(engine, LOWLAT_FAULT_OTHER);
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
	__u32 full = least(engine->layout.pair.rx_slots, lowlat_port_depth(engine->port));
	__u32 missing = full - spares_posted(&engine->spares);
	__u32 turns = engine->settings.batch / LOWLAT_PORT_REPOST + 1;
	bool posted = false;

	if (likely(missing < (sent ? least(LOWLAT_PORT_REPOST, full) : full / 4 + 1)))
		return false;
	recycle(engine);
	while (turns-- && post_receives(engine))
		posted = true;
	return posted;
}

/* Only ud has more slots than the ring holds, so that it still sees what it must drop. */
static bool can_keep_datagram(struct lowlat_engine *engine, __u32 length)
{
	if (unlikely(length > engine->settings.slot_size)) {
		lowlat_count(&engine->stats, LOWLAT_C_RX_INVALID, 1);
		return false;
	}
	if (!engine->attached && !reflects(engine))
		return false;
	if (unlikely(engine->rx_head - engine->rx_recycled == engine->settings.slots))
		recycle(engine);
	return engine->rx_head - engine->rx_recycled < engine->settings.slots;
}

static void take_message(struct lowlat_engine *engine, const struct lowlat_arrival *arrival,
			 __u64 now, struct tally *tally)
{
	__u32 slot = spares_take(&engine->spares);
	__u32 flags = engine->rx_next_flags;
	struct lowlat_delivery *delivery;
	__u32 length = arrival->length;
	__u32 sender = 0;

	if (engine->datagrams) {
		length -= LOWLAT_GRH_SIZE;
		sender = lowlat_datagram_arrived(engine, slot, arrival);
		if (unlikely(!can_keep_datagram(engine, length))) {
			spares_add(&engine->spares, slot);
			drop_message(engine);
			return;
		}
	}
	delivery = rx_fill(engine, slot, length, rx_slot(engine, slot), now, sender);
	rx_show_next(engine);
	delivery->length = length;
	if (engine->datagrams)
		delivery->sender = sender;
	else
		delivery->flags = flags;
	turnaround_begin(engine, delivery, now);
	tally_add(tally, length);
}

/* Returns how many completions there were. After one that failed, all do. */
static __u32 receive_messages(struct lowlat_engine *engine, __u64 now)
{
	__u32 count = lowlat_port_poll(engine->port, engine->settings.batch);
	struct tally tally = { 0 };
	__u32 i;

	if (count > 1)
		rx_reserve(engine, least(count, rx_room(engine)));
	for (i = 0; i < count; i++) {
		struct lowlat_arrival arrival;
		enum lowlat_fault fault = lowlat_port_message(engine->port, i, &arrival);

		if (likely(!fault && spares_posted(&engine->spares))) {
			take_message(engine, &arrival, now, &tally);
		} else {
			note_fault(engine, fault ? fault : LOWLAT_FAULT_OTHER);
			engine->spares.unposted = engine->spares.front;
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
	if (reflects(engine))
		return engine->tx_next != engine->rx_head;
	if (unlikely(engine->departed))
		return engine->tx_next != engine->tx_end;
	/* Only a client that ignores tx_done can get a whole ring ahead of it. */
	return engine->attached && engine->tx_next - engine->tx_done <= engine->mask &&
	       tx_is_waiting(engine);
}

static bool read_send(const struct lowlat_engine *engine, struct tx_request *request)
{
	const struct lowlat_delivery *message = delivery_of(engine, engine->tx_next);

	if (!reflects(engine))
		return tx_read(engine, request);
	*request = (struct tx_request){
		.payload = rx_slot(engine, message->slot),
		.length = message->length,
		.answers = engine->tx_next,
		.destination = engine->datagrams ? message->sender : 0,
		.reply = true,
	};
	return true;
}

/*
 * On ud each batch is signalled, which frees its routes. On rc each send is, as its confirmation:
 * a full peer may take one, and hold up the next for ever.
 */
static bool send_messages(struct lowlat_engine *engine, __u64 now)
{
	__u32 room = send_queue_room(engine, engine->settings.batch);
	__u32 first = engine->tx_next;
	struct tally tally = { 0 };
	struct replies replies;

	replies.count = 0;
	for (; room && lowlat_messages_waiting(engine); room--) {
		enum lowlat_addressing addressing = LOWLAT_ADDRESSED;
		struct tx_request request;

		if (unlikely(!read_send(engine, &request)))
			addressing = LOWLAT_UNDELIVERABLE;
		else if (engine->datagrams)
			addressing = lowlat_datagram_address(engine, &request, tally.messages, now);
		if (unlikely(addressing == LOWLAT_AWAITING_ROUTE))
			break;

		lowlat_store(&engine->awaits_route, false);
		if (unlikely(addressing == LOWLAT_UNDELIVERABLE)) {
			tx_fail(engine, engine->tx_next++, 1);
			continue;
		}
		engine->tx_next++;
		lowlat_port_stage(engine->port, tally.messages, request.payload, request.length);
		if (!engine->datagrams)
			lowlat_port_signal(engine->port, tally.messages,
					   send_queue_token(engine, tally.messages + 1));
		tally_add(&tally, request.length);
		note_reply(&replies, &request);
	}

	if (likely(tally.messages && send_queue_post(engine, tally.messages, true))) {
		end_turnarounds(engine, &replies);
		count_sent(engine, tally);
	}
	if (!engine->sends_borrowing)
		tx_finish(engine, engine->tx_next);
	return engine->tx_next != first;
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

bool lowlat_engine_salvage(struct lowlat_engine *engine)
{
	__u64 now = lowlat_port_clock(engine->port);

	if (engine->settings.wire != LOWLAT_WIRE_RC || !engine->connected)
		return true;
	while (send_queue_reap(engine))
		;
	while (spares_posted(&engine->spares) && receive_messages(engine, now))
		;
	return !spares_posted(&engine->spares);
}
