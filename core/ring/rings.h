/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * The engine's private view of a ring pair. A client can write anything into the shared memory,
 * so all that the engine relies on is kept here. rx.h and tx.h have the operations.
 */
#ifndef LOWLAT_CORE_RINGS_H
#define LOWLAT_CORE_RINGS_H

#include "core/ring/layout.h"

/* What the engine remembers of a delivered message, since it cannot trust the descriptor. */
struct lowlat_delivery {
	__u64 origin;			/* when its turnaround began */
	__u32 waited_ns;		/* from then until the poller found it; it saturates */
	__u32 frame;			/* as struct lowlat_miss numbers them */
	__u32 length;
	__u32 awaited;			/* its number until it is answered; see turnaround.h */
	__u32 slot;
	union {
		__u32 sender;		/* ud */
		__u32 flags;		/* LOWLAT_RX_*, in case it is published again */
	};
};

/* One direction's descriptors and slots. A cell is a descriptor with its inline payload. */
struct lowlat_ring_memory {
	__u8 *cells;
	__u8 *slots;
	__u32 *marks;
	__u32 mask;			/* the number of cells, less one */
	__u32 cell_size;
	__u32 stride;			/* from one slot to the next */
	bool tagged;			/* its cells have phase bits; see phase.h */
};

/* Cursors are sequence numbers: released <= published <= head. */
struct lowlat_rx_ring {
	struct lowlat_ring_memory memory;
	struct lowlat_delivery *deliveries;
	__u32 capacity;			/* how many messages may be unreleased */
	__u32 released;			/* the client's cursor, as last read and checked */
	__u32 published;		/* the first message that the client cannot see yet */
	__u32 head;			/* the first descriptor that is not filled */
	__u32 lost_before;		/* this and the next are for the coming descriptor */
	__u32 next_flags;

	/* These two lie between "released" and "head". */
	__u32 intact;			/* the first message that is not overrun */
	__u32 judged;			/* the first that may still miss its budget */

	const struct lowlat_release_line *release;
	struct lowlat_rx_progress_line *progress;
};

struct lowlat_tx_ring {
	struct lowlat_ring_memory memory;
	__u32 next;			/* the first descriptor that is not taken */
	__u32 done;			/* the first whose slot the client may not use again yet */
	__u32 failed;			/* how many, since the client attached */
	__u32 swept_at;			/* "next" when old marks were last wiped */
	__u32 sweep_place;
	struct lowlat_tx_progress_line *progress;

	/* A send that is not inline pins its slot, since the NIC reads that after the post. */
	__u32 pinned;			/* such sends that have not completed */
	__u32 posted;			/* counts the sends that were not finished at their post */
	__u32 finished;			/* and those of them that are before "done" */

	/* What a descriptor may name. */
	__u32 inline_room;
	__u32 slot_size;
	__u32 slot_count;
	__u32 rx_slot_count;
	__u8 *rx_slots;
};

#endif
