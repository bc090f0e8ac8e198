// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "core/wire/hsb_numbering.h"

/* Up to this many frames, a forward step of the PSN is believed without other evidence. */
#define PLAUSIBLE_LOSS		4096

/* A reset zeroes both counters; the first frames after it may themselves be lost. */
#define JUST_AFTER_RESET	256

/* With frames of this many packets, a modest loss can wrap the 20 bits of the PSN. */
#define LONG_FRAME_PACKETS	128
#define MOST_LAPS_SOUGHT	32

/* A frame, and how far the two counters have moved since the frame before. */
struct step {
	__u32 psn;
	__u32 page;
	__u32 tail;
	__u32 packets;
	__u32 pages;			/* 1 to a whole lap: the same page again is overwritten */
};

/* What a step most likely means. */
struct reading {
	__u32 frames;			/* 1 and those lost, or 0 if the numbering restarted */
	__u32 packets;			/* in this frame */
	bool guessed;			/* the step did not show "packets" */
};

static bool pages_agree(const struct lowlat_hsb *hsb, const struct step *step, __u32 frames)
{
	return frames % hsb->pages == step->pages % hsb->pages;
}

static bool has_just_passed_zero(const struct lowlat_hsb *hsb, const struct step *step,
				 __u32 per_frame)
{
	return step->psn < lowlat_hsb_last_psn(hsb) && step->psn / per_frame < JUST_AFTER_RESET;
}

/* Whether the page fits a count from zero, and not the step. */
static bool counts_from_zero(const struct lowlat_hsb *hsb, const struct step *step,
			     struct reading reading)
{
	return has_just_passed_zero(hsb, step, reading.packets) &&
	       step->page == step->psn / reading.packets % hsb->pages &&
	       !pages_agree(hsb, step, reading.frames);
}

/* A reset in the upper half of the PSN's range looks like a long step forward. */
static bool is_restart(const struct lowlat_hsb *hsb, const struct step *step,
		       struct reading reading)
{
	if (reading.frames <= PLAUSIBLE_LOSS)
		return counts_from_zero(hsb, step, reading);
	return has_just_passed_zero(hsb, step, reading.packets) ||
	       !pages_agree(hsb, step, reading.frames);
}

/* The fewest long frames of @per_frame packets that move both counters just so, or 0. */
static __u32 long_frames_that_fit(const struct lowlat_hsb *hsb, const struct step *step,
				  __u32 per_frame)
{
	__u32 laps, frames = step->pages;

	if (per_frame < LONG_FRAME_PACKETS)
		return 0;
	for (laps = 0; laps < MOST_LAPS_SOUGHT && frames <= PLAUSIBLE_LOSS; laps++) {
		if (!((frames * per_frame - step->packets) & LOWLAT_HSB_PSN_MASK))
			return frames;
		frames += hsb->pages;
	}
	return 0;
}

static struct reading read_long_frames(const struct lowlat_hsb *hsb, const struct step *step)
{
	struct reading fewest = { 0, hsb->packets_per_frame };
	__u32 size;

	if (step->tail == hsb->expected_tail)
		fewest.frames = long_frames_that_fit(hsb, step, fewest.packets);
	if (fewest.frames)
		return fewest;
	for (size = LOWLAT_HSB_ALIGNMENT; size <= LOWLAT_MAX_PACKET_SIZE;
	     size += LOWLAT_HSB_ALIGNMENT) {
		__u32 per_frame = lowlat_hsb_packets_of_size(&hsb->shape, size, step->tail);
		__u32 frames = long_frames_that_fit(hsb, step, per_frame);

		if (frames && (!fewest.frames || frames < fewest.frames))
			fewest = (struct reading){ frames, per_frame };
	}
	return fewest;
}

static bool continues_alike(const struct lowlat_hsb *hsb, const struct step *step)
{
	__u32 per_frame = hsb->packets_per_frame;

	/* For a short tail, a guess of one packet is only the lack of a better one. */
	if (per_frame == 1 && hsb->guessed_at == hsb->position &&
	    step->tail < hsb->shape.frame_size)
		return false;
	return step->tail == hsb->expected_tail && !(step->packets % per_frame) &&
	       pages_agree(hsb, step, step->packets / per_frame);
}

/* Whether the frames that the page counted share the packets equally. */
static bool shows_packets(const struct lowlat_hsb *hsb, const struct step *step)
{
	__u32 per_frame = step->packets / step->pages;

	if (step->packets % step->pages)
		return false;
	if (per_frame == 1)
		return true;
	return (step->pages == 1 || step->tail == hsb->expected_tail) &&
	       lowlat_hsb_length_of(&hsb->shape, per_frame, step->tail);
}

