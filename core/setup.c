// SPDX-License-Identifier: GPL-2.0 OR MIT
/* What the control plane does to an engine between turns. */
#include "core/wire/datagrams.h"
#include "core/wire/deadline.h"
#include "core/wire/departed.h"

/* Close to the wrap, so that every run crosses it. */
#define FIRST_SEQUENCE		0xffffff80U

/* The smallest frame takes about this long on a 100 Gb/s link. */
#define FASTEST_FRAME_NS	8

/* A frame is written before its completion shows, so its slot is given up an eighth early. */
static __u32 overrun_margin(__u32 slots)
{
	return (slots + 6) / 8;
}

static __u32 free_list_capacity(const struct lowlat_settings *settings,
				const struct lowlat_layout *layout)
{
	__u32 capacity = layout->pair.descriptors;

	if (settings->wire != LOWLAT_WIRE_RC && settings->wire != LOWLAT_WIRE_UD)
		return 0;
	while (capacity < layout->pair.rx_slots)
		capacity *= 2;
	return capacity;
}

/* The parts of an engine's private memory, in their order. Each is a whole number of words. */
struct private_sizes {
	__u64 workers;
	__u64 pins;
	__u64 deliveries;		/* this and the next for each worker */
	__u64 frames;
	__u64 free_list;		/* with all that follows it */
};

static struct private_sizes size_private_parts(const struct lowlat_settings *settings,
					       const struct lowlat_layout *layout)
{
	__u64 descriptors = layout->pair.descriptors;
	__u32 wire = settings->wire;

	return (struct private_sizes){
		.workers = lowlat_worker_count(settings) * sizeof(struct lowlat_worker),
		.pins = wire == LOWLAT_WIRE_LOOP ? 0 : sizeof(struct lowlat_pins),
		.deliveries = descriptors * sizeof(struct lowlat_delivery),
		.frames = wire == LOWLAT_WIRE_HSB ? descriptors * sizeof(struct lowlat_frame) : 0,
		.free_list = free_list_capacity(settings, layout) * 2 * sizeof(__u32) +
			     (wire == LOWLAT_WIRE_UD ? sizeof(struct lowlat_datagrams) : 0),
	};
}

__u64 lowlat_engine_private_size(const struct lowlat_settings *settings,
				 const struct lowlat_layout *layout)
{
	struct private_sizes sizes = size_private_parts(settings, layout);

	return sizes.workers + sizes.pins +
	       lowlat_worker_count(settings) * (sizes.deliveries + sizes.frames) + sizes.free_list;
}

/* Returns NULL for an empty part. */
static void *take_part(__u8 **rest, __u64 size)
{
	*rest += size;
	return size ? *rest - size : NULL;
}

static struct lowlat_ring_pair pair_of(const struct lowlat_engine *engine, __u32 index)
{
	return lowlat_layout_pair(&engine->layout, index, lowlat_worker_count(&engine->settings));
}

static void init_worker(struct lowlat_engine *engine, __u32 index,
			struct lowlat_delivery *deliveries, struct lowlat_frame *frames)
{
	struct lowlat_worker *worker = &engine->workers[index];
	struct lowlat_ring_pair pair = pair_of(engine, index);
	__u32 i;

	worker->index = index;
	worker->bit = 1ULL << index;
	worker->frames = frames;
	worker->rx.deliveries = deliveries;
	worker->rx.capacity = engine->settings.slots;
	worker->rx.head = FIRST_SEQUENCE;
	worker->tx.slot_size = pair.slot_size;
	worker->tx.slot_count = pair.slots;
	worker->tx.rx_slot_count = pair.rx_slots;
	worker->tx.next = FIRST_SEQUENCE;
	worker->tx.done = FIRST_SEQUENCE;
	for (i = 0; i < pair.descriptors; i++)
		deliveries[i].awaited = ~i;
	engine->everyone |= worker->bit;
}

