/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * A channel's shared memory. Only the header has a fixed place: find everything else through
 * its offsets. Each part has one writer, and nothing takes a read-modify-write.
 *
 * On a channel with several workers, each has a header of its own, which the attach reply locates.
 * To a worker the memory starts there: all offsets and sizes count from its header.
 *
 * Sequence numbers are 32 bits and wrap. Number n uses descriptor n & (descriptors - 1).
 *
 * Ordering. The letters recur beside the code on both sides.
 *
 *  (A) engine: fill an RX descriptor, store-release its sequence
 *      client: load-acquire the sequence, read the descriptor and the slot
 *  (B) client: finish reading, store-release the mark, then the cursor
 *      engine: load-acquire either, reuse the descriptor
 *  (C) client: fill the slot and a TX descriptor, store-release its sequence
 *      engine: load-acquire the sequence, copy the descriptor, check the copy
 *  (D) engine: finish with a TX descriptor and its slot, store-release tx_done
 *      client: load-acquire tx_done, reuse both
 *  (E) engine: set kick_wanted, full barrier, look again at (B) and (C), sleep
 *      client: do (B) or (C), full barrier, kick if kick_wanted says so
 *  (F) client: store-release a new wait ticket, full barrier, look again at (A) and (D), sleep
 *      engine: keep looking at the ticket, and look once more after the barrier of (E)
 *  (G) engine: store rx_intact, a margin ahead of the peer, which no barrier can hold back
 *      client: read a payload, acquire fence, load rx_intact
 */
#ifndef LOWLAT_ABI_MEMORY_H
#define LOWLAT_ABI_MEMORY_H

#include <lowlat/abi/channel.h>

#define LOWLAT_MEMORY_MAGIC		0x74616c6cU	/* "llat" */

/* Parts with different writers are this far apart: CPUs fetch cache lines in pairs. */
#define LOWLAT_LINE_SIZE		128

#define LOWLAT_DESCRIPTOR_FORMAT_1	1

/* The value of CLOCK_MONOTONIC, outside any time namespace. */
#define LOWLAT_CLOCK_MONOTONIC		1

/* Optional features: a client that ignores one is still correct. */
#define LOWLAT_OPTIONAL_ALWAYS_HOT	(1U << 0)	/* (E) may be skipped */
#define LOWLAT_OPTIONAL_DROPS_WHEN_FULL	(1U << 1)	/* (E) may be skipped after a release */
#define LOWLAT_OPTIONAL_MORTAL		(1U << 2)	/* the engine can die with no last word */

/*
 * Required features: a client must refuse a bit that it does not know.
 *
 * SHARED_SLOTS: RX and TX slots are the same memory. A sent slot comes back as a message, and
 * is free once every message that names it is released.
 */
#define LOWLAT_REQUIRED_SHARED_SLOTS	(1U << 0)

/*
 * TAGGED_WORDS, only for a client that asked: a descriptor and its inline payload can be read or
 * written at once, in any order and with no barrier, which saves a GPU a trip to memory each way.
 *
 * A descriptor is an array of 64-bit words. The first has the length, which may be written earlier
 * and more than once, and the sequence number. Every other is written whole, once for each use. Its
 * top bit is a tag, or phase bit: whether "sequence & descriptors" is set. The descriptor has
 * arrived once every tag agrees. The tags displace the top bits of the payload's words, which go in
 * "flags" from LOWLAT_DISPLACED_SHIFT up.
 *
 * A payload in a slot still needs (A) or (C). An inline send need not fill its slot, since the
 * engine does; so it may be LOWLAT_TX_RX_SLOT only with shared slots. A message that was read from
 * its words alone may be released without (B).
 */
#define LOWLAT_REQUIRED_TAGGED_WORDS	(1U << 1)
#define LOWLAT_WORD_TAG			(1ULL << 63)
#define LOWLAT_DISPLACED_SHIFT		16

/* OWN_ENGINE: no poller serves the rings, so they move only inside libclient's functions. */
#define LOWLAT_REQUIRED_OWN_ENGINE	(1U << 2)

/* Written by the engine at every attach. */
struct lowlat_header {
	__u32 magic;
	__u32 abi_version;
	__u32 header_size;
	__u32 optional_features;
	__u32 required_features;
	__u32 generation;		/* at attach; the status line follows changes */
	__u32 wire;
	__u32 clock;
	__aligned_u64 memory_size;
	__u32 descriptor_format;
	__u32 descriptor_size;
	__u32 inline_offset;		/* of the payload within a descriptor */
	__u32 inline_room;
	__u32 ring_pairs;
	__u32 ring_pair_size;
	__aligned_u64 ring_pairs_offset;	/* an array of struct lowlat_ring_pair */
	__aligned_u64 status_offset;
};

