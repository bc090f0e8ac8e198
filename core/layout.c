// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "hsb.h"
#include "layout.h"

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

bool lowlat_settings_valid(const struct lowlat_settings *settings)
{
	bool hsb = settings->wire == LOWLAT_WIRE_HSB;
	const __u64 *reserved = settings->reserved;

	if (!hsb && settings->wire != LOWLAT_WIRE_LOOP)
		return false;
	if (settings->flags & ~(hsb ? LOWLAT_SETTING_REFLECT : 0))
		return false;
	if (reserved[0] || reserved[1] || reserved[2] || reserved[3])
		return false;
	if (settings->budget_ns && settings->idle_ns != LOWLAT_IDLE_NEVER)
		return false;
	return settings->slots >= 1 &&
	       settings->slots <= (hsb ? LOWLAT_MAX_HSB_SLOTS : LOWLAT_MAX_SLOTS) &&
	       settings->slot_size >= 1 && settings->slot_size <= LOWLAT_MAX_SLOT_SIZE &&
	       settings->batch >= 1 && settings->batch <= LOWLAT_MAX_BATCH;
}

void lowlat_layout_plan(struct lowlat_layout *layout, const struct lowlat_settings *settings,
			__u32 page_size)
{
	struct lowlat_ring_pair *pair = &layout->pair;
	bool loop = settings->wire == LOWLAT_WIRE_LOOP;
	__u64 end = sizeof(struct lowlat_control);
	__u64 descriptors = 2;
	__u64 slot_bytes;

	while (descriptors < settings->slots)
		descriptors *= 2;

	memset(layout, 0, sizeof(*layout));
	layout->cell_size = sizeof(struct lowlat_rx_cell);
	if (settings->slot_size > LOWLAT_INLINE_ROOM &&
	    settings->slot_size <= LOWLAT_WIDE_CELL - sizeof(struct lowlat_rx_descriptor))
		layout->cell_size = LOWLAT_WIDE_CELL;
	pair->descriptors = descriptors;
	pair->slots = settings->slots;
	pair->slot_size = settings->slot_size;
	pair->slot_stride = align_up(settings->slot_size,
				     loop ? sizeof(struct lowlat_rx_cell) : LOWLAT_HSB_ALIGNMENT);
	slot_bytes = (__u64)pair->slots * pair->slot_stride;

	pair->rx_progress_offset = offsetof(struct lowlat_control, rx_progress);
	pair->tx_progress_offset = offsetof(struct lowlat_control, tx_progress);
	pair->kick_offset = offsetof(struct lowlat_control, kick);
	pair->release_offset = offsetof(struct lowlat_control, release);
	pair->wait_offset = offsetof(struct lowlat_control, wait);
	pair->rx_marks_offset = place(&end, descriptors * sizeof(__u32), LOWLAT_LINE_SIZE);
	pair->tx_descriptors_offset = place(&end, descriptors * layout->cell_size, LOWLAT_LINE_SIZE);
	pair->rx_descriptors_offset = place(&end, descriptors * layout->cell_size, LOWLAT_LINE_SIZE);
	pair->tx_slots_offset = place(&end, slot_bytes, LOWLAT_LINE_SIZE);
	pair->rx_slots_offset = loop ? pair->tx_slots_offset : place(&end, slot_bytes, page_size);
	layout->size = align_up(end, page_size);
}