static void init_free_list(struct lowlat_engine *engine, __u32 *slots)
{
	__u32 capacity = free_list_capacity(&engine->settings, &engine->layout);
	__u32 slot;

	if (!capacity)
		return;
	engine->free_list.slots = slots;
	engine->departed.pinned_slots = slots + capacity;
	engine->free_list.mask = capacity - 1;
	for (slot = 0; slot < engine->layout.pair.rx_slots; slot++)
		free_list_add(&engine->free_list, slot);
	if (engine->settings.wire == LOWLAT_WIRE_UD)
		engine->datagrams = (struct lowlat_datagrams *)(slots + 2 * capacity);
}

void lowlat_engine_init(struct lowlat_engine *engine, const struct lowlat_settings *settings,
			const struct lowlat_layout *layout, struct lowlat_os *os,
			void *private_memory)
{
	struct private_sizes sizes = size_private_parts(settings, layout);
	__u8 *rest = private_memory;
	__u32 i;

	memset(engine, 0, sizeof(*engine));
	engine->settings = *settings;
	engine->layout = *layout;
	engine->os = os;
	engine->stats = &engine->own_stats;
	engine->overrun.distance = settings->slots - overrun_margin(settings->slots);
	engine->overrun.lap_ns = (__u64)settings->slots * FASTEST_FRAME_NS;
	engine->stats->budget_ns = settings->budget_ns;
	engine->hsb.pages = settings->slots;
	engine->hsb.page_only = settings->flags & LOWLAT_SETTING_PAGE_NUMBERING;
	engine->hsb.shape.frame_size = settings->slot_size;
	engine->hsb.shape.metadata = settings->flags & LOWLAT_SETTING_METADATA;
	engine->largest_send = settings->slot_size;
	engine->free_list.recycled = FIRST_SEQUENCE;
	engine->drained_at = lowlat_os_clock(os);

	engine->workers = take_part(&rest, sizes.workers);
	engine->pins = take_part(&rest, sizes.pins);
	for (i = 0; i < lowlat_worker_count(settings); i++) {
		struct lowlat_delivery *deliveries = take_part(&rest, sizes.deliveries);

		init_worker(engine, i, deliveries, take_part(&rest, sizes.frames));
	}
	init_free_list(engine, (__u32 *)rest);
}

static struct lowlat_ring_memory ring_at(const struct lowlat_layout *layout, __u8 *header,
					 __u64 cells_offset, __u64 slots_offset, __u64 marks_offset)
{
	return (struct lowlat_ring_memory){
		.cells = header + cells_offset,
		.slots = header + slots_offset,
		.marks = (__u32 *)(header + marks_offset),
		.mask = layout->pair.descriptors - 1,
		.cell_size = layout->cell_size,
		.stride = layout->pair.slot_stride,
	};
}

void lowlat_engine_set_memory(struct lowlat_engine *engine, void *memory)
{
	const struct lowlat_layout *layout = &engine->layout;
	struct lowlat_worker *worker;

	engine->memory = memory;
	for_each_worker(worker, engine, engine->everyone) {
		__u8 *header = memory_at(engine, worker->index * layout->worker_stride);
		struct lowlat_ring_pair pair = pair_of(engine, worker->index);

		worker->control = (struct lowlat_control *)header;
		worker->rx.memory = ring_at(layout, header, pair.rx_descriptors_offset,
					    pair.rx_slots_offset, pair.rx_marks_offset);
		worker->rx.release = &worker->control->release;
		worker->rx.progress = &worker->control->rx_progress;
		worker->tx.memory = ring_at(layout, header, pair.tx_descriptors_offset,
					    pair.tx_slots_offset, pair.tx_marks_offset);
		worker->tx.rx_slots = worker->rx.memory.slots;
		worker->tx.progress = &worker->control->tx_progress;
		forget_messages(engine, worker);
	}
}

bool lowlat_engine_can_retune(const struct lowlat_engine *engine,
			      const struct lowlat_settings *settings)
{
	const struct lowlat_settings *old = &engine->settings;

	return lowlat_settings_valid(settings) && settings->wire == old->wire &&
	       settings->flags == old->flags && settings->slots == old->slots &&
	       settings->slot_size == old->slot_size && settings->stride == old->stride &&
	       settings->workers == old->workers && settings->steer_offset == old->steer_offset &&
	       settings->steer_length == old->steer_length &&
	       (settings->deadline_ns || !engine->fallbacks);
}

