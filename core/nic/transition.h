/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* What a queue pair is given in each state. The kernel and rdma-core share the values. */
#ifndef LOWLAT_CORE_TRANSITION_H
#define LOWLAT_CORE_TRANSITION_H

#include <lowlat/abi/netlink.h>

#include "core/os.h"

/* As enum ibv_qp_state. */
enum lowlat_qp_state {
	LOWLAT_QPS_RESET = 0,
	LOWLAT_QPS_INIT = 1,
	LOWLAT_QPS_RTR = 2,
	LOWLAT_QPS_RTS = 3,
	LOWLAT_QPS_ERR = 6,
};

/* As enum ibv_qp_attr_mask. */
enum lowlat_qp_attribute {
	LOWLAT_QP_STATE = 1 << 0,
	LOWLAT_QP_ACCESS_FLAGS = 1 << 3,
	LOWLAT_QP_PKEY_INDEX = 1 << 4,
	LOWLAT_QP_PORT = 1 << 5,
	LOWLAT_QP_QKEY = 1 << 6,
	LOWLAT_QP_AV = 1 << 7,
	LOWLAT_QP_PATH_MTU = 1 << 8,
	LOWLAT_QP_TIMEOUT = 1 << 9,
	LOWLAT_QP_RETRY_CNT = 1 << 10,
	LOWLAT_QP_RNR_RETRY = 1 << 11,
	LOWLAT_QP_RQ_PSN = 1 << 12,
	LOWLAT_QP_MAX_QP_RD_ATOMIC = 1 << 13,
	LOWLAT_QP_MIN_RNR_TIMER = 1 << 15,
	LOWLAT_QP_SQ_PSN = 1 << 16,
	LOWLAT_QP_MAX_DEST_RD_ATOMIC = 1 << 17,
	LOWLAT_QP_DEST_QPN = 1 << 20,
};

/* The engine copies all of this to its verbs' attributes, and "mask" says which of them count. */
struct lowlat_qp_transition {
	enum lowlat_qp_state state;
	int mask;
	struct lowlat_path path;
	bool allows_remote_writes;
	__u8 path_mtu;			/* as enum ibv_mtu */
	__u8 max_dest_rd_atomic;
	__u8 min_rnr_timer;
	__u8 timeout;
	__u8 retry_cnt;
	__u8 rnr_retry;
};

bool lowlat_path_valid(const struct lowlat_path *path);

/* @path is valid, or NULL for RESET and ERR. */
struct lowlat_qp_transition lowlat_plan_transition(__u32 wire, enum lowlat_qp_state state,
						   const struct lowlat_path *path);

#endif
