// SPDX-License-Identifier: GPL-2.0 OR MIT
/* What the control plane does to an engine between turns, and reads of it. */
#include "datagrams.h"
#include "spares.h"

/* Close to the wrap, so that every run crosses it. */
#define FIRST_SEQUENCE		0xffffff80U

/* The smallest frame takes about this long on a 100 Gb/s link. */
#define FASTEST_FRAME_NS	8

/* A frame is written before its completion shows, so its slot is given up an eighth early. */
static __u32 overrun_margin(__u32 slots)
{
	return (slots + 6) / 8;
}

void lowlat_forget_messages(struct lowlat_engine *engine)
{
	lowlat_store(&engine->rx_released, engine->rx_head);
	lowlat_store(&engine->rx_shown, engine->rx_head);
	engine->rx_intact = engine->rx_head;
	engine->rx_judged = engine->rx_head;
	if (has_spares(engine))
		recycle_released(engine);
}

static __u32 spares_capacity(const struct lowlat_settings *settings,
			     const struct lowlat_layout *layout)
{
	__u32 capacity = layout->pair.descriptors;

	if (settings->wire != LOWLAT_WIRE_RC && settings->wire != LOWLAT_WIRE_UD)
		return 0;
	while (capacity < layout->pair.rx_slots)
		capacity *= 2;
	return capacity;
}

__u64 lowlat_engine_private_size(const struct lowlat_settings *settings,
				 const struct lowlat_layout *layout)
{
	return layout->pair.descriptors * sizeof(struct lowlat_delivery) +
	       spares_capacity(settings, layout) * 2 * sizeof(__u32) +
	       (settings->wire == LOWLAT_WIRE_UD ? sizeof(struct lowlat_datagrams) : 0);
}

static void init_spares(struct lowlat_engine *engine, __u32 *slots)
{
	__u32 capacity = spares_capacity(&engine->settings, &engine->layout);
	__u32 slot;

	if (!capacity)
		return;
	engine->spares.slots = slots;
	engine->spares.lent = slots + capacity;
	engine->spares.mask = capacity - 1;
	for (slot = 0; slot < engine->layout.pair.rx_slots; slot++)
		spares_add(&engine->spares, slot);
	if (engine->settings.wire == LOWLAT_WIRE_UD)
		engine->datagrams = (struct lowlat_datagrams *)(slots + 2 * capacity);
}

void lowlat_engine_init(struct lowlat_engine *engine, const struct lowlat_settings *settings,
			const struct lowlat_layout *layout, struct lowlat_port *port,
			void *private_memory)
{
	struct lowlat_delivery *deliveries = private_memory;
	__u32 i;

	memset(engine, 0, sizeof(*engine));
	engine->settings = *settings;
	engine->layout = *layout;
	engine->port = port;
	engine->deliveries = deliveries;
	engine->mask = layout->pair.descriptors - 1;
	engine->overrun_distance = settings->slots - overrun_margin(settings->slots);
	engine->lap_ns = (__u64)settings->slots * FASTEST_FRAME_NS;
	engine->stats.budget_ns = settings->budget_ns;
	engine->hsb.pages = settings->slots;
	engine->hsb.frame_size = settings->slot_size;
	engine->hsb.metadata = settings->flags & LOWLAT_SETTING_METADATA;
	engine->largest_send = settings->slot_size;
	engine->rx_head = FIRST_SEQUENCE;
	engine->rx_recycled = FIRST_SEQUENCE;
	engine->tx_next = FIRST_SEQUENCE;
	engine->tx_done = FIRST_SEQUENCE;
	engine->drained_at = lowlat_port_clock(port);
	for (i = 0; i <= engine->mask; i++)
		deliveries[i].awaited = ~i;
	init_spares(engine, (__u32 *)(deliveries + layout->pair.descriptors));
}

void lowlat_engine_set_memory(struct lowlat_engine *engine, void *memory)
{
	const struct lowlat_ring_pair *pair = &engine->layout.pair;

	engine->control = memory;
	engine->rx_cells = memory_at(engine, pair->rx_descriptors_offset);
	engine->tx_cells = memory_at(engine, pair->tx_descriptors_offset);
	engine->rx_slots = memory_at(engine, pair->rx_slots_offset);
	engine->tx_slots = memory_at(engine, pair->tx_slots_offset);
	engine->tx_progress = &engine->control->tx_progress;
	lowlat_forget_messages(engine);
}

/* This may run beside a turn: a turn reads neither field. */
void lowlat_engine_set_state(struct lowlat_engine *engine, __u32 state, __u32 generation)
{
	engine->state = state;
	engine->generation = generation;
	lowlat_store(&engine->control->status.generation, generation);
	/* A client that sees the state sees its generation, and every message before it. */
	lowlat_store_release(&engine->control->status.state, state);
	lowlat_port_notify(engine->port);
}

