/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * The direct path's state: a ConnectX's queues, which lowlat reads and writes itself, with no
 * driver in between. connectx_io.h has what is done for each message.
 */
#ifndef LOWLAT_CORE_CONNECTX_H
#define LOWLAT_CORE_CONNECTX_H

#include "core/nic/work.h"

struct lowlat_connectx_cq {
	__u8 *cqes;			/* the first CQE, which is the last 64 bytes of an entry */
	__u32 count;
	__u32 entry_size;
	__u32 consumed;			/* runs free */
	__u32 polled;			/* "consumed" before the last poll that found any */
	__be32 *record;
	void __iomem *uar;
	__u32 number;
	__u32 events;			/* written by the event handler alone */
};

struct lowlat_connectx {
	struct lowlat_connectx_cq recv_cq;

	/* Positions in the send queue count basic blocks, and run free. */
	__u8 *sq;
	__u32 sq_mask;
	__u32 sq_head;			/* where the next WQE starts */
	__u32 sq_last;			/* where the last one that was written starts */
	__u32 qpn;
	__be32 *record;
	__u8 __iomem *blueflame;
	__u32 blueflame_half;
	__u32 blueflame_offset;		/* of the half whose turn it is */

	/* For sends that are not inline. */
	const __u8 *region;
	__u64 region_address;
	__u32 lkey;

	__u32 receives_posted;
	struct lowlat_connectx_cq send_cq;

	/* A CQE has no room for a token, but signalled sends complete in order. */
	__u32 tokens_given;
	__u32 tokens_returned;
	__u64 tokens[LOWLAT_SEND_DEPTH];

	__u8 *rq;
	__u32 rq_stride;
};

bool lowlat_connectx_init(struct lowlat_connectx *connectx,
			  const struct lowlat_connectx_queues *queues, __u32 receive_depth);

/* The NIC finds the channel's @memory at @address under @lkey. */
void lowlat_connectx_set_region(struct lowlat_connectx *connectx, const void *memory,
				__u64 address, __u32 lkey);

/* Once the queue pair has entered RESET: discards completions, and starts both queues afresh. */
void lowlat_connectx_reset(struct lowlat_connectx *connectx);

/*
 * From a CQ's event handler, on any thread, before it wakes the poller. The NIC ignores a request
 * for an event unless it carries the number of events so far.
 */
void lowlat_connectx_note_event(struct lowlat_connectx_cq *cq);

/* These two are as the verbs NIC's in queues.h. */
bool lowlat_connectx_arm(struct lowlat_connectx *connectx);
struct lowlat_completion_error lowlat_connectx_poll_sends(struct lowlat_connectx *connectx,
							  __u64 *token);

#endif
