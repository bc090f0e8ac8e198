// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Everything that happens to an engine between turns. */
#include "turnaround.h"
#include "tx_ring.h"

/* Close to the wrap, so that every run crosses it. */
#define FIRST_SEQUENCE		0xffffff80U

/* The smallest frame takes about this long on a 100 Gb/s link. */
#define FASTEST_FRAME_NS	8

/* A frame is written before its completion shows, so its slot is given up an eighth early. */
static __u32 overrun_margin(__u32 slots)
{
	return (slots + 6) / 8;
}

static void forget_messages(struct lowlat_engine *engine)
{
	lowlat_store(&engine->rx_released, engine->rx_head);
	lowlat_store(&engine->rx_shown, engine->rx_head);
	engine->rx_intact = engine->rx_head;
	engine->rx_judged = engine->rx_head;
}

void lowlat_engine_init(struct lowlat_engine *engine, const struct lowlat_settings *settings,
			const struct lowlat_layout *layout, struct lowlat_port *port,
			struct lowlat_delivery *deliveries)
{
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
	engine->rx_head = FIRST_SEQUENCE;
	engine->tx_next = FIRST_SEQUENCE;
	engine->tx_done = FIRST_SEQUENCE;
	engine->drained_at = lowlat_port_clock(port);
	for (i = 0; i <= engine->mask; i++)
		deliveries[i].awaited = ~i;
}

