/* SPDX-License-Identifier: GPL-2.0 */
/* A channel's RDMA objects. All of this runs under lowlat_lock. */
#ifndef LOWLAT_QUEUE_H
#define LOWLAT_QUEUE_H

#include "core/nic/transition.h"
#include "device.h"
#include "qp.h"

struct lowlat_regions {
	struct ib_mr *remote;		/* the RX slots alone, at address 0; only on hsb */
	struct ib_mr *local;		/* everything; no peer can use it */
};

struct lowlat_queue {
	struct ib_device *device;	/* NULL while closed */
	u32 port_number;
	struct ib_pd *pd;
	struct lowlat_regions regions;
	union ib_gid groups[LOWLAT_MAX_GROUPS];
	u32 group_count;
	struct lowlat_qp qp;
};

/* @memory is where the module has mapped the memory that the caller has at @address. */
int lowlat_queue_open(struct lowlat_queue *queue, struct lowlat_device *device, u32 port_number,
		      void *memory, u64 address);
void lowlat_queue_close(struct lowlat_queue *queue);

/* Registers the caller's mapping at @address. Using the result deregisters the older regions. */
int lowlat_queue_register(struct lowlat_queue *queue, u64 address, struct lowlat_regions *regions);
void lowlat_queue_use_regions(struct lowlat_queue *queue, const struct lowlat_regions *regions,
			      void *memory);

int lowlat_queue_modify(struct lowlat_queue *queue, const struct lowlat_qp_transition *transition);

/* Whether the device has reported a fault that a reset has not mended since. */
bool lowlat_queue_is_broken(struct lowlat_queue *queue);

/* On ud. */
struct ib_ah *lowlat_queue_create_ah(struct lowlat_queue *queue, const struct lowlat_path *path);
int lowlat_queue_join(struct lowlat_queue *queue, const struct lowlat_address *group);

#endif
