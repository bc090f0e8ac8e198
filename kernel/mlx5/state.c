// SPDX-License-Identifier: GPL-2.0
/* A queue pair's states. Each transition gets the values that mlx5_ib gives a UC queue pair. */
#include <linux/etherdevice.h>
#include <rdma/ib_cache.h>

#include "qp.h"

#define LOG_ACK_REQUEST_INTERVAL	8

/* The commands for the three transitions have one layout, so that of RST2INIT serves for all. */
static_assert(MLX5_ST_SZ_BYTES(rst2init_qp_in) == MLX5_ST_SZ_BYTES(init2rtr_qp_in) &&
	      MLX5_ST_SZ_BYTES(rst2init_qp_in) == MLX5_ST_SZ_BYTES(rtr2rts_qp_in));

void lowlat_mlx5_qp_describe(const struct direct_qp *qp, void *context)
{
	MLX5_SET(qpc, context, st, MLX5_QP_ST_UC);
	MLX5_SET(qpc, context, pm_state, MLX5_QP_PM_MIGRATED);
	MLX5_SET(qpc, context, pd, qp->pdn);
	MLX5_SET(qpc, context, cqn_snd, qp->send_cq.core.cqn);
	MLX5_SET(qpc, context, cqn_rcv, qp->recv_cq.core.cqn);
}

void lowlat_mlx5_qp_release_source(struct direct_qp *qp)
{
	if (qp->source)
		rdma_put_gid_attr(qp->source);
	qp->source = NULL;
}

/* Otherwise the GID's index could pass to another address, and the NIC would send from that. */
static int hold_source(struct direct_qp *qp, const struct rdma_ah_attr *address)
{
	const struct ib_gid_attr *source =
		rdma_get_gid_attr(qp->request.pd->device, address->port_num,
				  address->grh.sgid_index);

	if (IS_ERR(source))
		return PTR_ERR(source);
	lowlat_mlx5_qp_release_source(qp);
	qp->source = source;
	return 0;
}

static void describe_path(const struct direct_qp *qp, void *path, const struct ib_qp_attr *to)
{
	const struct rdma_ah_attr *address = &to->ah_attr;
	const struct ib_global_route *grh = &address->grh;

	MLX5_SET(ads, path, vhca_port_num, address->port_num);
	MLX5_SET(ads, path, src_addr_index, grh->sgid_index);
	MLX5_SET(ads, path, hop_limit, grh->hop_limit);
	MLX5_SET(ads, path, tclass, grh->traffic_class);
	MLX5_SET(ads, path, flow_label, grh->flow_label);
	MLX5_SET(ads, path, eth_prio, address->sl & 7);
	memcpy(MLX5_ADDR_OF(ads, path, rgid_rip), grh->dgid.raw, sizeof(grh->dgid.raw));
	ether_addr_copy(MLX5_ADDR_OF(ads, path, rmac_47_32), address->roce.dmac);
	if (qp->source->gid_type != IB_GID_TYPE_ROCE_UDP_ENCAP)
		return;
	MLX5_SET(ads, path, dscp, grh->traffic_class >> 2);
	MLX5_SET(ads, path, udp_sport,
		 rdma_get_udp_sport(grh->flow_label, qp->public.queues.qpn, to->dest_qp_num));
}

int lowlat_mlx5_qp_reset(struct direct_qp *qp)
{
	u32 in[MLX5_ST_SZ_DW(qp_2rst_in)] = {};
	unsigned int failures = 0;
	int err;

	MLX5_SET(qp_2rst_in, in, opcode, MLX5_CMD_OP_2RST_QP);
	MLX5_SET(qp_2rst_in, in, qpn, qp->public.queues.qpn);
	do
		err = mlx5_cmd_exec_in(qp->mdev, qp_2rst, in);
	while (should_repeat(err, &failures));
	if (!err)
		lowlat_mlx5_qp_release_source(qp);
	return err;
}

int lowlat_mlx5_qp_modify(struct lowlat_mlx5_qp *public, const struct ib_qp_attr *to)
{
	u32 in[MLX5_ST_SZ_DW(rst2init_qp_in)] = {};
	void *context = MLX5_ADDR_OF(rst2init_qp_in, in, qpc);
	void *path = MLX5_ADDR_OF(qpc, context, primary_address_path);
	struct direct_qp *qp = to_direct_qp(public);
	u16 opcode;
	int err;

	switch (to->qp_state) {
	case IB_QPS_RESET:
		return lowlat_mlx5_qp_reset(qp);
	case IB_QPS_INIT:
		opcode = MLX5_CMD_OP_RST2INIT_QP;
		MLX5_SET(ads, path, vhca_port_num, to->port_num);
		MLX5_SET(qpc, context, rwe, !!(to->qp_access_flags & IB_ACCESS_REMOTE_WRITE));
		MLX5_SET64(qpc, context, dbr_addr, qp->records.pages[0] + QP_RECORD);
		break;
	case IB_QPS_RTR:
		opcode = MLX5_CMD_OP_INIT2RTR_QP;
		err = hold_source(qp, &to->ah_attr);
		if (err)
			return err;
		describe_path(qp, path, to);
		MLX5_SET(qpc, context, mtu, to->path_mtu);
		MLX5_SET(qpc, context, log_msg_max, MLX5_CAP_GEN(qp->mdev, log_max_msg));
		MLX5_SET(qpc, context, remote_qpn, to->dest_qp_num);
		MLX5_SET(qpc, context, next_rcv_psn, to->rq_psn);
		break;
	case IB_QPS_RTS:
		opcode = MLX5_CMD_OP_RTR2RTS_QP;
		MLX5_SET(qpc, context, next_send_psn, to->sq_psn);
		break;
	default:
		return -EINVAL;
	}

	lowlat_mlx5_qp_describe(qp, context);
	MLX5_SET(qpc, context, log_ack_req_freq, LOG_ACK_REQUEST_INTERVAL);
	MLX5_SET(rst2init_qp_in, in, opcode, opcode);
	MLX5_SET(rst2init_qp_in, in, qpn, public->queues.qpn);
	return mlx5_cmd_exec_in(qp->mdev, rst2init_qp, in);
}

bool lowlat_mlx5_qp_is_in_error(struct lowlat_mlx5_qp *public)
{
	u32 out[MLX5_ST_SZ_DW(query_qp_out)] = {};
	u32 in[MLX5_ST_SZ_DW(query_qp_in)] = {};
	u32 state;

	MLX5_SET(query_qp_in, in, opcode, MLX5_CMD_OP_QUERY_QP);
	MLX5_SET(query_qp_in, in, qpn, public->queues.qpn);
	if (mlx5_cmd_exec_inout(to_direct_qp(public)->mdev, query_qp, in, out))
		return true;
	state = MLX5_GET(query_qp_out, out, qpc.state);
	return state == MLX5_QP_STATE_ERR || state == MLX5_QP_STATE_SQER;
}