/* Nobody may be attached. Messages kept in the old memory are gone. */
void lowlat_engine_set_memory(struct lowlat_engine *engine, void *memory)
{
	const struct lowlat_ring_pair *pair = &engine->layout.pair;

	engine->control = memory;
	engine->rx_cells = memory_at(engine, pair->rx_descriptors_offset);
	engine->tx_cells = memory_at(engine, pair->tx_descriptors_offset);
	engine->rx_slots = memory_at(engine, pair->rx_slots_offset);
	engine->tx_slots = memory_at(engine, pair->tx_slots_offset);
	forget_messages(engine);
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

void lowlat_engine_port_reset(struct lowlat_engine *engine, bool connected)
{
	if (engine->sends_borrowing) {
		tx_count_failed(engine, engine->sends_posted - engine->sends_finished);
		tx_finish(engine, engine->tx_next);
	}
	while (engine->rx_shown != engine->rx_head)
		rx_show_next(engine);

	engine->sends_signalled = engine->sends_posted;
	engine->sends_completed = engine->sends_posted;
	engine->sends_borrowing = 0;
	engine->receives_owed = 0;
	engine->rx_behind = 0;
	engine->quick.calm_ns = 0;
	engine->faulted = false;
	engine->connected = connected;
	engine->most_inline = least(least(engine->settings.slot_size, LOWLAT_INLINE_ROOM),
				    lowlat_port_most_inline(engine->port));
	engine->drained_at = lowlat_port_clock(engine->port);
}

bool lowlat_engine_sends_settled(const struct lowlat_engine *engine)
{
	return !engine->sends_borrowing && !(engine->attached && tx_is_waiting(engine));
}

static void write_header(struct lowlat_engine *engine)
{
	struct lowlat_header *header = &engine->control->header;
	bool loop = engine->settings.wire == LOWLAT_WIRE_LOOP;

	header->magic = LOWLAT_MEMORY_MAGIC;
	header->abi_version = LOWLAT_ABI_VERSION;
	header->header_size = sizeof(*header);
	header->optional_features = (engine->keep_hot ? LOWLAT_OPTIONAL_ALWAYS_HOT : 0) |
				    (loop ? 0 : LOWLAT_OPTIONAL_DROPS_WHEN_FULL);
	header->required_features = (loop ? LOWLAT_REQUIRED_SHARED_SLOTS : 0) |
				    (engine->tagged ? LOWLAT_REQUIRED_TAGGED_WORDS : 0);
	header->generation = engine->generation;
	header->wire = engine->settings.wire;
	header->clock = LOWLAT_CLOCK_MONOTONIC;
	header->memory_size = engine->layout.size;
	header->descriptor_format = LOWLAT_DESCRIPTOR_FORMAT_1;
	header->descriptor_size = engine->layout.cell_size;
	header->inline_offset = offsetof(struct lowlat_rx_cell, payload);
	header->inline_room = inline_room(engine);
	header->ring_pairs = 1;
	header->ring_pair_size = sizeof(struct lowlat_ring_pair);
	header->ring_pairs_offset = offsetof(struct lowlat_control, pair);
	header->status_offset = offsetof(struct lowlat_control, status);
}

static void write_control_lines(struct lowlat_engine *engine)
{
	struct lowlat_control *control = engine->control;

	control->pair = engine->layout.pair;
	control->pair.rx_first = engine->rx_released;
	control->pair.rx_kept = engine->rx_head - engine->rx_released;
	control->pair.tx_first = engine->tx_next;
	control->status.state = engine->state;
	control->status.generation = engine->generation;
	control->rx_progress.rx_intact = engine->rx_released;
	control->tx_progress.tx_done = engine->tx_done;
	control->release.rx_released = engine->rx_released;
}

/* Leaves no sequence number that could pass for a coming one, then shows kept messages again. */
static void write_rings(struct lowlat_engine *engine)
{
	__u32 head = engine->rx_head;
	__u32 i;

	for (i = 0; i <= engine->mask; i++) {
		__u32 rx_coming = engine->rx_released + i;
		__u32 tx_coming = engine->tx_next + i;

		rx_cell(engine, rx_coming)->descriptor.sequence = engine->rx_released - 1;
		tx_cell(engine, tx_coming)->descriptor.sequence = engine->tx_next - 1;
		*mark_of(engine, i) = engine->rx_released - 1;
		if (engine->tagged) {
			lowlat_tagged_clear(engine, rx_cell(engine, rx_coming), rx_coming);
			lowlat_tagged_clear(engine, tx_cell(engine, tx_coming), tx_coming);
		}
	}

	engine->rx_head = engine->rx_released;
	lowlat_store(&engine->rx_shown, engine->rx_released);
	while (engine->rx_head != head) {
		const struct lowlat_delivery *kept = delivery_of(engine, engine->rx_head);

		rx_fill(engine, kept->slot, kept->length, rx_slot(engine, kept->slot), kept->origin);
		rx_show_next(engine);
	}
}

/* Poll until there is no work first, so that no frame from before is delivered. */
void lowlat_engine_attach(struct lowlat_engine *engine, __u32 attach_flags)
{
	engine->tagged = attach_flags & LOWLAT_ATTACH_TAGGED_WORDS;
	engine->keep_hot = attach_flags & LOWLAT_ATTACH_KEEP_HOT ||
			   engine->settings.idle_ns == LOWLAT_IDLE_NEVER;
	engine->rx_lost_before = 0;
	engine->rx_next_flags = 0;
	engine->tx_failed = 0;
	engine->ticket_served = 0;
	engine->quick.calm_ns = 0;

	memset(engine->control, 0, engine->layout.pair.tx_slots_offset);
	write_header(engine);
	write_control_lines(engine);
	write_rings(engine);
	lowlat_store_release(&engine->attached, true);
}

/* Packs the messages that were not released against the head, in their order. */
static void keep_unreleased(struct lowlat_engine *engine)
{
	__u32 sequence = engine->rx_head;
	__u32 first = engine->rx_head;

	while (sequence != engine->rx_released) {
		sequence--;
		if (rx_is_released(engine, sequence))
			continue;
		*delivery_of(engine, --first) = *delivery_of(engine, sequence);
		/* The wait for another client is no turnaround. */
		delivery_of(engine, first)->awaited = ~first;
	}
	lowlat_store(&engine->rx_released, first);
	engine->rx_intact = first;
	engine->rx_judged = engine->rx_head;
}

/* Packing makes room for the sends that waited behind a held message. */
static void keep_waiting_sends(struct lowlat_engine *engine)
{
	__u32 turns = engine->mask / engine->settings.batch + 1;

	while (turns-- && lowlat_engine_poll(engine, engine->polled_at))
		;
}

/* Poll until lowlat_engine_sends_settled() first, or reset the port. */
void lowlat_engine_detach(struct lowlat_engine *engine)
{
	rx_refresh_released(engine);
	if (engine->settings.budget_ns)
		judge_held(engine, 0, true);
	if (engine->settings.wire == LOWLAT_WIRE_LOOP) {
		keep_unreleased(engine);
		keep_waiting_sends(engine);
	} else {
		forget_messages(engine);
	}
	tx_fail_waiting(engine, engine->mask + 1);
	lowlat_store(&engine->attached, false);
	engine->keep_hot = false;
	engine->quick.calm_ns = 0;
}

/* The engine reads the client's cursor lazily, so a reader looks for itself. */
static __u32 read_backlog(const struct lowlat_engine *engine)
{
	__u32 known = lowlat_load_acquire(&engine->rx_released);
	__u32 claimed = lowlat_load_acquire(&engine->attached) ?
			lowlat_load_acquire(&engine->control->release.rx_released) : known;
	__u32 shown = lowlat_load(&engine->rx_shown);
	__u32 backlog = shown - (claimed - known <= shown - known ? claimed : known);

	return backlog < engine->settings.slots ? backlog : engine->settings.slots;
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
	default:
		*value = lowlat_load(&engine->stats.counters[counter]);
		return counter != LOWLAT_C_BUDGET_MISSES || engine->settings.budget_ns;
	}
}
