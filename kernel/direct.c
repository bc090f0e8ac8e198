// SPDX-License-Identifier: GPL-2.0
/* A queue pair on the direct path, which lowlat_mlx5.ko makes and core/nic drives. */
#include <linux/module.h>
#include <linux/pci.h>
#include <rdma/ib_cache.h>

#include "core/nic/proof.h"
#include "mlx5/ops.h"
#include "qp.h"

static_assert(LOWLAT_PROOF_BYTES <= LOWLAT_MLX5_SPARE_BYTES);

static bool direct = true;
module_param(direct, bool, 0644);
MODULE_PARM_DESC(direct, "Drive a ConnectX's queues without verbs, on hsb channels made later");

/* A subfunction's parent is an auxiliary device, whose driver data is something else. */
static bool is_connectx_function(struct ib_device *device)
{
	struct device *parent = device->dev.parent;

	return device->ops.driver_id == RDMA_DRIVER_MLX5 && parent && dev_is_pci(parent) &&
	       !strcmp(dev_driver_string(parent), "mlx5_core");
}

bool lowlat_direct_may_serve(struct ib_device *device)
{
	return is_connectx_function(device) && READ_ONCE(direct);
}

bool lowlat_direct_is_loaded(void)
{
	if (!symbol_get(lowlat_mlx5_ops))
		return false;
	symbol_put(lowlat_mlx5_ops);
	return true;
}

static void on_completion(void *context, bool on_send_cq)
{
	struct lowlat_qp *qp = context;
	struct lowlat_connectx *connectx = &qp->member->engine->nic.connectx;

	lowlat_connectx_note_event(on_send_cq ? &connectx->send_cq : &connectx->recv_cq);
	lowlat_poller_wake(qp->member);
}

static void on_error(void *context, enum ib_event_type event)
{
	lowlat_qp_raise(context, event == IB_EVENT_CQ_ERR ? LOWLAT_QP_BROKEN : LOWLAT_QP_SUSPECT);
}

static int modify(struct lowlat_qp *qp, struct ib_qp_attr *attributes, int mask)
{
	int err = qp->mlx5->modify(qp->direct, attributes);

	/* If the NIC did not stop, its queues must stay as it knows them. */
	if (!err && attributes->qp_state == IB_QPS_RESET)
		lowlat_connectx_reset(&qp->member->engine->nic.connectx);
	return err;
}

static bool is_in_error(struct lowlat_qp *qp)
{
	return qp->mlx5->is_in_error(qp->direct);
}

static bool destroy(struct lowlat_qp *qp)
{
	bool gone = qp->mlx5->destroy(qp->direct);

	qp->direct = NULL;
	symbol_put(lowlat_mlx5_ops);
	return gone;
}

static const struct lowlat_qp_ops direct_ops = {
	.modify = modify,
	.is_in_error = is_in_error,
	.destroy = destroy,
};

/* GID 0 comes from the port's MAC address, so it exists before any address is configured. */
static int connect_to_itself(const struct lowlat_mlx5_ops *mlx5, struct lowlat_mlx5_qp *scratch,
			     struct ib_device *device, u32 port_number)
{
	const struct ib_gid_attr *gid = rdma_get_gid_attr(device, port_number, 0);
	struct ib_qp_attr attributes = {
		.port_num = port_number,
		.qp_access_flags = IB_ACCESS_REMOTE_WRITE,
		.ah_attr.type = RDMA_AH_ATTR_TYPE_ROCE,
		.path_mtu = IB_MTU_256,
		.dest_qp_num = scratch->queues.qpn,
	};
	int err;

	if (IS_ERR(gid))
		return PTR_ERR(gid);
	rdma_ah_set_port_num(&attributes.ah_attr, port_number);
	rdma_ah_set_grh(&attributes.ah_attr, NULL, 0, 0, 1, 0);
	attributes.ah_attr.grh.dgid = gid->gid;
	err = rdma_read_gid_l2_fields(gid, NULL, attributes.ah_attr.roce.dmac);
	rdma_put_gid_attr(gid);

	for (attributes.qp_state = IB_QPS_INIT; !err && attributes.qp_state <= IB_QPS_RTS;
	     attributes.qp_state++)
		err = mlx5->modify(scratch, &attributes);
	return err;
}

/* Returns the obstacle for a driver's failure. */
static int could_not_make(struct lowlat_qp *qp, int err)
{
	qp->datapath.cause = -err;
	return -ENOSR;
}

struct trial {
	struct lowlat_nic nic;
	struct lowlat_neon neon;
	struct lowlat_os os;
};

