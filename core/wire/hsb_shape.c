// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "core/wire/hsb_shape.h"

#define LIKELY_SIZES	3

/* With this many packets before the tail, a short frame seldom looks whole by chance. */
#define MANY_PACKETS	16

/* What a board that was built for an MTU of 4096 sends, on any link that has at least that. */
#define JUMBO_PACKET_SIZE	3968

/* In order of likelihood. A size that is not known is 0. */
static __u32 likely_size(const struct lowlat_hsb_shape *shape, __u32 rank)
{
	if (rank == 0)
		return shape->sizes.programmed;
	return rank == 1 ? LOWLAT_USUAL_PACKET_SIZE : shape->sizes.link;
}

static __u32 packets_for(__u32 bytes, __u32 size)
{
	return (bytes + size - 1) / size;
}

/* From a slot's first byte to the last that a whole frame writes. */
static __u32 span_of(const struct lowlat_hsb_shape *shape)
{
	if (!shape->metadata)
		return shape->frame_size;
	return packets_for(shape->frame_size, LOWLAT_HSB_ALIGNMENT) * LOWLAT_HSB_ALIGNMENT +
	       LOWLAT_METADATA_SIZE;
}

/* An FPGA sends metadata in a packet of its own. Software senders pad the data and append it. */
bool lowlat_hsb_tail_fits(const struct lowlat_hsb_shape *shape, __u32 tail)
{
	if (shape->metadata && (!tail || tail % LOWLAT_HSB_ALIGNMENT))
		return false;
	return tail <= span_of(shape);
}

__u32 lowlat_hsb_packets_of_size(const struct lowlat_hsb_shape *shape, __u32 size, __u32 tail)
{
	__u32 packets;

	if (!size)
		return 0;
	if (shape->metadata && tail == LOWLAT_METADATA_SIZE)
		return packets_for(shape->frame_size, size) + 1;
	packets = packets_for(span_of(shape), size);
	return (packets - 1) * size + tail == span_of(shape) ? packets : 0;
}

__u32 lowlat_hsb_guess_packets(const struct lowlat_hsb_shape *shape, __u32 tail)
{
	__u32 rank, packets = 0;

	for (rank = 0; rank < LIKELY_SIZES && !packets; rank++)
		packets = lowlat_hsb_packets_of_size(shape, likely_size(shape, rank), tail);
	return packets ? packets : 1;
}

__u32 lowlat_hsb_most_packets(const struct lowlat_hsb_shape *shape)
{
	return packets_for(span_of(shape), LOWLAT_HSB_ALIGNMENT);
}

/* If the packets before the tail have @size bytes; 0 if they cannot. */
static __u32 length_with(const struct lowlat_hsb_shape *shape, __u32 size, __u32 packets,
			 __u32 tail)
{
	__u64 length = (__u64)(packets - 1) * size + tail;

	return size && tail <= size && length <= shape->frame_size ? length : 0;
}

static bool is_whole_at_some_size(const struct lowlat_hsb_shape *shape, __u32 packets, __u32 tail)
{
	__u32 size = (shape->frame_size - tail) / (packets - 1);

	return !(size % LOWLAT_HSB_ALIGNMENT) && size <= LOWLAT_MAX_PACKET_SIZE &&
	       length_with(shape, size, packets, tail) == shape->frame_size;
}

__u32 lowlat_hsb_length_of(const struct lowlat_hsb_shape *shape, __u32 packets, __u32 tail)
{
	__u32 rank, length, short_length = 0;

	if (shape->metadata)
		return packets <= lowlat_hsb_most_packets(shape) ? shape->frame_size : 0;
	if (packets == 1 || !tail)
		return tail;

	length = length_with(shape, shape->sizes.programmed, packets, tail);
	if (length)
		return length;
	for (rank = 0; rank < LIKELY_SIZES; rank++) {
		length = length_with(shape, likely_size(shape, rank), packets, tail);
		if (length == shape->frame_size)
			return length;
		if (!short_length)
			short_length = length;
	}
	if (shape->sizes.link >= JUMBO_PACKET_SIZE &&
	    length_with(shape, JUMBO_PACKET_SIZE, packets, tail) == shape->frame_size)
		return shape->frame_size;
	if ((!short_length || packets > MANY_PACKETS) &&
	    is_whole_at_some_size(shape, packets, tail))
		return shape->frame_size;
	return short_length;
}
