/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* What a ConnectX reads and writes in memory: WQEs, CQEs and doorbell records. */
#ifndef LOWLAT_CORE_CONNECTX_FORMAT_H
#define LOWLAT_CORE_CONNECTX_FORMAT_H

#include <linux/types.h>

/* A WQE's size counts segments. */
#define CONNECTX_SEGMENT		16

#define CONNECTX_OPCODE_NOP		0x00
#define CONNECTX_OPCODE_WRITE_IMM	0x09
#define CONNECTX_OPCODE_SEND		0x0a

#define CONNECTX_WQE_SIGNALLED		0x08
#define CONNECTX_INLINE_SEGMENT		0x80000000U

/* In a receive WQE, this lkey ends the scatter list. */
#define CONNECTX_NO_LKEY		0x100

/* The first segment of a send WQE. Its first 8 bytes are also what a plain doorbell writes. */
struct connectx_control {
	__be32 index_opcode;		/* the WQE's position << 8, and its opcode */
	__be32 qpn_segments;		/* the QP number << 8, and the WQE's size */
	__u8 unused[3];
	__u8 flags;
	__be32 immediate;
};

/* An inline segment has only "length", with CONNECTX_INLINE_SEGMENT, and then the payload. */
struct connectx_data {
	__be32 length;
	__be32 lkey;
	__be64 address;
};

struct connectx_wqe {
	struct connectx_control control;
	struct connectx_data data;
};

#define CONNECTX_INLINE_OFFSET		(sizeof(struct connectx_control) + sizeof(__be32))

#define CONNECTX_CQE_SEND_DONE		0x0
#define CONNECTX_CQE_WRITE_IMM		0x1
#define CONNECTX_CQE_SEND_ARRIVED	0x2
#define CONNECTX_CQE_SEND_FAILED	0xd
#define CONNECTX_CQE_RECEIVE_FAILED	0xe
#define CONNECTX_CQE_INVALID		0xf

/* In opcode_owner. The NIC writes an owner bit of 0 on its first lap of a CQ, then 1, and so on. */
#define CONNECTX_CQE_OWNER		0x01
#define CONNECTX_CQE_HAS_PAYLOAD	0x0c
#define CONNECTX_CQE_OPCODE_SHIFT	4

struct connectx_cqe {
	__u8 unused[36];
	__be32 immediate;
	__u8 unused_too[4];
	__be32 length;
	__u8 timestamp[6];
	__u8 vendor_error;		/* this and the next only if it failed */
	__u8 syndrome;
	__be32 qpn;
	__be16 wqe_index;
	__u8 signature;
	__u8 opcode_owner;
};

/* The two words of a queue pair's doorbell record, and of a CQ's. */
#define CONNECTX_RECORD_RECEIVES	0
#define CONNECTX_RECORD_SENDS		1
#define CONNECTX_RECORD_CONSUMED	0
#define CONNECTX_RECORD_ARM		1

#define CONNECTX_WQE_INDEX_MASK		0xffffU
#define CONNECTX_CQE_INDEX_MASK		0xffffffU

/* A CQ is armed through this register of its UAR page. */
#define CONNECTX_CQ_DOORBELL		0x20
#define CONNECTX_ARM_SEQUENCE_SHIFT	28
#define CONNECTX_ARM_SEQUENCE_MASK	3U

#endif
