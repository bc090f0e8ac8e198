// SPDX-License-Identifier: GPL-2.0
/* Making and destroying a queue pair, and hearing of its errors. */
#include <linux/kmemleak.h>
#include <linux/pci.h>

#include "qp.h"

/* One data segment. A receive queue of a page or more leaves the send queue aligned. */
#define RQ_STRIDE	16
#define LEAST_RQ_COUNT	(MLX5_ADAPTER_PAGE_SIZE / RQ_STRIDE)
#define SQ_BLOCKS	(LOWLAT_SEND_DEPTH * LOWLAT_WQE_MOST_BLOCKS)

#define QPN_MASK	0xffffff
#define NO_USER_INDEX	0xffffff

/* mlx5_ib hears of these errors too, and ignores them for a queue pair that it did not make. */
static int on_event(struct notifier_block *block, unsigned long type, void *data)
{
	struct direct_qp *qp = container_of(block, struct direct_qp, events);
	const struct mlx5_eqe *eqe = data;

	if (type != MLX5_EVENT_TYPE_WQ_CATAS_ERROR && type != MLX5_EVENT_TYPE_WQ_INVAL_REQ_ERROR &&
	    type != MLX5_EVENT_TYPE_WQ_ACCESS_ERROR)
		return NOTIFY_DONE;
	if (eqe->data.qp_srq.type != MLX5_EVENT_QUEUE_TYPE_QP ||
	    (be32_to_cpu(eqe->data.qp_srq.qp_srq_n) & QPN_MASK) != qp->public.queues.qpn)
		return NOTIFY_DONE;
	if (qp->request.on_error)
		qp->request.on_error(qp->request.context, IB_EVENT_QP_FATAL);
	return NOTIFY_OK;
}

/* mlx5_ib keeps a PD's number to itself, but each of the PD's memory keys names it. */
static int find_pdn(struct direct_qp *qp)
{
	u32 out[MLX5_ST_SZ_DW(query_mkey_out)];
	int err = mlx5_core_query_mkey(qp->mdev, qp->request.pd->local_dma_lkey, out, sizeof(out));

	if (!err)
		qp->pdn = MLX5_GET(query_mkey_out, out, memory_key_mkey_entry.pd);
	return err;
}

static int map_registers(struct direct_qp *qp)
{
	struct lowlat_connectx_queues *queues = &qp->public.queues;
	struct mlx5_uars_page *uar = mlx5_get_uars_page(qp->mdev);
	int err;

	if (IS_ERR(uar))
		return PTR_ERR(uar);
	qp->cq_uar = uar;
	err = mlx5_alloc_bfreg(qp->mdev, &qp->blueflame, MLX5_CAP_GEN(qp->mdev, bf), false);
	if (err)
		return err;
	queues->blueflame = qp->blueflame.map;
	if (qp->blueflame.wc)
		queues->blueflame_half = BIT(MLX5_CAP_GEN(qp->mdev, log_bf_reg_size)) / 2;
	return 0;
}

static int allocate_memory(struct direct_qp *qp)
{
	struct lowlat_connectx_queues *queues = &qp->public.queues;
	struct device *device = qp->request.pd->device->dma_device;
	u32 rq_count = roundup_pow_of_two(max_t(u32, qp->request.receive_depth, LEAST_RQ_COUNT));
	int err;

	err = lowlat_mlx5_buffer_allocate(&qp->records, device, MLX5_ADAPTER_PAGE_SIZE);
	if (err)
		return err;
	err = lowlat_mlx5_buffer_allocate(&qp->work_queues, device,
					  rq_count * RQ_STRIDE + SQ_BLOCKS * LOWLAT_WQE_BLOCK);
	if (err)
		return err;

	queues->record = qp->records.memory + QP_RECORD;
	queues->rq = qp->work_queues.memory;
	queues->rq_count = rq_count;
	queues->rq_stride = RQ_STRIDE;
	queues->sq = queues->rq + rq_count * RQ_STRIDE;
	queues->sq_blocks = SQ_BLOCKS;
	qp->public.spare = qp->records.memory + SPARE_OFFSET;
	qp->public.spare_address = qp->records.pages[0] + SPARE_OFFSET;
	return 0;
}

