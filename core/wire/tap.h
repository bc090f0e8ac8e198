/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The tap of an hsb channel. A turn only notes its packets, and copies them after the doorbell. */
#ifndef LOWLAT_CORE_TAP_H
#define LOWLAT_CORE_TAP_H

#include "core/engine.h"
#include "core/ring/feed.h"

struct lowlat_noted_packet {
	struct lowlat_feed_entry head;
	const __u8 *payload;
};

struct lowlat_tap {
	struct lowlat_feed feed;
	__u32 count;
	struct lowlat_noted_packet noted[2 * LOWLAT_MAX_BATCH];
};

/* The bytes of shared memory for a tap. 0 if the channel can have none, or not of that length. */
__u64 lowlat_tap_size(const struct lowlat_settings *settings, __u32 snap_length);

/* @memory is zeroed. */
void lowlat_tap_init(struct lowlat_tap *tap, void *memory, const struct lowlat_settings *settings,
		     __u32 snap_length);

/* Copies what was noted. A packet with no time of its own gets @now. */
void lowlat_tap_flush(struct lowlat_tap *tap, __u64 now);

static inline void tap_note(struct lowlat_engine *engine, struct lowlat_feed_entry head,
			    const __u8 *payload)
{
	struct lowlat_noted_packet *packet = &engine->tap->noted[engine->tap->count++];

	packet->head = head;
	packet->payload = payload;
}

#endif
