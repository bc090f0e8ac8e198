/* SPDX-License-Identifier: GPL-2.0 */
/* RDMA devices, as they come and go. */
#ifndef LOWLAT_DEVICE_H
#define LOWLAT_DEVICE_H

#include <rdma/ib_verbs.h>

int lowlat_devices_init(void);
void lowlat_devices_exit(void);

/* The result stays valid while lowlat_lock is held, or a channel is bound to it. */
struct ib_device *lowlat_device_find(const char *name);

#endif
