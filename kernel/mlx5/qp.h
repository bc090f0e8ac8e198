/* SPDX-License-Identifier: GPL-2.0 */
/* Inside lowlat_mlx5.ko. Nothing here touches mlx5_core_dev's "priv", whose layout varies. */
#ifndef LOWLAT_MLX5_QP_H
#define LOWLAT_MLX5_QP_H

#include <linux/mlx5/cq.h>
#include <linux/mlx5/driver.h>
#include <linux/mlx5/qp.h>

#include "buffer.h"
#include "ops.h"

/* Offsets in the page of doorbell records. No two records share a cache line. */
#define QP_RECORD	0
#define RECV_CQ_RECORD	256
#define SEND_CQ_RECORD	512
#define SPARE_OFFSET	(MLX5_ADAPTER_PAGE_SIZE - LOWLAT_MLX5_SPARE_BYTES)

struct direct_qp;

struct direct_cq {
	struct mlx5_core_cq core;
	struct lowlat_mlx5_buffer entries;
	struct direct_qp *owner;
	bool exists;			/* in the firmware */
};

struct direct_qp {
	struct lowlat_mlx5_qp public;
	struct lowlat_mlx5_request request;
	struct mlx5_core_dev *mdev;
	u32 pdn;

	struct lowlat_mlx5_buffer records;
	struct lowlat_mlx5_buffer work_queues;	/* the RQ, then the SQ */
	struct direct_cq recv_cq;
	struct direct_cq send_cq;
	struct mlx5_uars_page *cq_uar;
	struct mlx5_sq_bfreg blueflame;
	struct notifier_block events;
	const struct ib_gid_attr *source;	/* held while the NIC may send from it */
	bool exists;				/* in the firmware */
};

static inline struct direct_qp *to_direct_qp(struct lowlat_mlx5_qp *public)
{
	return container_of(public, struct direct_qp, public);
}

/*
 * A command that stops or frees something is repeated, since it may have failed for want of
 * memory. But one that timed out may yet run, and its object's number then go to someone else.
 */
static inline bool should_repeat(int err, unsigned int *failures)
{
	return err && err != -ETIMEDOUT && ++*failures < 3;
}

int lowlat_mlx5_cq_create(struct direct_qp *qp, struct direct_cq *cq, u32 depth, u32 record_offset,
			  struct lowlat_connectx_cq_memory *description);
void lowlat_mlx5_cq_destroy(struct direct_cq *cq);

struct lowlat_mlx5_qp *lowlat_mlx5_qp_create(const struct lowlat_mlx5_request *request);
bool lowlat_mlx5_qp_destroy(struct lowlat_mlx5_qp *public);

/* Fills the fields of a QP context that every command on the queue pair repeats. */
void lowlat_mlx5_qp_describe(const struct direct_qp *qp, void *context);
int lowlat_mlx5_qp_modify(struct lowlat_mlx5_qp *public, const struct ib_qp_attr *attributes);
bool lowlat_mlx5_qp_is_in_error(struct lowlat_mlx5_qp *public);
int lowlat_mlx5_qp_reset(struct direct_qp *qp);
void lowlat_mlx5_qp_release_source(struct direct_qp *qp);

#endif
