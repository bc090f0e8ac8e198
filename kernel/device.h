/* SPDX-License-Identifier: GPL-2.0 */
/* The RDMA devices that are present. */
#ifndef LOWLAT_DEVICE_H
#define LOWLAT_DEVICE_H

#include <lowlat/abi/netlink.h>
#include <rdma/ib_verbs.h>

struct lowlat_device {
	struct list_head node;
	struct ib_event_handler events;
	struct work_struct on_fatal;
	struct lowlat_datapath proof;	/* of the direct path; zero until there is one */
};

/* Under lowlat_lock. hotplug.c keeps it up to date. */
extern struct list_head lowlat_devices;

/* The result stays valid while lowlat_lock is held. */
struct lowlat_device *lowlat_device_find(const char *name);

/*
 * Loads lowlat_mlx5.ko, if that could serve the device. Without lowlat_lock: loading may wait for
 * mlx5_core to probe another card, and adding that card's RDMA device takes the lock.
 */
void lowlat_device_load_direct_path(const char *name);

#endif
