/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * The engine's side of one client of a channel: a ring pair, and what goes with it. Only an hsb
 * channel can have more than one. A set of workers is a __u64 with a bit for each.
 */
#ifndef LOWLAT_CORE_WORKER_H
#define LOWLAT_CORE_WORKER_H

#include <lowlat/abi/netlink.h>

#include "core/ring/rings.h"

enum lowlat_fallback_state {
	LOWLAT_NO_FALLBACK,
	LOWLAT_FALLBACK_QUEUED,
	LOWLAT_FALLBACK_SENT,
};

/* On hsb, what the engine remembers of a delivered frame besides its struct lowlat_delivery. */
struct lowlat_frame {
	__u32 position;			/* see struct lowlat_hsb */
	__u32 lost_before;
	enum lowlat_fallback_state fallback;
	__u32 fallback_place;		/* in the queue of core/wire/deadline.h */
};

struct lowlat_worker {
	struct lowlat_rx_ring rx;
	struct lowlat_tx_ring tx;
	struct lowlat_control *control;	/* in the shared memory */
	struct lowlat_frame *frames;	/* by RX descriptor; NULL but on hsb */
	__u64 bit;			/* the set of this worker alone */
	__u32 index;
	__u32 ticket_served;
	__u32 in_hand;			/* the first frame that it may not have finished */
	bool judges_replies;		/* this client has had a deadline */
	struct lowlat_worker_counters counters;

	/* A turn uses these only to detach it, while the control plane waits. */
	bool had_client;
	__u64 vacant_since;		/* 0 unless a client has gone, and a standby is to follow */
	__u64 settle_until;		/* 0 unless a client is departing */
};

#endif