/* Offsets count from the start of the memory. */
struct lowlat_ring_pair {
	__u32 descriptors;		/* in each ring; a power of two */
	__u32 slots;			/* TX slots; several workers have a share each */
	__u32 slot_size;
	__u32 slot_stride;
	__u32 rx_first;			/* the first number that this client receives */
	__u32 rx_kept;			/* how many messages already waited at attach */
	__u32 tx_first;			/* the first number that it sends */
	__u32 rx_slots;			/* the channel's; on ud, a few more than "slots" */
	__aligned_u64 rx_descriptors_offset;
	__aligned_u64 tx_descriptors_offset;
	__aligned_u64 rx_slots_offset;
	__aligned_u64 tx_slots_offset;
	__aligned_u64 rx_marks_offset;	/* a __u32 a descriptor: the last number released there */
	__aligned_u64 rx_progress_offset;
	__aligned_u64 tx_progress_offset;
	__aligned_u64 kick_offset;
	__aligned_u64 release_offset;
	__aligned_u64 wait_offset;
	__aligned_u64 tx_marks_offset;	/* a __u32 a descriptor: the last number failed there */
	__aligned_u64 rx_envelopes_offset;	/* ud: a struct lowlat_rx_envelope an RX slot */
	__aligned_u64 tx_addresses_offset;	/* ud: a struct lowlat_address a TX slot */
	__aligned_u64 metadata_offset;	/* hsb: of a frame's metadata within its slot, or 0 */
};

/* Written by the engine, rarely. */
struct lowlat_status_line {
	__u32 state;			/* enum lowlat_state */
	__u32 generation;
	__u32 largest_send;		/* the slot's size or, on ud, a smaller MTU */
	__u32 reserved;
};

#define LOWLAT_KICK_ON_SEND		(1U << 0)
#define LOWLAT_KICK_ON_RELEASE		(1U << 1)

/* Written by the engine when its poller sleeps and wakes. */
struct lowlat_kick_line {
	__u32 kick_wanted;
};

/* Written by the engine. */
struct lowlat_rx_progress_line {
	__u32 rx_intact;		/* held messages before this number are overrun */
};

/*
 * Written by the engine, which marks a failed send before it moves tx_done. A client starts from
 * this tx_done, not from tx_first: on rc the last client's sends may still have the ring.
 */
struct lowlat_tx_progress_line {
	__u32 tx_done;			/* sends before this number are finished with */
	__u32 tx_failed;		/* how many since attach may not have left */
};

/* Written by the client. */
struct lowlat_release_line {
	__u32 rx_released;		/* every message before this number is released */
};

#define LOWLAT_WAIT_RX			(1U << 0)
#define LOWLAT_WAIT_TX			(1U << 1)

/* Written by the client before it sleeps. A ticket earns one notification. */
struct lowlat_wait_line {
	__u32 ticket;
	__u32 events;
	__u32 rx_next;			/* WAIT_RX: notify once this number is published */
	__u32 tx_done;			/* WAIT_TX: notify once tx_done differs from this */
};

#define LOWLAT_RX_INLINE		(1U << 0)	/* the payload is in the descriptor too */
#define LOWLAT_RX_RESYNC		(1U << 1)	/* the peer's numbering restarted */

struct lowlat_rx_descriptor {
	__u32 sequence;
	__u32 length;
	__u32 slot;
	__u32 flags;
	__u32 lost_before;		/* lost or dropped since the previous descriptor */
	__u32 sender;			/* on ud, a destination for replies; otherwise 0 */
	__aligned_u64 arrival_ns;	/* the poller's turn that found it */
};

#define LOWLAT_GRH_SIZE			40
#define LOWLAT_METADATA_SIZE		128

/* Written by the NIC, then by the engine before (A). */
struct lowlat_rx_envelope {
	__u8 grh[LOWLAT_GRH_SIZE];
	struct lowlat_address sender;
};

/* A destination: the address that the client wrote for the TX slot, before (C). */
#define LOWLAT_TO_SLOT_ADDRESS		0x7fffffffU

#define LOWLAT_TX_INLINE		(1U << 0)	/* send the descriptor's payload */
#define LOWLAT_TX_REPLY			(1U << 1)	/* "answers" is set */
#define LOWLAT_TX_RX_SLOT		(1U << 2)	/* "slot" is an RX slot */

struct lowlat_tx_descriptor {
	__u32 sequence;
	__u32 length;
	__u32 slot;
	__u32 flags;
	__u32 answers;			/* an RX sequence number */
	__u32 destination;		/* 0: the channel's peer */
	__aligned_u64 reserved;
};

#endif
