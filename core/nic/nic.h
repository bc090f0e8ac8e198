/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * A channel's queue pair, on one of two kinds of NIC. This file has its state and what the control
 * plane does to it. queues.h has what a turn does.
 */
#ifndef LOWLAT_CORE_NIC_H
#define LOWLAT_CORE_NIC_H

#include "core/nic/connectx.h"

struct lowlat_verbs;

enum lowlat_nic_kind {
	LOWLAT_NIC_VERBS,		/* any RDMA device, through the engine's "lowlat_verbs.h" */
	LOWLAT_NIC_CONNECTX,		/* the direct path, on a real card or the virtual one */
};

/* Counts of sends, which run free: completed <= signalled <= posted. */
struct lowlat_send_queue {
	__u32 posted;
	__u32 signalled;		/* up to the last that will bring a completion */
	__u32 completed;
};

struct lowlat_nic {
	enum lowlat_nic_kind kind;
	__u32 receive_depth;		/* how many receives it can hold */
	__u32 receives_owed;		/* on hsb: completed, and not yet posted again */
	__u32 max_inline;
	struct lowlat_send_queue sq;
	struct lowlat_verbs *verbs;
	struct lowlat_connectx connectx;
};

/* @receive_depth is a multiple of LOWLAT_REPOST_BATCH. */
void lowlat_nic_use_verbs(struct lowlat_nic *nic, struct lowlat_verbs *verbs, __u32 receive_depth,
			  __u32 max_inline);

/*
 * Call this while the queue pair is still in RESET: it initialises the queues' memory. Returns
 * false if they are too small, or of a shape that the direct path does not know.
 */
bool lowlat_nic_use_connectx(struct lowlat_nic *nic, const struct lowlat_connectx_queues *queues,
			     __u32 receive_depth);

/* On hsb, once the queue pair is in INIT: fills the receive queue with empty requests. */
bool lowlat_nic_fill_receives(struct lowlat_nic *nic);

/* Forgets all outstanding work, once the queue pair has been reset or destroyed. */
void lowlat_nic_forget_work(struct lowlat_nic *nic);

#endif
