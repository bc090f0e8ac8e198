/* SPDX-License-Identifier: GPL-2.0 */
/* A channel's RDMA objects. All of this runs under lowlat_lock, with the poller stopped. */
#ifndef LOWLAT_QUEUE_H
#define LOWLAT_QUEUE_H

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

/* Replaces the regions with the caller's mapping at @address, leaving the queue pair reset. */
int lowlat_queue_register(struct lowlat_queue *queue, void *memory, u64 address);

/* Halts the queue pair and empties it, keeping its number; then connects it, given a @path. */
int lowlat_queue_restart(struct lowlat_queue *queue, const struct lowlat_path *path);

/* Stops the queue pair, and lets the engine take what had completed. */
void lowlat_queue_halt(struct lowlat_queue *queue);

/* On ud. A route fails with -EAGAIN as lowlat_engine_swap_route() does. */
int lowlat_queue_set_route(struct lowlat_queue *queue, const struct lowlat_path *path);
int lowlat_queue_join(struct lowlat_queue *queue, const struct lowlat_address *group);

/* After a restart. A send then asks for its route again. */
void lowlat_queue_forget_routes(struct lowlat_queue *queue);

/* Whether the device has reported a fault that a restart has not mended since. */
bool lowlat_queue_is_broken(struct lowlat_queue *queue);

bool lowlat_path_valid(const struct lowlat_path *path);
bool lowlat_queue_has_link(const struct lowlat_queue *queue);

#endif
