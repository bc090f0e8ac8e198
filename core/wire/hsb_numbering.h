/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * Follows a Holoscan Sensor Bridge's numbering. A frame's last packet has an immediate with the
 * page, which counts frames, and the low bits of the PSN, which counts packets.
 */
#ifndef LOWLAT_CORE_HSB_NUMBERING_H
#define LOWLAT_CORE_HSB_NUMBERING_H

#include "core/wire/hsb_shape.h"

#define LOWLAT_HSB_PAGE_BITS	12
#define LOWLAT_HSB_PAGE_MASK	((1U << LOWLAT_HSB_PAGE_BITS) - 1)
#define LOWLAT_HSB_PSN_MASK	((1U << 20) - 1)

struct lowlat_hsb {
	__u32 expected;			/* the immediate of the next frame, if none is lost */
	__u32 expected_tail;		/* and its last packet's length; 0 before the first */
	__u32 length;			/* of the latest frame */
	__u32 packets_per_frame;	/* the PSN's step to the next frame */
	__u32 pages;
	__u32 position;			/* slots that the FPGA has passed; wraps */
	__u32 guessed_at;		/* equals "position" while no step has shown the packets */
	bool started;
	bool page_only;			/* the immediate has no PSN */
	struct lowlat_hsb_shape shape;
};

/* What was odd about a frame. */
struct lowlat_hsb_surprise {
	__u32 lost;
	bool resync;
	bool invalid;			/* it names no slot, or does not fit one */
};

static inline __u32 lowlat_hsb_page(__u32 immediate)
{
	return immediate & LOWLAT_HSB_PAGE_MASK;
}

static inline __u32 lowlat_hsb_psn(__u32 immediate)
{
	return immediate >> LOWLAT_HSB_PAGE_BITS;
}

static inline __u32 lowlat_hsb_last_page(const struct lowlat_hsb *hsb)
{
	__u32 next_page = lowlat_hsb_page(hsb->expected);

	return (next_page ? next_page : hsb->pages) - 1;
}

static inline __u32 lowlat_hsb_last_psn(const struct lowlat_hsb *hsb)
{
	return lowlat_hsb_psn(hsb->expected - (hsb->packets_per_frame << LOWLAT_HSB_PAGE_BITS));
}

static inline void lowlat_hsb_accept(struct lowlat_hsb *hsb, __u32 psn, __u32 page)
{
	__u32 next_page = page + 1 == hsb->pages ? 0 : page + 1;

	hsb->expected = (psn + hsb->packets_per_frame) << LOWLAT_HSB_PAGE_BITS | next_page;
}

/* The next frame sets a new baseline, and may land on any page. */
static inline void lowlat_hsb_forget(struct lowlat_hsb *hsb)
{
	hsb->started = false;
	hsb->expected_tail = 0;
	hsb->position += hsb->pages;
}

/* The next frame's length is worked out afresh. */
static inline void lowlat_hsb_set_packet_sizes(struct lowlat_hsb *hsb,
					       struct lowlat_packet_sizes sizes)
{
	hsb->shape.sizes = sizes;
	hsb->expected_tail = 0;
}

/* Takes a frame that simply follows the last. If it returns false, call lowlat_hsb_explain(). */
static inline bool lowlat_hsb_follows(struct lowlat_hsb *hsb, __u32 immediate, __u32 tail)
{
	if (unlikely(immediate != hsb->expected || tail != hsb->expected_tail || !tail))
		return false;
	hsb->position++;
	lowlat_hsb_accept(hsb, lowlat_hsb_psn(immediate), lowlat_hsb_page(immediate));
	return true;
}

struct lowlat_hsb_surprise lowlat_hsb_explain(struct lowlat_hsb *hsb, __u32 immediate, __u32 tail);

#endif
