// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "core/wire/tap.h"

/* With frames of 64 bytes every 10 us, a recorder may pause for 0.6 s. */
#define TAP_BYTES	(16U << 20)

static struct lowlat_feed_header plan(const struct lowlat_settings *settings, __u32 snap_length,
				      __u64 *size)
{
	*size = LOWLAT_LINE_SIZE;
	return feed_plan(size, lowlat_min(snap_length, settings->slot_size), TAP_BYTES);
}

__u64 lowlat_tap_size(const struct lowlat_settings *settings, __u32 snap_length)
{
	__u64 size = 0;

	if (settings->wire == LOWLAT_WIRE_HSB && snap_length <= LOWLAT_MAX_SNAP_LENGTH)
		plan(settings, snap_length, &size);
	return size;
}

void lowlat_tap_init(struct lowlat_tap *tap, void *memory, const struct lowlat_settings *settings,
		     __u32 snap_length)
{
	__u64 size;
	struct lowlat_feed_header header = plan(settings, snap_length, &size);

	memcpy(memory, &header, sizeof(header));
	tap->feed = feed_open(memory, header);
	tap->count = 0;
}

void lowlat_tap_flush(struct lowlat_tap *tap, __u64 now)
{
	__u32 i;

	for (i = 0; i < tap->count; i++) {
		struct lowlat_noted_packet *packet = &tap->noted[i];

		if (!packet->head.time_ns)
			packet->head.time_ns = now;
		feed_write(&tap->feed, &packet->head, packet->payload);
	}
	tap->count = 0;
}
