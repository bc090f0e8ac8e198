// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "core/nic/transition.h"

#define MAX_24_BITS	0xffffffU
#define MAX_GID_INDEX	255
#define SMALLEST_MTU	256

/* An rc sender asks a slow reader again every 0.64 ms, and gives a silent one 8 times 134 ms. */
#define RC_RNR_TIMER	12
#define RC_RNR_FOR_EVER	7
#define RC_TIMEOUT	15
#define RC_RETRIES	7

/* No peer may read, but with none Soft-RoCE writes through a null pointer for a FLUSH packet. */
#define RC_RESPONDER_RESOURCES	1

#define FOR_PORT	(LOWLAT_QP_PKEY_INDEX | LOWLAT_QP_PORT)
#define FOR_PEER	(LOWLAT_QP_AV | LOWLAT_QP_PATH_MTU | LOWLAT_QP_DEST_QPN | LOWLAT_QP_RQ_PSN)

static const int masks[][LOWLAT_QPS_ERR + 1] = {
	[LOWLAT_WIRE_HSB] = {
		[LOWLAT_QPS_INIT] = FOR_PORT | LOWLAT_QP_ACCESS_FLAGS,
		[LOWLAT_QPS_RTR] = FOR_PEER,
		[LOWLAT_QPS_RTS] = LOWLAT_QP_SQ_PSN,
	},
	[LOWLAT_WIRE_RC] = {
		[LOWLAT_QPS_INIT] = FOR_PORT | LOWLAT_QP_ACCESS_FLAGS,
		[LOWLAT_QPS_RTR] = FOR_PEER | LOWLAT_QP_MAX_DEST_RD_ATOMIC |
				   LOWLAT_QP_MIN_RNR_TIMER,
		[LOWLAT_QPS_RTS] = LOWLAT_QP_SQ_PSN | LOWLAT_QP_TIMEOUT | LOWLAT_QP_RETRY_CNT |
				   LOWLAT_QP_RNR_RETRY | LOWLAT_QP_MAX_QP_RD_ATOMIC,
	},
	[LOWLAT_WIRE_UD] = {
		[LOWLAT_QPS_INIT] = FOR_PORT | LOWLAT_QP_QKEY,
		[LOWLAT_QPS_RTS] = LOWLAT_QP_SQ_PSN,
	},
};

bool lowlat_path_valid(const struct lowlat_path *path)
{
	static const struct lowlat_path zeros;

	return path->gid_index <= MAX_GID_INDEX && path->peer_qpn <= MAX_24_BITS &&
	       path->peer_psn <= MAX_24_BITS && path->local_psn <= MAX_24_BITS &&
	       path->mtu >= SMALLEST_MTU && path->mtu <= LOWLAT_MAX_DATAGRAM &&
	       !(path->mtu & (path->mtu - 1)) &&
	       !memcmp(path->reserved, zeros.reserved, sizeof(path->reserved));
}

struct lowlat_qp_transition lowlat_plan_transition(__u32 wire, enum lowlat_qp_state state,
						   const struct lowlat_path *path)
{
	struct lowlat_qp_transition transition = {
		.state = state,
		.mask = LOWLAT_QP_STATE | masks[wire][state],
		.allows_remote_writes = wire == LOWLAT_WIRE_HSB,
		.max_dest_rd_atomic = RC_RESPONDER_RESOURCES,
		.min_rnr_timer = RC_RNR_TIMER,
		.timeout = RC_TIMEOUT,
		.retry_cnt = RC_RETRIES,
		.rnr_retry = RC_RNR_FOR_EVER,
	};

	if (path) {
		transition.path = *path;
		transition.path_mtu = 1 + __builtin_ctz(path->mtu / SMALLEST_MTU);
	}
	return transition;
}