static struct reading read_by_guess(const struct step *step, __u32 per_frame)
{
	return (struct reading){ (step->packets + per_frame - 1) / per_frame, per_frame, true };
}

static struct reading read_valid_step(const struct lowlat_hsb *hsb, const struct step *step)
{
	__u32 guess = lowlat_hsb_guess_packets(&hsb->shape, step->tail);
	const struct reading restart = { 0, guess, true };
	struct reading reading = read_long_frames(hsb, step);

	if (reading.frames)
		return reading;
	if (!step->packets || step->packets > LOWLAT_HSB_PSN_MASK / 2)
		return restart;

	if (continues_alike(hsb, step))
		reading.frames = step->packets / reading.packets;
	else if (shows_packets(hsb, step))
		reading = (struct reading){ step->pages, step->packets / step->pages };
	else
		reading = read_by_guess(step,
					step->tail == hsb->expected_tail ? reading.packets : guess);

	/* If the frames differ in length from the guess, only the page has counted them. */
	if (reading.guessed && !counts_from_zero(hsb, step, reading) &&
	    step->packets > step->pages &&
	    step->packets <= (__u64)step->pages * lowlat_hsb_most_packets(&hsb->shape))
		reading.frames = step->pages;
	return is_restart(hsb, step, reading) ? restart : reading;
}

/* Its page or its tail means nothing, so it is taken to be like the frames before. */
static struct reading read_invalid_step(const struct lowlat_hsb *hsb, const struct step *step)
{
	struct reading reading = read_by_guess(step, hsb->packets_per_frame);

	if (step->packets > LOWLAT_HSB_PSN_MASK / 2 || is_restart(hsb, step, reading))
		reading.frames = 0;
	return reading;
}

static struct reading read_step(const struct lowlat_hsb *hsb, const struct step *step, bool invalid)
{
	if (!hsb->started || hsb->page_only)
		return (struct reading){
			.frames = step->pages,
			.packets = invalid ? 1 : lowlat_hsb_guess_packets(&hsb->shape, step->tail),
			.guessed = true,
		};
	return invalid ? read_invalid_step(hsb, step) : read_valid_step(hsb, step);
}

/* An overrun must never go unseen, so in doubt each packet counts as a frame if it can. */
static __u32 slots_passed(const struct lowlat_hsb *hsb, const struct step *step,
			  struct reading reading)
{
	if (reading.frames == 0)
		return step->pages;
	if (reading.guessed && hsb->started && !hsb->page_only &&
	    pages_agree(hsb, step, step->packets) && step->packets > reading.frames)
		return step->packets;
	return reading.frames > step->pages ? reading.frames : step->pages;
}

struct lowlat_hsb_surprise lowlat_hsb_explain(struct lowlat_hsb *hsb, __u32 immediate, __u32 tail)
{
	struct step step = { lowlat_hsb_psn(immediate), lowlat_hsb_page(immediate), tail, 0, 1 };
	bool in_ring = step.page < hsb->pages;
	bool invalid = !in_ring || !lowlat_hsb_tail_fits(&hsb->shape, tail);
	__u32 last_page = lowlat_hsb_last_page(hsb);
	struct reading reading;

	step.packets = (step.psn - lowlat_hsb_last_psn(hsb)) & LOWLAT_HSB_PSN_MASK;
	if (hsb->started && in_ring)
		step.pages = (step.page + hsb->pages - last_page - 1) % hsb->pages + 1;
	reading = read_step(hsb, &step, invalid);

	hsb->position += slots_passed(hsb, &step, reading);
	hsb->started = true;
	hsb->guessed_at = reading.guessed ? hsb->position : hsb->position - 1;
	hsb->length = invalid ? 0 : lowlat_hsb_length_of(&hsb->shape, reading.packets, tail);
	hsb->expected_tail = invalid ? 0 : tail;
	hsb->packets_per_frame = hsb->page_only ? 0 : reading.packets;
	lowlat_hsb_accept(hsb, step.psn,
			  in_ring ? step.page : (last_page + reading.frames) % hsb->pages);
	return (struct lowlat_hsb_surprise){
		.lost = reading.frames ? reading.frames - 1 : 0,
		.resync = !reading.frames,
		.invalid = invalid,
	};
}
