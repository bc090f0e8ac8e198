/* SPDX-License-Identifier: GPL-2.0 */
/*
 * What lowlat_mlx5.ko offers lowlat.ko: a UC queue pair on a ConnectX, with its two completion
 * queues and a BlueFlame register of its own. It is a separate module because it links mlx5_core.
 */
#ifndef LOWLAT_MLX5_OPS_H
#define LOWLAT_MLX5_OPS_H

#include <rdma/ib_verbs.h>

#include "core/nic/connectx_queues.h"

#define LOWLAT_MLX5_SPARE_BYTES	2048

struct lowlat_mlx5_request {
	struct ib_pd *pd;		/* its device's parent must be a ConnectX's PCI function */
	u32 receive_depth;

	/* These run in an interrupt. Either may be NULL. */
	void (*on_completion)(void *context, bool on_send_cq);
	void (*on_error)(void *context, enum ib_event_type event);
	void *context;
};

struct lowlat_mlx5_qp {
	struct lowlat_connectx_queues queues;

	/* Memory that lives as long as the queues do. The PD's local DMA key reaches it. */
	void *spare;
	dma_addr_t spare_address;
};

/* Each may sleep, and the caller serialises those on one queue pair. */
struct lowlat_mlx5_ops {
	/* This stays first: an upgrade can leave the two modules of different releases. */
	const char *release;

	struct lowlat_mlx5_qp *(*create)(const struct lowlat_mlx5_request *request);

	/*
	 * No callback runs after this. It returns false if the firmware kept the queue pair, and
	 * the caller must then keep the PD for ever.
	 */
	bool (*destroy)(struct lowlat_mlx5_qp *qp);

	/* As ib_modify_qp(), to RESET from any state, and from there to INIT, RTR and RTS. */
	int (*modify)(struct lowlat_mlx5_qp *qp, const struct ib_qp_attr *attributes);

	/* Also true if the firmware does not answer. */
	bool (*is_in_error)(struct lowlat_mlx5_qp *qp);
};

extern const struct lowlat_mlx5_ops lowlat_mlx5_ops;

#endif