static int exchange_messages(struct trial *trial, struct lowlat_mlx5_qp *scratch, struct ib_pd *pd,
			     u32 port_number, struct lowlat_datapath *proof)
{
	struct lowlat_proof_buffer buffer = {
		scratch->spare, scratch->spare_address, pd->local_dma_lkey
	};
	bool has_link = lowlat_port_has_link(pd->device, port_number);

	/* As a poller does, so that the proof tests the same stores. */
	trial->os.neon = &trial->neon;
	lowlat_neon_hold(&trial->neon, true);
	proof->direct = lowlat_connectx_prove(&trial->nic, &trial->os, has_link, &buffer, proof);
	lowlat_neon_hold(&trial->neon, false);
	if (proof->direct)
		return 0;
	return has_link && lowlat_port_has_link(pd->device, port_number) ? -ECOMM : -ENETDOWN;
}

static int try_scratch(struct lowlat_qp *qp, struct lowlat_mlx5_qp *scratch, struct ib_pd *pd,
		       u32 port_number, struct lowlat_datapath *proof)
{
	struct trial *trial = kzalloc(sizeof(*trial), GFP_KERNEL);
	int err = -EINVAL;

	if (!trial)
		return could_not_make(qp, -ENOMEM);
	if (lowlat_nic_use_connectx(&trial->nic, &scratch->queues, LOWLAT_PROOF_RECEIVES))
		err = connect_to_itself(qp->mlx5, scratch, pd->device, port_number);
	if (err)
		err = could_not_make(qp, err);
	else
		err = exchange_messages(trial, scratch, pd, port_number, proof);
	kfree(trial);
	return err;
}

/* On a PD of its own, so that no channel depends on whether the NIC lets go of it. */
static int prove(struct lowlat_qp *qp, struct ib_device *device, u32 port_number,
		 struct lowlat_datapath *proof)
{
	struct lowlat_mlx5_request request = {
		.pd = ib_alloc_pd(device, 0),
		.receive_depth = LOWLAT_PROOF_RECEIVES,
	};
	struct lowlat_mlx5_qp *scratch;
	int err;

	if (IS_ERR(request.pd))
		return could_not_make(qp, PTR_ERR(request.pd));
	scratch = qp->mlx5->create(&request);
	if (IS_ERR(scratch))
		err = could_not_make(qp, PTR_ERR(scratch));
	else
		err = try_scratch(qp, scratch, request.pd, port_number, proof);
	if (IS_ERR(scratch) || qp->mlx5->destroy(scratch))
		lowlat_free_pd(request.pd);
	return err;
}

static int create(struct lowlat_qp *qp, struct ib_pd *pd, u32 receive_depth)
{
	struct lowlat_mlx5_request request = { pd, receive_depth, on_completion, on_error, qp };
	struct lowlat_mlx5_qp *made = qp->mlx5->create(&request);

	if (IS_ERR(made))
		return could_not_make(qp, PTR_ERR(made));
	if (!lowlat_nic_use_connectx(&qp->member->engine->nic, &made->queues, receive_depth)) {
		qp->mlx5->destroy(made);
		return could_not_make(qp, -EINVAL);
	}
	qp->ops = &direct_ops;
	qp->direct = made;
	qp->number = made->queues.qpn;
	return 0;
}

static int prove_and_create(struct lowlat_qp *qp, struct ib_pd *pd, u32 port_number,
			    u32 receive_depth, struct lowlat_datapath *proof)
{
	int err;

	if (!is_connectx_function(pd->device))
		return -EMEDIUMTYPE;
	if (!READ_ONCE(direct))
		return -ERFKILL;
	qp->mlx5 = symbol_get(lowlat_mlx5_ops);
	if (!qp->mlx5)
		return -ENOPKG;

	err = strcmp(qp->mlx5->release, LOWLAT_RELEASE) ? -ENOPKG : 0;
	if (!err && !proof->direct)
		err = prove(qp, pd->device, port_number, proof);
	if (!err)
		err = create(qp, pd, receive_depth);
	if (err)
		symbol_put(lowlat_mlx5_ops);
	return err;
}

int lowlat_qp_create_direct(struct lowlat_qp *qp, struct ib_pd *pd, u32 port_number,
			    u32 receive_depth, struct lowlat_datapath *proof)
{
	int err = prove_and_create(qp, pd, port_number, receive_depth, proof);

	if (err)
		qp->datapath.obstacle = -err;
	else
		qp->datapath = *proof;
	return err;
}
