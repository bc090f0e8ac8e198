/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The work requests and completions that pass between core/ and any NIC. */
#ifndef LOWLAT_CORE_WORK_H
#define LOWLAT_CORE_WORK_H

#include <lowlat/abi/memory.h>
#include <lowlat/abi/netlink.h>

#include "core/nic/connectx_queues.h"
#include "core/os.h"

/* The most receives that are posted at once, and the most SGEs that one has. */
#define LOWLAT_REPOST_BATCH	16
#define LOWLAT_RECEIVE_SGES	3

/* The kernel's enum ib_wc_status and rdma-core's enum ibv_wc_status both have these values. */
enum lowlat_wc_status {
	LOWLAT_WC_SUCCESS = 0,
	LOWLAT_WC_LOC_LEN_ERR = 1,
	LOWLAT_WC_LOC_QP_OP_ERR = 2,
	LOWLAT_WC_LOC_PROT_ERR = 4,
	LOWLAT_WC_WR_FLUSH_ERR = 5,
	LOWLAT_WC_LOC_ACCESS_ERR = 8,
	LOWLAT_WC_REM_INV_REQ_ERR = 9,
	LOWLAT_WC_REM_OP_ERR = 11,
	LOWLAT_WC_RETRY_EXC_ERR = 12,
	LOWLAT_WC_GENERAL_ERR = 21,
};

/* Where a receive on rc or ud puts its bytes, in this order, all in the channel's memory. */
struct lowlat_receive_request {
	__u8 *grh;			/* LOWLAT_GRH_SIZE bytes, or NULL */
	__u8 *payload;
	__u32 size;
	__u8 *spill;			/* LOWLAT_MAX_DATAGRAM bytes, or NULL */
};

struct lowlat_send_request {
	const __u8 *payload;		/* in the channel's memory, unless it is inline */
	__u32 length;
	bool is_inline;
	bool signalled;			/* on rc; otherwise only the last of a post can be */
	__u64 token;			/* if signalled: what its completion gives back */
	void *ah;			/* this and the rest only on ud */
	__u32 qpn;
	__u32 immediate;
};

/* Of a receive. After an error, "is_write" is false and the other fields mean nothing. */
struct lowlat_completion {
	struct lowlat_completion_error error;
	__u32 length;			/* on ud, with the GRH */
	__u32 immediate;
	__u32 qpn;			/* on ud, the sender's */
	bool has_immediate;		/* on ud */
	bool is_write;			/* an RDMA WRITE with immediate, and not a SEND */
};

#endif
