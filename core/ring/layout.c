// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "core/nic/work.h"
#include "core/ring/layout.h"

#define LEAST_HSB_RECEIVES	1024

/* Receives that stay posted while the ring is full. */
#define UD_RESERVE		32

static __u64 align_up(__u64 value, __u64 alignment)
{
	return (value + alignment - 1) & ~(alignment - 1);
}

/* Returns where a part of @size bytes starts, and moves @end past it. */
static __u64 place(__u64 *end, __u64 size, __u64 alignment)
{
	__u64 start = align_up(*end, alignment);

	*end = start + size;
	return start;
}

static __u64 power_of_two_from(__u64 least)
{
	__u64 power = 2;

	while (power < least)
		power *= 2;
	return power;
}

static __u32 least_hsb_stride(const struct lowlat_settings *settings)
{
	return align_up(settings->slot_size, LOWLAT_HSB_ALIGNMENT) +
	       (settings->flags & LOWLAT_SETTING_METADATA ? LOWLAT_METADATA_SIZE : 0);
}

static bool stride_valid(const struct lowlat_settings *settings)
{
	return settings->wire == LOWLAT_WIRE_HSB && !(settings->stride % LOWLAT_HSB_ALIGNMENT) &&
	       settings->stride >= least_hsb_stride(settings) &&
	       settings->stride <= LOWLAT_MAX_STRIDE;
}

static bool reserved_is_zero(struct lowlat_settings settings)
{
	const __u64 *reserved = settings.reserved;

	settings.stride = 0;
	settings.workers = 0;
	settings.deadline_ns = 0;
	settings.steer_offset = 0;
	settings.steer_length = 0;
	return !reserved[0] && !reserved[1] && !reserved[2] && !reserved[3];
}

static bool workers_valid(const struct lowlat_settings *settings)
{
	if (settings->wire != LOWLAT_WIRE_HSB || settings->flags & LOWLAT_SETTING_REFLECT)
		return settings->workers <= 1 && !settings->steer_offset && !settings->steer_length;
	return settings->workers <= lowlat_min(settings->slots, LOWLAT_MAX_WORKERS) &&
	       settings->steer_length <= LOWLAT_MAX_STEER_LENGTH &&
	       (__u64)settings->steer_offset + settings->steer_length <= settings->slot_size;
}

bool lowlat_settings_valid(const struct lowlat_settings *settings)
{
	__u32 most_slots = LOWLAT_MAX_SLOTS, largest_slot = LOWLAT_MAX_SLOT_SIZE;
	__u32 flags = LOWLAT_SETTING_REFLECT;

	switch (settings->wire) {
	case LOWLAT_WIRE_HSB:
		flags |= LOWLAT_SETTING_METADATA | LOWLAT_SETTING_PAGE_NUMBERING;
		flags |= settings->flags & LOWLAT_SETTING_DIRECT_ON ? LOWLAT_SETTING_DIRECT_ON :
								      LOWLAT_SETTING_DIRECT_OFF;
		most_slots = LOWLAT_MAX_HSB_SLOTS;
		break;
	case LOWLAT_WIRE_LOOP:
		flags = 0;
		break;
	case LOWLAT_WIRE_UD:
		largest_slot = LOWLAT_MAX_DATAGRAM;
		break;
	case LOWLAT_WIRE_RC:
		break;
	default:
		return false;
	}
	if (settings->flags & ~flags || !reserved_is_zero(*settings) || !workers_valid(settings))
		return false;
	if (settings->stride && !stride_valid(settings))
		return false;
	if ((settings->budget_ns || settings->deadline_ns) &&
	    settings->idle_ns != LOWLAT_IDLE_NEVER)
		return false;
	if (settings->deadline_ns &&
	    (settings->wire != LOWLAT_WIRE_HSB || settings->flags & LOWLAT_SETTING_REFLECT))
		return false;
	return settings->slots >= 1 && settings->slots <= most_slots &&
	       settings->slot_size >= 1 && settings->slot_size <= largest_slot &&
	       settings->batch >= 1 && settings->batch <= LOWLAT_MAX_BATCH;
}

