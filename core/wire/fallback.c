// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "core/wire/deadline.h"

/* The queue holds this many frames or, if that is more, twice the ring. */
#define LEAST_PENDING		4096

#define MOST_FLUSH_NAPS		100

static __u32 bytes_under(__u64 mask)
{
	return mask ? sizeof(mask) - __builtin_clzll(mask) / 8 : 0;
}

static bool fits(__u32 offset, __u32 length, __u32 size)
{
	return length <= size && offset <= size - length;
}

bool lowlat_fallback_valid(const struct lowlat_fallback *rule,
			   const struct lowlat_settings *settings)
{
	return settings->deadline_ns && rule->length &&
	       rule->length <= lowlat_min(settings->slot_size, LOWLAT_MAX_FALLBACK) &&
	       fits(rule->copy_from, rule->copy_length, settings->slot_size) &&
	       fits(rule->copy_to, rule->copy_length, rule->length) &&
	       fits(rule->when_offset, bytes_under(rule->when_mask), settings->slot_size) &&
	       !(rule->when_value & ~rule->when_mask);
}

static __u32 capacity_of(const struct lowlat_engine *engine)
{
	__u32 twice_the_ring = 2 * engine->layout.pair.descriptors;

	return twice_the_ring > LEAST_PENDING ? twice_the_ring : LEAST_PENDING;
}

static __u32 entry_size_of(const struct lowlat_fallback *rule)
{
	return sizeof(struct lowlat_pending) + (rule->copy_length + WORD - 1) / WORD * WORD;
}

__u64 lowlat_fallbacks_size(const struct lowlat_engine *engine, const struct lowlat_fallback *rule)
{
	return sizeof(struct lowlat_fallbacks) + (__u64)capacity_of(engine) * entry_size_of(rule);
}

static bool wants_answer(const struct lowlat_fallbacks *queue, const __u8 *payload, __u32 length)
{
	const struct lowlat_fallback *rule = &queue->rule;
	__u32 i = queue->when_length;
	__u64 number = 0;

	if (i && !fits(rule->when_offset, i, length))
		return false;
	while (i--)
		number = number << 8 | lowlat_load(&payload[rule->when_offset + i]);
	return (number & rule->when_mask) == rule->when_value;
}

void lowlat_expect_answer(struct lowlat_engine *engine, const struct lowlat_worker *worker,
			  const __u8 *payload, __u32 length, struct lowlat_frame *frame)
{
	struct lowlat_fallbacks *queue = engine->fallbacks;
	struct lowlat_pending *pending = pending_at(queue, queue->end);
	__u32 from = lowlat_min(queue->rule.copy_from, length);

	if (!wants_answer(queue, payload, length))
		return;
	pending->origin = engine->drained_at;
	pending->sequence = worker->rx.head - 1;
	pending->frame = engine->next_frame - 1;
	pending->position = engine->hsb.position;
	pending->copied = lowlat_min(queue->rule.copy_length, length - from);
	pending->worker = worker->index;
	pending->answered = false;
	memcpy(pending->copy, payload + from, pending->copied);
	if (frame) {
		frame->fallback = LOWLAT_FALLBACK_QUEUED;
		frame->fallback_place = queue->end;
	}
	queue->end++;
}

void lowlat_drop_overrun_copies(struct lowlat_engine *engine)
{
	struct lowlat_fallbacks *queue = engine->fallbacks;
	__u32 newest = lowlat_min(engine->overrun.behind, queue->end - queue->oldest);

	for (; newest; newest--) {
		struct lowlat_pending *pending = pending_at(queue, queue->end - newest);

		/* The frames that waited in the CQ together have one origin. */
		if (pending->origin != engine->drained_at)
			continue;
		if (engine->hsb.position - pending->position >= engine->overrun.distance)
			pending->copied = 0;
	}
}

/* Takes a frame off the queue, and tells its record, if it still has one. */
static void end_wait(struct lowlat_engine *engine, __u32 place, enum lowlat_fallback_state outcome)
{
	struct lowlat_fallbacks *queue = engine->fallbacks;
	struct lowlat_pending *pending = pending_at(queue, place);
	struct lowlat_frame *frame = frame_at(&engine->workers[pending->worker], pending->sequence);

	pending->answered = true;
	if (place == queue->oldest)
		queue->oldest++;
	if (frame->fallback == LOWLAT_FALLBACK_QUEUED && frame->fallback_place == place)
		frame->fallback = outcome;
}

