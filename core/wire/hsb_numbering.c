// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <lowlat/abi/memory.h>

#include "core/wire/hsb_numbering.h"

/* Up to this many frames, a forward step of the PSN is believed without other evidence. */
#define PLAUSIBLE_LOSS		4096

/* A reset zeroes both counters; the first frames after it may themselves be lost. */
#define JUST_AFTER_RESET	256

/* With frames of this many packets, a modest loss can wrap the 20 bits of the PSN. */
#define LONG_FRAME_PACKETS	128
#define MOST_LAPS_SOUGHT	32
#define LARGEST_PACKET		4096

/* A frame has several packets if the rest of it, before the last, is whole packets. */
static bool is_last_of_many(const struct lowlat_hsb *hsb, __u32 tail)
{
	if (hsb->metadata)
		return tail == LOWLAT_METADATA_SIZE;
	return tail && tail < hsb->frame_size && !((hsb->frame_size - tail) % LOWLAT_HSB_ALIGNMENT);
}

/* The packet size is the FPGA's secret, so learn it from how both counters move. */
static void learn_packets_per_frame(struct lowlat_hsb *hsb, __u32 packets, __u32 page_step)
{
	__u32 known = hsb->packets_per_frame;
	__u32 most = hsb->frame_size / LOWLAT_HSB_ALIGNMENT + 2;

	if (known > 1 && !(packets % known) &&
	    packets / known % hsb->pages == page_step % hsb->pages)
		return;
	if (!(packets % page_step) && packets / page_step <= most)
		hsb->packets_per_frame = packets / page_step;
}

/* A reset in the upper half of the PSN's range looks like a long step forward. */
static bool is_restart(const struct lowlat_hsb *hsb, __u32 psn, __u32 page, __u32 frames,
		       bool pages_agree)
{
	__u32 since_zero = psn / hsb->packets_per_frame;
	bool near_zero = psn < lowlat_hsb_last_psn(hsb) && since_zero < JUST_AFTER_RESET;

	if (frames > PLAUSIBLE_LOSS)
		return near_zero || !pages_agree;
	return near_zero && !pages_agree && page == since_zero % hsb->pages;
}

/* How many packets a frame has if they are of @size bytes, or 0 if its @tail rules that out. */
static __u32 packets_of_size(const struct lowlat_hsb *hsb, __u32 size, __u32 tail)
{
	__u32 packets = (hsb->frame_size + size - 1) / size;

	if (hsb->metadata)
		return packets + 1;
	return hsb->frame_size - (packets - 1) * size == tail ? packets : 0;
}

/* The fewest frames of @per_frame packets that move both counters just so, or 0. */
static __u32 frames_that_fit(const struct lowlat_hsb *hsb, __u32 per_frame, __u32 packets,
			     __u32 page_step)
{
	__u32 laps, frames = page_step;

	if (per_frame < LONG_FRAME_PACKETS)
		return 0;
	for (laps = 0; laps < MOST_LAPS_SOUGHT && frames <= PLAUSIBLE_LOSS; laps++) {
		if (!((frames * per_frame - packets) & LOWLAT_HSB_PSN_MASK))
			return frames;
		frames += hsb->pages;
	}
	return 0;
}

static __u32 long_frames_since_last(struct lowlat_hsb *hsb, __u32 packets, __u32 page_step,
				    __u32 tail)
{
	__u32 size, fewest = 0;

	if (hsb->packets_per_frame > 1)
		return frames_that_fit(hsb, hsb->packets_per_frame, packets, page_step);
	for (size = LOWLAT_HSB_ALIGNMENT; size <= LARGEST_PACKET; size += LOWLAT_HSB_ALIGNMENT) {
		__u32 per_frame = packets_of_size(hsb, size, tail);
		__u32 frames = frames_that_fit(hsb, per_frame, packets, page_step);

		if (frames && (!fewest || frames < fewest)) {
			fewest = frames;
			hsb->packets_per_frame = per_frame;
		}
	}
	return fewest;
}

/* Returns how many frames on from the last this one is, or 0 if the numbering restarted. */
static __u32 frames_since_last(struct lowlat_hsb *hsb, __u32 psn, __u32 page, __u32 page_step,
			       __u32 tail)
{
	__u32 packets = (psn - lowlat_hsb_last_psn(hsb)) & LOWLAT_HSB_PSN_MASK;
	bool many = is_last_of_many(hsb, tail) && page < hsb->pages;
	__u32 frames = many ? long_frames_since_last(hsb, packets, page_step, tail) : 0;

	if (frames)
		return frames;
	if (!packets || packets > LOWLAT_HSB_PSN_MASK / 2)
		return 0;
	if (many)
		learn_packets_per_frame(hsb, packets, page_step);

	frames = (packets + hsb->packets_per_frame - 1) / hsb->packets_per_frame;
	if (is_restart(hsb, psn, page, frames, frames % hsb->pages == page_step % hsb->pages))
		return 0;
	return frames;
}

struct lowlat_hsb_surprise lowlat_hsb_explain(struct lowlat_hsb *hsb, __u32 immediate, __u32 tail)
{
	struct lowlat_hsb_surprise surprise = { 0 };
	__u32 last_page = lowlat_hsb_last_page(hsb);
	__u32 page = lowlat_hsb_page(immediate);
	__u32 psn = lowlat_hsb_psn(immediate);
	bool many = is_last_of_many(hsb, tail);
	__u32 page_step = 1;
	__u32 frames = 1;

	surprise.invalid = page >= hsb->pages || (hsb->metadata ? !many : tail > hsb->frame_size);
	if (!hsb->started || (!many && !surprise.invalid))
		hsb->packets_per_frame = 1;

	if (hsb->started) {
		/* From 1 to a whole lap: the same page again has been overwritten. */
		if (page < hsb->pages)
			page_step = (page + hsb->pages - last_page - 1) % hsb->pages + 1;
		frames = frames_since_last(hsb, psn, page, page_step, tail);
		surprise.resync = !frames;
		surprise.lost = frames ? frames - 1 : 0;
	}

	hsb->started = true;
	hsb->position += frames > page_step ? frames : page_step;
	hsb->length = many ? hsb->frame_size : tail;
	hsb->expected_tail = surprise.invalid ? 0 : tail;
	hsb->step = hsb->packets_per_frame << LOWLAT_HSB_PAGE_BITS | 1;
	lowlat_hsb_accept(hsb, psn, page < hsb->pages ? page : (last_page + frames) % hsb->pages);
	return surprise;
}
