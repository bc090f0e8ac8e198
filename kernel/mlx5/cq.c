// SPDX-License-Identifier: GPL-2.0
#include "qp.h"

#include "probes/mlx5_comp_eqn_get.h"

#ifndef LOWLAT_HAVE_MLX5_COMP_EQN_GET
#define mlx5_comp_eqn_get	mlx5_vector2eqn
#endif

static void on_completion(struct mlx5_core_cq *core, struct mlx5_eqe *eqe)
{
	struct direct_cq *cq = container_of(core, struct direct_cq, core);
	const struct lowlat_mlx5_request *request = &cq->owner->request;

	if (request->on_completion)
		request->on_completion(request->context, cq == &cq->owner->send_cq);
}

static void on_error(struct mlx5_core_cq *core, enum mlx5_event event)
{
	struct direct_cq *cq = container_of(core, struct direct_cq, core);
	const struct lowlat_mlx5_request *request = &cq->owner->request;

	if (request->on_error)
		request->on_error(request->context, IB_EVENT_CQ_ERR);
}

int lowlat_mlx5_cq_create(struct direct_qp *qp, struct direct_cq *cq, u32 depth, u32 record_offset,
			  struct lowlat_connectx_cq_memory *description)
{
	/* The NIC writes a whole cache line faster than half of one. */
	u32 entry_size = cache_line_size() == 128 ? 128 : 64;
	__be32 *record = qp->records.memory + record_offset;
	size_t size = MLX5_ST_SZ_BYTES(create_cq_in);
	u32 out[MLX5_ST_SZ_DW(create_cq_out)];
	u32 count = roundup_pow_of_two(depth + 1);
	void *in, *context;
	int err, eqn;

	err = lowlat_mlx5_buffer_allocate(&cq->entries, qp->records.device, count * entry_size);
	if (err)
		return err;
	err = mlx5_comp_eqn_get(qp->mdev, 0, &eqn);
	if (err)
		return err;
	in = lowlat_mlx5_command_with_pages(&cq->entries, &size);
	if (!in)
		return -ENOMEM;

	context = MLX5_ADDR_OF(create_cq_in, in, cq_context);
	MLX5_SET(cqc, context, cqe_sz, cqe_sz_to_mlx_sz(entry_size, false));
	MLX5_SET(cqc, context, log_cq_size, ilog2(count));
	MLX5_SET(cqc, context, log_page_size, PAGE_SHIFT - MLX5_ADAPTER_PAGE_SHIFT);
	MLX5_SET(cqc, context, uar_page, qp->cq_uar->index);
	MLX5_SET(cqc, context, c_eqn_or_apu_element, eqn);
	MLX5_SET64(cqc, context, dbr_addr, qp->records.pages[0] + record_offset);

	cq->owner = qp;
	cq->core.cqe_sz = entry_size;
	cq->core.set_ci_db = &record[0];
	cq->core.arm_db = &record[1];
	cq->core.comp = on_completion;
	cq->core.event = on_error;
	err = mlx5_core_create_cq(qp->mdev, &cq->core, in, size, out, sizeof(out));
	kvfree(in);
	if (err)
		return err;

	cq->exists = true;
	*description = (struct lowlat_connectx_cq_memory){
		.entries = cq->entries.memory,
		.record = record,
		.uar = qp->cq_uar->map,
		.count = count,
		.entry_size = entry_size,
		.number = cq->core.cqn,
	};
	return 0;
}

/* The driver stops delivering the queue's events even if the firmware refuses to destroy it. */
void lowlat_mlx5_cq_destroy(struct direct_cq *cq)
{
	unsigned int failures = 0;
	int err;

	if (!cq->exists)
		return;
	do
		err = mlx5_core_destroy_cq(cq->owner->mdev, &cq->core);
	while (should_repeat(err, &failures));
	cq->exists = err;
}