/* A client that was told that its poller never sleeps keeps it awake, whatever "idle" becomes. */
void lowlat_engine_retune(struct lowlat_engine *engine, const struct lowlat_settings *settings)
{
	struct lowlat_worker *worker;

	for_each_worker(worker, engine, engine->everyone) {
		if (!engine->settings.budget_ns)
			worker->rx.judged = worker->rx.head;
		worker->judges_replies |= settings->deadline_ns != 0;
	}
	engine->settings = *settings;
	engine->stats->unremarkable_ns = 0;
	lowlat_store(&engine->stats->budget_ns, settings->budget_ns);
}

void lowlat_engine_start_run(struct lowlat_engine *engine)
{
	lowlat_stats_forget_extremes(engine->stats);
	engine->stall = (struct lowlat_stall){ 0 };
	engine->next_frame = 0;
}

/* This may run beside a turn: a turn reads neither field. */
void lowlat_engine_set_state(struct lowlat_engine *engine, __u32 state, __u32 generation)
{
	struct lowlat_worker *worker;

	engine->state = state;
	engine->generation = generation;
	for_each_worker(worker, engine, engine->everyone) {
		struct lowlat_status_line *status = &worker->control->status;

		lowlat_store(&status->generation, generation);
		/* A client that sees the state sees its generation, and every message before it. */
		lowlat_store_release(&status->state, state);
		lowlat_os_notify(engine->os, worker->index);
	}
}

/* These have nobody to learn of a gap, so nothing may follow one. */
static void fail_orphaned_sends(struct lowlat_engine *engine)
{
	struct lowlat_worker *worker = sole_worker(engine);
	struct lowlat_tx_ring *tx = &worker->tx;
	__u32 first = tx->next;

	if (engine->departed.has_ring)
		tx->next = engine->departed.end;
	else if (has_free_list(engine) && reflects(engine))
		tx->next = worker->rx.head;
	else
		return;
	fail_sends(engine, tx, first, tx->next - first);
	tx_finish(tx, tx->next);
	if (engine->departed.has_ring)
		lowlat_follow_departed(engine);
}

static void end_connection(struct lowlat_engine *engine)
{
	struct lowlat_worker *worker;

	lowlat_fail_pinned(engine);
	fail_orphaned_sends(engine);
	for_each_worker(worker, engine, engine->everyone)
		while (worker->rx.published != worker->rx.head)
			rx_publish_next(&worker->rx);
	/* Whatever the peer had under way is gone, and only the peer knows how much that was. */
	if (engine->settings.wire == LOWLAT_WIRE_RC && engine->connected) {
		lowlat_store(&engine->loss_unknown, true);
		note_resync(engine);
	}

	lowlat_nic_forget_work(&engine->nic);
	engine->free_list.unposted = engine->free_list.front;
	engine->overrun.behind = 0;
	engine->faulted = false;
	lowlat_store(&engine->awaits_route, false);
}

static void begin_connection(struct lowlat_engine *engine, const struct lowlat_path *path)
{
	engine->fault = LOWLAT_FAULT_NONE;
	if (engine->datagrams) {
		memcpy(engine->datagrams->peer.gid, path->peer_gid, sizeof(path->peer_gid));
		engine->datagrams->peer.qpn = path->peer_qpn;
		engine->largest_send = lowlat_min(engine->settings.slot_size, path->mtu);
		lowlat_store(&sole_worker(engine)->control->status.largest_send,
			     engine->largest_send);
	}
	while (has_free_list(engine) && lowlat_messages_refill(engine))
		;
}

/* Another FPGA has a numbering of its own, and has asked for none of the fallbacks. */
void lowlat_engine_forget_peer(struct lowlat_engine *engine)
{
	lowlat_hsb_forget(&engine->hsb);
	if (engine->fallbacks)
		lowlat_forget_fallbacks(engine);
}

void lowlat_engine_nic_reset(struct lowlat_engine *engine, const struct lowlat_path *path)
{
	end_connection(engine);
	engine->connected = path;
	if (path)
		begin_connection(engine, path);
	else if (engine->fallbacks)
		lowlat_forget_fallbacks(engine);
	engine->drained_at = lowlat_os_clock(engine->os);
}