static int create_in_firmware(struct direct_qp *qp)
{
	struct lowlat_connectx_queues *queues = &qp->public.queues;
	u32 out[MLX5_ST_SZ_DW(create_qp_out)] = {};
	size_t size = MLX5_ST_SZ_BYTES(create_qp_in);
	void *in = lowlat_mlx5_command_with_pages(&qp->work_queues, &size);
	void *context;
	int err;

	if (!in)
		return -ENOMEM;
	MLX5_SET(create_qp_in, in, opcode, MLX5_CMD_OP_CREATE_QP);
	context = MLX5_ADDR_OF(create_qp_in, in, qpc);
	lowlat_mlx5_qp_describe(qp, context);
	MLX5_SET(qpc, context, uar_page, qp->blueflame.index);
	MLX5_SET(qpc, context, log_page_size, PAGE_SHIFT - MLX5_ADAPTER_PAGE_SHIFT);
	MLX5_SET(qpc, context, rq_type, MLX5_NON_ZERO_RQ);
	MLX5_SET(qpc, context, log_rq_stride, ilog2(RQ_STRIDE / MLX5_SEND_WQE_DS));
	MLX5_SET(qpc, context, log_rq_size, ilog2(queues->rq_count));
	MLX5_SET(qpc, context, log_sq_size, ilog2(queues->sq_blocks));
	MLX5_SET(qpc, context, ts_format, mlx5_get_qp_default_ts(qp->mdev));
	MLX5_SET64(qpc, context, dbr_addr, qp->records.pages[0] + QP_RECORD);
	if (MLX5_CAP_GEN(qp->mdev, cqe_version) == 1)
		MLX5_SET(qpc, context, user_index, NO_USER_INDEX);

	err = mlx5_cmd_exec(qp->mdev, in, size, out, sizeof(out));
	kvfree(in);
	if (err)
		return err;
	queues->qpn = MLX5_GET(create_qp_out, out, qpn);
	qp->exists = true;
	return 0;
}

static int set_up(struct direct_qp *qp)
{
	struct lowlat_connectx_queues *queues = &qp->public.queues;

	return find_pdn(qp) ?: map_registers(qp) ?: allocate_memory(qp) ?:
	       lowlat_mlx5_cq_create(qp, &qp->recv_cq, qp->request.receive_depth, RECV_CQ_RECORD,
				     &queues->recv_cq) ?:
	       lowlat_mlx5_cq_create(qp, &qp->send_cq, LOWLAT_SEND_DEPTH, SEND_CQ_RECORD,
				     &queues->send_cq) ?:
	       create_in_firmware(qp);
}

struct lowlat_mlx5_qp *lowlat_mlx5_qp_create(const struct lowlat_mlx5_request *request)
{
	struct pci_dev *function = to_pci_dev(request->pd->device->dev.parent);
	struct mlx5_core_dev *mdev = pci_get_drvdata(function);
	struct direct_qp *qp;
	int err;

	if (!mdev || mdev->pdev != function)
		return ERR_PTR(-ENODEV);
	qp = kzalloc(sizeof(*qp), GFP_KERNEL);
	if (!qp)
		return ERR_PTR(-ENOMEM);
	qp->request = *request;
	qp->mdev = mdev;
	qp->events.notifier_call = on_event;

	err = set_up(qp) ?: mlx5_notifier_register(mdev, &qp->events);
	if (err) {
		lowlat_mlx5_qp_destroy(&qp->public);
		return ERR_PTR(err);
	}
	return &qp->public;
}

static void destroy_in_firmware(struct direct_qp *qp)
{
	u32 in[MLX5_ST_SZ_DW(destroy_qp_in)] = {};
	unsigned int failures = 0;
	int err;

	if (!qp->exists)
		return;
	lowlat_mlx5_qp_reset(qp);
	MLX5_SET(destroy_qp_in, in, opcode, MLX5_CMD_OP_DESTROY_QP);
	MLX5_SET(destroy_qp_in, in, qpn, qp->public.queues.qpn);
	do
		err = mlx5_cmd_exec_in(qp->mdev, destroy_qp, in);
	while (should_repeat(err, &failures));
	qp->exists = err;
}

static void release(struct direct_qp *qp)
{
	if (qp->blueflame.map)
		mlx5_free_bfreg(qp->mdev, &qp->blueflame);
	if (qp->cq_uar)
		mlx5_put_uars_page(qp->mdev, qp->cq_uar);
	lowlat_mlx5_buffer_free(&qp->send_cq.entries);
	lowlat_mlx5_buffer_free(&qp->recv_cq.entries);
	lowlat_mlx5_buffer_free(&qp->work_queues);
	lowlat_mlx5_buffer_free(&qp->records);
	kfree(qp);
}

/*
 * Once mlx5_core has declared the device dead, it reports success for each command here, and frees
 * its own queues. So a command that fails means a live NIC, which may still write to ours.
 */
bool lowlat_mlx5_qp_destroy(struct lowlat_mlx5_qp *public)
{
	struct direct_qp *qp = to_direct_qp(public);

	destroy_in_firmware(qp);
	lowlat_mlx5_cq_destroy(&qp->send_cq);
	lowlat_mlx5_cq_destroy(&qp->recv_cq);
	/* Its RCU grace period also outlasts the handlers of a CQ that could not be destroyed. */
	mlx5_notifier_unregister(qp->mdev, &qp->events);
	lowlat_mlx5_qp_release_source(qp);

	if (qp->exists || qp->send_cq.exists || qp->recv_cq.exists) {
		dev_err_once(qp->records.device,
			     "lowlat: the firmware would not destroy a queue, so its memory stays allocated\n");
		kmemleak_not_leak(qp);
		return !qp->exists;
	}
	release(qp);
	return true;
}