void lowlat_forget_fallbacks(struct lowlat_engine *engine)
{
	while (engine->fallbacks->oldest != engine->fallbacks->end)
		end_wait(engine, engine->fallbacks->oldest, LOWLAT_NO_FALLBACK);
}

/* Memory that the NIC can read, for the burst's next send; or NULL while it still reads all. */
static __u8 *take_slot(struct lowlat_engine *engine, const struct burst *burst)
{
	struct lowlat_fallbacks *queue = engine->fallbacks;
	const struct lowlat_send_queue *sq = &engine->nic.sq;
	__u32 slot = queue->next_slot;
	__u32 next_send = nic_next_send(&engine->nic, burst);

	if (queue->slot_busy_until[slot] - sq->completed - 1 < next_send - sq->completed - 1)
		return NULL;
	queue->slot_busy_until[slot] = next_send;
	queue->next_slot = (slot + 1) % LOWLAT_FALLBACK_SLOTS;
	return memory_at(engine,
			 engine->layout.fallback_offset + slot * engine->layout.fallback_stride);
}

bool lowlat_send_fallbacks(struct lowlat_engine *engine, __u64 now)
{
	struct lowlat_fallbacks *queue = engine->fallbacks;
	const struct lowlat_fallback *rule = &queue->rule;
	struct lowlat_nic *nic = &engine->nic;
	__u32 room = nic_send_room(nic, nic->kind, engine->settings.batch);
	bool pins = rule->length > nic->max_inline;
	struct burst burst = { 0 };
	__u32 place;

	for (; room && fallback_is_due(engine, now, &place); room--) {
		const struct lowlat_pending *pending = pending_at(queue, place);
		__u8 *payload = pins ? take_slot(engine, &burst) : queue->built[burst.written];
		struct lowlat_send_request send = { .payload = payload, .length = rule->length };

		if (!payload)
			break;
		memcpy(payload, rule->payload, rule->length);
		memcpy(payload + rule->copy_to, pending->copy, pending->copied);
		end_wait(engine, place, LOWLAT_FALLBACK_SENT);
		if (!nic_send(nic, nic->kind, &burst, &send, pins, 0))
			break;
		if (engine->tap)
			tap_note(engine, (struct lowlat_feed_entry){
				.kind = LOWLAT_PACKET_FALLBACK,
				.length = rule->length,
				.frame = pending->frame,
			}, payload);
	}
	if (!burst.written)
		return false;

	end_burst(engine, nic->kind, &burst, 0);
	lowlat_count(engine->stats, LOWLAT_C_TX_FALLBACKS, burst.posted);
	return true;
}

bool lowlat_engine_has_fallback(const struct lowlat_engine *engine,
				const struct lowlat_fallback *rule)
{
	if (!rule || !engine->fallbacks)
		return !rule && !engine->fallbacks;
	return !memcmp(rule, &engine->fallbacks->rule, sizeof(*rule));
}

/* Leaves the queue empty, and no slot in use. */
static void send_all_fallbacks(struct lowlat_engine *engine)
{
	const struct lowlat_fallbacks *queue = engine->fallbacks;
	const struct lowlat_send_queue *sq = &engine->nic.sq;
	__u32 naps = MOST_FLUSH_NAPS;

	while (engine->connected && !engine->faulted &&
	       (queue->oldest != queue->end || sq->signalled != sq->completed)) {
		if (lowlat_send_fallbacks(engine, ~0ULL) || lowlat_reap_sends(engine))
			continue;
		if (!naps--)
			break;
		lowlat_os_nap(engine->os);
	}
	lowlat_forget_fallbacks(engine);
}

void lowlat_engine_swap_fallback(struct lowlat_engine *engine, const struct lowlat_fallback *rule,
				 void **memory)
{
	struct lowlat_fallbacks *queue = engine->fallbacks;

	if (!rule || !queue || rule->copy_from != queue->rule.copy_from ||
	    rule->copy_length != queue->rule.copy_length) {
		if (queue)
			send_all_fallbacks(engine);
		engine->fallbacks = *memory;
		*memory = queue;
		queue = engine->fallbacks;
	}
	if (!rule)
		return;
	queue->mask = capacity_of(engine) - 1;
	queue->entry_size = entry_size_of(rule);
	queue->when_length = bytes_under(rule->when_mask);
	queue->rule = *rule;
}
