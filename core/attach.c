// SPDX-License-Identifier: GPL-2.0 OR MIT
/* A client's coming and going. */
#include "core/handover.h"
#include "core/wire/departed.h"

static void write_header(const struct lowlat_engine *engine, const struct lowlat_worker *worker)
{
	struct lowlat_header *header = &worker->control->header;
	bool loop = engine->settings.wire == LOWLAT_WIRE_LOOP;
	bool tagged = worker->rx.memory.tagged;
	bool always_hot = engine->keep_hot & worker->bit;

	header->magic = LOWLAT_MEMORY_MAGIC;
	header->abi_version = LOWLAT_ABI_VERSION;
	header->header_size = sizeof(*header);
	header->optional_features = (always_hot ? LOWLAT_OPTIONAL_ALWAYS_HOT : 0) |
				    (is_lossless(engine) ? 0 : LOWLAT_OPTIONAL_DROPS_WHEN_FULL) |
				    (LOWLAT_OS_IS_MORTAL ? LOWLAT_OPTIONAL_MORTAL : 0);
	header->required_features = (loop ? LOWLAT_REQUIRED_SHARED_SLOTS : 0) |
				    (tagged ? LOWLAT_REQUIRED_TAGGED_WORDS : 0);
	header->generation = engine->generation;
	header->wire = engine->settings.wire;
	header->clock = LOWLAT_CLOCK_MONOTONIC;
	header->memory_size = engine->layout.size - worker->index * engine->layout.worker_stride;
	header->descriptor_format = LOWLAT_DESCRIPTOR_FORMAT_1;
	header->descriptor_size = engine->layout.cell_size;
	header->inline_offset = offsetof(struct lowlat_rx_cell, payload);
	header->inline_room = send_inline_room(engine, worker);
	header->ring_pairs = 1;
	header->ring_pair_size = sizeof(struct lowlat_ring_pair);
	header->ring_pairs_offset = offsetof(struct lowlat_control, pair);
	header->status_offset = offsetof(struct lowlat_control, status);
}

/* While the last client's sends have the TX ring, it looks full to this one. */
static void write_control_lines(const struct lowlat_engine *engine,
				const struct lowlat_worker *worker)
{
	struct lowlat_control *control = worker->control;
	bool full = engine->departed.has_ring;
	__u32 tx_first = full ? engine->departed.end : worker->tx.next;

	control->pair = lowlat_layout_pair(&engine->layout, worker->index,
					   lowlat_worker_count(&engine->settings));
	control->pair.rx_first = worker->rx.released;
	control->pair.rx_kept = worker->rx.head - worker->rx.released;
	control->pair.tx_first = tx_first;
	control->status.state = engine->state;
	control->status.generation = engine->generation;
	control->status.largest_send = engine->largest_send;
	control->rx_progress.rx_intact = worker->rx.released;
	control->tx_progress.tx_done = tx_first - (full ? engine->layout.pair.descriptors : 0);
	control->release.rx_released = worker->rx.released;
}

/* Leaves no sequence number that could pass for a coming one, and publishes the kept messages. */
static void open_rx_ring(const struct lowlat_engine *engine, struct lowlat_worker *worker)
{
	struct lowlat_rx_ring *rx = &worker->rx;
	__u32 head = rx->head;
	__u32 i;

	for (i = 0; i <= rx->memory.mask; i++) {
		cell_clear(&rx->memory, rx->released + i, rx->released - 1);
		*mark_at(&rx->memory, i) = rx->released - 1;
	}

	rx->head = rx->released;
	lowlat_store(&rx->published, rx->released);
	while (rx->head != head) {
		const struct lowlat_delivery *kept = rx_delivery(rx, rx->head);

		rx->next_flags = kept->flags;
		rx->lost_before = worker->frames ? frame_at(worker, rx->head)->lost_before : 0;
		rx_fill(rx, rx->memory.tagged, (struct rx_message){
			.payload = rx_slot(rx, kept->slot),
			.length = kept->length,
			.slot = kept->slot,
			.arrival_ns = kept->origin,
		});
		if (!engine->overrun.behind)
			rx_publish_next(rx);
	}
}

static void note_takeover(struct lowlat_engine *engine, struct lowlat_worker *worker)
{
	if (!worker->vacant_since)
		return;
	lowlat_store(&engine->stats->counters[LOWLAT_C_LAST_TAKEOVER_NS],
		     lowlat_os_clock(engine->os) - worker->vacant_since);
	worker->vacant_since = 0;
}

/* Poll until there is no work first, so that no frame from before is delivered. */
void lowlat_engine_attach(struct lowlat_engine *engine, struct lowlat_worker *worker,
			  __u32 attach_flags)
{
	struct lowlat_rx_ring *rx = &worker->rx;
	__u32 coming_flags, gap;

	if (engine->delivering & worker->bit)
		lowlat_hand_over_frames(engine, worker);
	/* What came before the first client is no gap in anybody's stream. */
	coming_flags = is_lossless(engine) || worker->had_client ? rx->next_flags : 0;
	gap = !is_lossless(engine) && worker->had_client ? rx->lost_before : 0;

	rx->memory.tagged = attach_flags & LOWLAT_ATTACH_TAGGED_WORDS;
	rx->judged = rx->released;
	worker->in_hand = rx->released;
	if (attach_flags & LOWLAT_ATTACH_KEEP_HOT || engine->settings.idle_ns == LOWLAT_IDLE_NEVER)
		engine->keep_hot |= worker->bit;
	worker->ticket_served = 0;
	worker->judges_replies = engine->settings.deadline_ns;

	memset(worker->control, 0, sizeof(*worker->control));
	write_header(engine, worker);
	write_control_lines(engine, worker);
	open_rx_ring(engine, worker);
	if (!engine->departed.has_ring)
		open_tx_ring(engine, worker);
	rx->next_flags = coming_flags;
	rx->lost_before = gap;
	worker->had_client = true;
	engine->delivering |= worker->bit;
	engine->watched |= worker->bit;
	note_takeover(engine, worker);
	lowlat_store_release(&engine->attached, engine->attached | worker->bit);
}