static void plan_sizes(struct lowlat_layout *layout, const struct lowlat_settings *settings)
{
	struct lowlat_ring_pair *pair = &layout->pair;
	bool hsb = settings->wire == LOWLAT_WIRE_HSB;

	layout->cell_size = sizeof(struct lowlat_rx_cell);
	if (settings->slot_size > LOWLAT_INLINE_ROOM &&
	    settings->slot_size <= LOWLAT_WIDE_CELL - sizeof(struct lowlat_rx_descriptor))
		layout->cell_size = LOWLAT_WIDE_CELL;
	pair->descriptors = power_of_two_from(settings->slots);
	pair->slots = settings->slots;
	pair->rx_slots = settings->slots + (settings->wire == LOWLAT_WIRE_UD ? UD_RESERVE : 0);
	pair->slot_size = settings->slot_size;
	if (hsb)
		pair->slot_stride = settings->stride ?: least_hsb_stride(settings);
	else
		pair->slot_stride = align_up(settings->slot_size, sizeof(struct lowlat_rx_cell));
	if (settings->flags & LOWLAT_SETTING_METADATA)
		pair->metadata_offset = align_up(settings->slot_size, LOWLAT_HSB_ALIGNMENT);

	/* On hsb, deeper than the ring, so that frames beyond it are seen and counted. */
	if (hsb)
		layout->receives = align_up(2 * pair->descriptors, LEAST_HSB_RECEIVES);
	else
		layout->receives = align_up(pair->rx_slots, LOWLAT_REPOST_BATCH);
}

static void plan_datagrams(struct lowlat_layout *layout, __u64 *end)
{
	struct lowlat_ring_pair *pair = &layout->pair;

	pair->tx_addresses_offset =
		place(end, pair->slots * sizeof(struct lowlat_address), LOWLAT_LINE_SIZE);
	pair->rx_envelopes_offset =
		place(end, pair->rx_slots * sizeof(struct lowlat_rx_envelope), LOWLAT_LINE_SIZE);
	/* With no room for it, one long datagram from anybody would fail the queue pair. */
	if (pair->slot_size < LOWLAT_MAX_DATAGRAM)
		layout->spill_offset = place(end, LOWLAT_MAX_DATAGRAM, LOWLAT_LINE_SIZE);
}

void lowlat_layout_plan(struct lowlat_layout *layout, const struct lowlat_settings *settings,
			__u32 page_size)
{
	struct lowlat_ring_pair *pair = &layout->pair;
	__u64 end = sizeof(struct lowlat_control);
	__u64 cell = sizeof(struct lowlat_tx_cell);
	__u64 marks, cells, stride;

	memset(layout, 0, sizeof(*layout));
	plan_sizes(layout, settings);
	marks = pair->descriptors * sizeof(__u32);
	cells = pair->descriptors * layout->cell_size;
	stride = pair->slot_stride;

	pair->rx_progress_offset = offsetof(struct lowlat_control, rx_progress);
	pair->tx_progress_offset = offsetof(struct lowlat_control, tx_progress);
	pair->kick_offset = offsetof(struct lowlat_control, kick);
	pair->release_offset = offsetof(struct lowlat_control, release);
	pair->wait_offset = offsetof(struct lowlat_control, wait);
	pair->rx_marks_offset = place(&end, marks, LOWLAT_LINE_SIZE);
	pair->tx_marks_offset = place(&end, marks, LOWLAT_LINE_SIZE);
	pair->tx_descriptors_offset = place(&end, cells, LOWLAT_LINE_SIZE);
	pair->rx_descriptors_offset = place(&end, cells, LOWLAT_LINE_SIZE);
	/* Whole pages, so that each worker can register its memory with a device. */
	if (settings->workers > 1) {
		layout->worker_stride = align_up(end, page_size);
		end = settings->workers * layout->worker_stride;
	}
	if (settings->wire == LOWLAT_WIRE_UD)
		plan_datagrams(layout, &end);
	pair->tx_slots_offset = place(&end, pair->slots * stride, LOWLAT_LINE_SIZE);
	if (settings->wire == LOWLAT_WIRE_HSB) {
		layout->fallback_stride =
			align_up(lowlat_min(pair->slot_size, LOWLAT_MAX_FALLBACK), cell);
		layout->fallback_offset =
			place(&end, LOWLAT_FALLBACK_SLOTS * layout->fallback_stride, cell);
	}
	pair->rx_slots_offset = pair->tx_slots_offset;
	if (settings->wire != LOWLAT_WIRE_LOOP)
		pair->rx_slots_offset = place(&end, pair->rx_slots * stride, page_size);
	layout->size = align_up(end, page_size);
}

struct lowlat_ring_pair lowlat_layout_pair(const struct lowlat_layout *layout, __u32 index,
					   __u32 workers)
{
	struct lowlat_ring_pair pair = layout->pair;
	__u64 header_offset = index * layout->worker_stride;
	__u32 first_slot = index * pair.slots / workers;

	pair.slots = (index + 1) * pair.slots / workers - first_slot;
	pair.tx_slots_offset += (__u64)first_slot * pair.slot_stride - header_offset;
	pair.rx_slots_offset -= header_offset;
	return pair;
}
