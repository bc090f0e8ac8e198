/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The tap of an hsb channel. A turn only notes its packets, and copies them after the doorbell. */
#ifndef LOWLAT_CORE_TAP_H
#define LOWLAT_CORE_TAP_H

#include "core/engine.h"
#include "core/ring/feed.h"

#define LOWLAT_TAP_WAIT_NS	4000

struct lowlat_noted_packet {
	struct lowlat_feed_entry head;
	const __u8 *payload;
};

struct lowlat_tap {
	struct lowlat_feed feed;
	__u32 count;
	struct lowlat_noted_packet noted[2 * LOWLAT_MAX_BATCH + 1];	/* + 1: a lone frame */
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

/*
 * To read a frame now would pull its cache lines away from the client that is about to read them.
 * So a lone frame is copied after its reply's doorbell, or when the wait is up. With only one slot
 * it is copied at once, since the next frame would overwrite it.
 */
static inline void tap_end_turn(struct lowlat_engine *engine, __u64 now)
{
	struct lowlat_tap *tap = engine->tap;

	if (!tap || !tap->count)
		return;
	if (tap->count > 1 || now - tap->noted[0].head.time_ns >= LOWLAT_TAP_WAIT_NS ||
	    engine->settings.slots == 1)
		lowlat_tap_flush(tap, now);
}

/* Copies a lone frame now, before the poller sleeps or the control plane frees its slot. */
static inline void tap_stop_waiting(struct lowlat_engine *engine)
{
	if (engine->tap)
		lowlat_tap_flush(engine->tap, engine->polled_at);
}

#endif
