/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Where each part of a channel's memory lies. */
#ifndef LOWLAT_CORE_LAYOUT_H
#define LOWLAT_CORE_LAYOUT_H

#include <lowlat/abi/memory.h>

#include "core/os.h"

#define LOWLAT_INLINE_ROOM	32

/* On hsb, strides and every packet of a frame but the last, are multiples of this. */
#define LOWLAT_HSB_ALIGNMENT	128

/*
 * A cell this wide holds a small slot's whole payload. Its second half is for tagged words,
 * and for sends on hsb.
 */
#define LOWLAT_WIDE_CELL	128

/* For fallbacks that are too long to be sent inline. */
#define LOWLAT_FALLBACK_SLOTS	8

struct lowlat_rx_cell {
	struct lowlat_rx_descriptor descriptor;
	__u8 payload[LOWLAT_INLINE_ROOM];
};

struct lowlat_tx_cell {
	struct lowlat_tx_descriptor descriptor;
	__u8 payload[LOWLAT_INLINE_ROOM];
};

#define LOWLAT_OWN_LINE		__attribute__((__aligned__(LOWLAT_LINE_SIZE)))

/* The start of a worker's memory. Clients find these parts by offset, so their order may change. */
struct lowlat_control {
	struct lowlat_header header;
	struct lowlat_ring_pair pair;
	struct lowlat_status_line status LOWLAT_OWN_LINE;
	struct lowlat_rx_progress_line rx_progress LOWLAT_OWN_LINE;
	struct lowlat_tx_progress_line tx_progress LOWLAT_OWN_LINE;
	struct lowlat_kick_line kick LOWLAT_OWN_LINE;
	struct lowlat_release_line release LOWLAT_OWN_LINE;
	struct lowlat_wait_line wait LOWLAT_OWN_LINE;
};

struct lowlat_layout {
	struct lowlat_ring_pair pair;	/* the first worker's, but with all the TX slots */
	__u64 size;
	__u64 worker_stride;		/* from one worker's header to the next */
	__u64 cell_size;
	__u64 spill_offset;		/* ud: where the excess of a datagram lands, or 0 */
	__u64 fallback_offset;		/* hsb: LOWLAT_FALLBACK_SLOTS of "fallback_stride" bytes */
	__u32 fallback_stride;
	__u32 receives;			/* how many a port should be able to hold */
};

static inline __u32 lowlat_worker_count(const struct lowlat_settings *settings)
{
	return settings->workers ? settings->workers : 1;
}

bool lowlat_settings_valid(const struct lowlat_settings *settings);

/* The settings must be valid. RX slots start on a page, so that they can be registered alone. */
void lowlat_layout_plan(struct lowlat_layout *layout, const struct lowlat_settings *settings,
			__u32 page_size);

/* The ring pair of the worker numbered @index, with offsets that count from its own header. */
struct lowlat_ring_pair lowlat_layout_pair(const struct lowlat_layout *layout, __u32 index,
					   __u32 workers);

#endif