void lowlat_engine_serve_owner(struct lowlat_engine *engine, struct lowlat_release_line *release)
{
	struct lowlat_worker *worker = sole_worker(engine);

	worker->control->header.required_features |= LOWLAT_REQUIRED_OWN_ENGINE;
	lowlat_store(&release->rx_released, worker->rx.released);
	worker->rx.release = release;
	engine->client_polls = true;
}

/* Packs the messages that were not released against the head, in their order. */
static void keep_unreleased(struct lowlat_engine *engine, struct lowlat_worker *worker)
{
	__u32 sequence = worker->rx.head;
	__u32 first = worker->rx.head;

	if (has_free_list(engine))
		free_list_recycle(&engine->free_list, &worker->rx);
	while (sequence != worker->rx.released) {
		const struct lowlat_delivery *delivery = rx_delivery(&worker->rx, --sequence);

		if (!(delivery->flags & (FORWARDED | PINNED)) &&
		    !rx_is_released(&worker->rx, sequence)) {
			struct lowlat_delivery *kept = rx_delivery(&worker->rx, --first);

			*kept = *delivery;
			/* The wait for another client is no turnaround. */
			kept->awaited = ~first;
		} else if (has_free_list(engine) && !(delivery->flags & PINNED)) {
			free_list_add(&engine->free_list, delivery->slot);
		}
	}
	lowlat_store(&worker->rx.released, first);
	engine->free_list.recycled = first;
	worker->rx.intact = first;
	worker->rx.judged = worker->rx.head;
}

/* Packing makes room for the sends that waited behind a held message. */
static void keep_waiting_sends(struct lowlat_engine *engine)
{
	__u32 turns = sole_worker(engine)->tx.memory.mask / engine->settings.batch + 1;

	while (turns-- && lowlat_loop_turn(engine, engine->polled_at))
		;
}

bool lowlat_engine_sends_settled(const struct lowlat_engine *engine,
				 const struct lowlat_worker *worker)
{
	if (engine->settings.wire == LOWLAT_WIRE_RC)
		return true;
	if (worker->tx.pinned)
		return false;
	/* No route can come, since the caller is the control plane that would bring it. */
	return !(engine->attached & worker->bit) || !send_is_waiting(worker) ||
	       engine->awaits_route;
}

bool lowlat_engine_must_recall_sends(const struct lowlat_engine *engine,
				     const struct lowlat_worker *worker)
{
	return engine->settings.wire != LOWLAT_WIRE_RC && worker->tx.pinned;
}

static void stop_delivering(struct lowlat_engine *engine, const struct lowlat_worker *worker)
{
	engine->delivering &= ~worker->bit;
	if (engine->fallbacks)
		engine->fallbacks->unsearched = engine->fallbacks->oldest;
}

void lowlat_engine_detach(struct lowlat_engine *engine, struct lowlat_worker *worker)
{
	/* For a standby, the ring goes on filling as if this client had only stopped. */
	bool keeps_frames = engine->has_standby && worker->frames;

	rx_refresh_released(&worker->rx);
	if (engine->settings.budget_ns && !keeps_frames)
		judge_held(engine, worker, lowlat_os_clock(engine->os), true);
	if (engine->settings.wire == LOWLAT_WIRE_RC && !engine->connected)
		fail_waiting_sends(engine, worker, engine->layout.pair.descriptors);
	if (engine->settings.wire == LOWLAT_WIRE_RC && !engine->departed.has_ring)
		lowlat_let_sends_outlive_client(engine);
	if (is_lossless(engine))
		keep_unreleased(engine, worker);
	else if (!keeps_frames)
		lowlat_abandon_messages(engine, worker);

	if (engine->settings.wire == LOWLAT_WIRE_LOOP)
		keep_waiting_sends(engine);
	if (engine->settings.wire != LOWLAT_WIRE_RC)
		fail_waiting_sends(engine, worker, engine->layout.pair.descriptors);
	lowlat_store(&engine->attached, engine->attached & ~worker->bit);
	lowlat_store(&engine->awaits_route, false);
	engine->keep_hot &= ~worker->bit;
	if (!keeps_frames)
		stop_delivering(engine, worker);
	if (engine->has_standby)
		worker->vacant_since = lowlat_os_clock(engine->os);
}

bool lowlat_engine_has_vacancy(const struct lowlat_engine *engine)
{
	const struct lowlat_worker *worker;

	for_each_worker(worker, engine, engine->everyone)
		if (worker->vacant_since)
			return true;
	return false;
}

void lowlat_engine_end_vacancy(struct lowlat_engine *engine)
{
	struct lowlat_worker *worker;

	for_each_worker(worker, engine, engine->everyone & ~engine->attached) {
		worker->vacant_since = 0;
		if (!(engine->delivering & worker->bit))
			continue;
		lowlat_abandon_messages(engine, worker);
		stop_delivering(engine, worker);
	}
}
