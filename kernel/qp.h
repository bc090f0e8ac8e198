/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A channel's queue pair with its completion queues, made either through verbs or for the direct
 * path. All of this runs under lowlat_lock, with the poller stopped.
 */
#ifndef LOWLAT_QP_H
#define LOWLAT_QP_H

#include "lowlat_verbs.h"
#include "main.h"
#include "poller.h"

struct lowlat_qp;

struct lowlat_qp_ops {
	/* As ib_modify_qp(). Entering RESET also discards all completions. */
	int (*modify)(struct lowlat_qp *qp, struct ib_qp_attr *attributes, int mask);
	bool (*is_in_error)(struct lowlat_qp *qp);

	/* Returns false if the NIC kept it, and so still needs the PD. */
	bool (*destroy)(struct lowlat_qp *qp);
};

enum lowlat_qp_alarm {
	LOWLAT_QP_SUSPECT,		/* an event named it, but perhaps before its last reset */
	LOWLAT_QP_BROKEN,
};

struct lowlat_qp {
	const struct lowlat_qp_ops *ops;
	struct lowlat_member *member;
	u32 number;
	unsigned long alarms;		/* bits of enum lowlat_qp_alarm */
	struct lowlat_datapath datapath;
	struct lowlat_verbs verbs;
	const struct lowlat_mlx5_ops *mlx5;
	struct lowlat_mlx5_qp *direct;
};

/* From any context. */
static inline void lowlat_qp_raise(struct lowlat_qp *qp, enum lowlat_qp_alarm alarm)
{
	set_bit(alarm, &qp->alarms);
	queue_delayed_work(lowlat_control_queue, qp->member->on_fault, 0);
}

/*
 * Unlike ib_dealloc_pd(), this tries again if a firmware command fails. It destroys the PD's own
 * memory key first, since ib_core asks just once for that, and then warns and leaks it.
 */
static inline void lowlat_free_pd(struct ib_pd *pd)
{
	int tries;

	for (tries = 3; tries && pd->__internal_mr; tries--)
		if (!pd->device->ops.dereg_mr(pd->__internal_mr, NULL))
			pd->__internal_mr = NULL;
	for (tries = 3; tries; tries--)
		if (!ib_dealloc_pd_user(pd, NULL))
			return;
}

static inline bool lowlat_port_has_link(struct ib_device *device, u32 port_number)
{
	struct ib_port_attr attributes;

	return !ib_query_port(device, port_number, &attributes) &&
	       attributes.state == IB_PORT_ACTIVE;
}

/* verbs.c */
int lowlat_qp_create_on_verbs(struct lowlat_qp *qp, struct ib_pd *pd, u32 receive_depth);

/*
 * direct.c. @proof is the device's: it is zero until the direct path has been proved there. A
 * failure is one that struct lowlat_datapath lists, and is also left in qp->datapath.
 */
int lowlat_qp_create_direct(struct lowlat_qp *qp, struct ib_pd *pd, u32 port_number,
			    u32 receive_depth, struct lowlat_datapath *proof);

/* Whether lowlat_mlx5.ko could serve this device, and may. */
bool lowlat_direct_may_serve(struct ib_device *device);
bool lowlat_direct_is_loaded(void);

#endif
