/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * A ConnectX's UC queue pair and its two completion queues, as whoever made them hands them to
 * the direct path. Each queue is contiguous in the CPU's address space, and its size is a power of
 * two. None of this may be in memory that a client can map: a WQE can name any page.
 */
#ifndef LOWLAT_CORE_CONNECTX_QUEUES_H
#define LOWLAT_CORE_CONNECTX_QUEUES_H

#include <linux/types.h>

#ifndef __iomem
#define __iomem
#endif

/* A send WQE takes from one to four basic blocks. */
#define LOWLAT_WQE_BLOCK		64
#define LOWLAT_WQE_MOST_BLOCKS		4
#define LOWLAT_CONNECTX_MAX_INLINE	236

/* How many sends may be outstanding, on any NIC. */
#define LOWLAT_SEND_DEPTH		256

struct lowlat_connectx_cq_memory {
	void *entries;
	__be32 *record;			/* the consumer index, then the request for an event */
	void __iomem *uar;		/* the start of the CQ's UAR page */
	__u32 count;			/* more than can be outstanding on its work queue */
	__u32 entry_size;		/* 64 or 128 */
	__u32 number;
};

struct lowlat_connectx_queues {
	struct lowlat_connectx_cq_memory recv_cq;
	struct lowlat_connectx_cq_memory send_cq;
	void *rq;
	void *sq;
	__be32 *record;			/* the receive counter, then the send counter */
	void __iomem *blueflame;	/* a register that no other queue pair uses */
	__u32 blueflame_half;		/* bytes in each of its two halves; 0: doorbells only */
	__u32 rq_count;
	__u32 rq_stride;
	__u32 sq_blocks;		/* at least LOWLAT_SEND_DEPTH * LOWLAT_WQE_MOST_BLOCKS */
	__u32 qpn;
};

#endif