/* These have nobody to learn of a gap, so nothing may follow one. */
static void fail_orphaned_sends(struct lowlat_engine *engine)
{
	__u32 first = engine->tx_next;

	if (engine->departed)
		engine->tx_next = engine->tx_end;
	else if (has_spares(engine) && engine->settings.flags & LOWLAT_SETTING_REFLECT)
		engine->tx_next = engine->rx_head;
	else
		return;
	tx_fail(engine, first, engine->tx_next - first);
	tx_finish(engine, engine->tx_next);
	if (engine->departed)
		lowlat_follow_departed(engine);
}

static void end_connection(struct lowlat_engine *engine)
{
	if (engine->sends_borrowing) {
		tx_fail(engine, engine->tx_done, engine->sends_posted - engine->sends_finished);
		tx_finish(engine, engine->tx_next);
	}
	fail_orphaned_sends(engine);
	while (engine->rx_shown != engine->rx_head)
		rx_show_next(engine);
	/* Whatever the peer had under way is gone, and only the peer knows how much that was. */
	if (engine->settings.wire == LOWLAT_WIRE_RC && engine->connected) {
		lowlat_store(&engine->loss_unknown, true);
		note_resync(engine);
	}

	engine->sends_signalled = engine->sends_posted;
	engine->sends_completed = engine->sends_posted;
	engine->sends_borrowing = 0;
	engine->receives_owed = 0;
	engine->spares.unposted = engine->spares.front;
	engine->rx_behind = 0;
	engine->quick.calm_ns = 0;
	engine->faulted = false;
	lowlat_store(&engine->awaits_route, false);
}

static void begin_connection(struct lowlat_engine *engine, const struct lowlat_path *path)
{
	engine->fault = LOWLAT_FAULT_NONE;
	engine->most_inline = least(least(engine->settings.slot_size, LOWLAT_INLINE_ROOM),
				    lowlat_port_most_inline(engine->port));
	if (engine->datagrams) {
		memcpy(engine->datagrams->peer.gid, path->peer_gid, sizeof(path->peer_gid));
		engine->datagrams->peer.qpn = path->peer_qpn;
		engine->largest_send = least(engine->settings.slot_size, path->mtu);
		lowlat_store(&engine->control->status.largest_send, engine->largest_send);
	}
	while (has_spares(engine) && lowlat_messages_refill(engine))
		;
}

void lowlat_engine_port_reset(struct lowlat_engine *engine, const struct lowlat_path *path)
{
	end_connection(engine);
	engine->connected = path;
	if (path)
		begin_connection(engine, path);
	engine->drained_at = lowlat_port_clock(engine->port);
}

bool lowlat_path_starts_generation(__u32 wire, const struct lowlat_path *old,
				   const struct lowlat_path *path)
{
	if (wire == LOWLAT_WIRE_HSB || !old->peer_qpn)
		return false;
	return wire == LOWLAT_WIRE_RC || old->peer_qpn != path->peer_qpn ||
	       old->peer_psn != path->peer_psn ||
	       memcmp(old->peer_gid, path->peer_gid, sizeof(path->peer_gid));
}

/* The engine reads the client's cursor lazily, so a reader looks for itself. */
static __u32 read_backlog(const struct lowlat_engine *engine)
{
	__u32 known = lowlat_load_acquire(&engine->rx_released);
	__u32 claimed = lowlat_load_acquire(&engine->attached) ?
			lowlat_load_acquire(&engine->control->release.rx_released) : known;
	__u32 shown = lowlat_load(&engine->rx_shown);
	__u32 backlog = shown - (claimed - known <= shown - known ? claimed : known);

	if (engine->settings.flags & LOWLAT_SETTING_REFLECT)
		return 0;
	return least(backlog, engine->settings.slots);
}

bool lowlat_engine_read_counter(const struct lowlat_engine *engine, enum lowlat_counter counter,
				__u64 *value)
{
	__u64 last, now;

	switch (counter) {
	case LOWLAT_C_BACKLOG:
		*value = read_backlog(engine);
		return true;
	case LOWLAT_C_LAST_MESSAGE_AGE_NS:
		last = lowlat_load(&engine->stats.last_message_at);
		now = lowlat_port_clock(engine->port);
		*value = now > last ? now - last : 0;
		return last;
	case LOWLAT_C_RX_LOST:
		*value = lowlat_load(&engine->stats.counters[counter]);
		return !lowlat_load(&engine->loss_unknown);
	default:
		*value = lowlat_load(&engine->stats.counters[counter]);
		return counter != LOWLAT_C_BUDGET_MISSES || engine->settings.budget_ns;
	}
}
