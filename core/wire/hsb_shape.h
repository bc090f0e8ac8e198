/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * How a frame on the hsb wire is cut into packets. A completion gives only the length of the last
 * packet, here called the tail. Every packet before it has one size, which the wire never tells.
 */
#ifndef LOWLAT_CORE_HSB_SHAPE_H
#define LOWLAT_CORE_HSB_SHAPE_H

#include "core/ring/layout.h"

struct lowlat_hsb_shape {
	__u32 frame_size;		/* of a whole frame, which fills its slot */
	bool metadata;			/* it follows the frame, in the tail */
	struct lowlat_packet_sizes sizes;
};

bool lowlat_hsb_tail_fits(const struct lowlat_hsb_shape *shape, __u32 tail);

/* How many packets of @size bytes make a whole frame, or 0 if they would leave another @tail. */
__u32 lowlat_hsb_packets_of_size(const struct lowlat_hsb_shape *shape, __u32 size, __u32 tail);

/* With nothing to go by but @tail: the packets of a whole frame of a likely size, or else 1. */
__u32 lowlat_hsb_guess_packets(const struct lowlat_hsb_shape *shape, __u32 tail);

__u32 lowlat_hsb_most_packets(const struct lowlat_hsb_shape *shape);

/*
 * The length of a frame of so many @packets, or 0 if it cannot have that many. With metadata it is
 * the whole size, since the metadata itself tells the rest.
 */
__u32 lowlat_hsb_length_of(const struct lowlat_hsb_shape *shape, __u32 packets, __u32 tail);

#endif
