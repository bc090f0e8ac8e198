/* SPDX-License-Identifier: GPL-2.0 */
#ifndef LOWLAT_MAIN_H
#define LOWLAT_MAIN_H

#include <linux/atomic.h>
#include <linux/mutex.h>

/* Serialises the control plane. No poller, completion handler or kick ever takes it. */
extern struct mutex lowlat_lock;

/* Devices, channels, memories, queues, regions and poller threads; unloading warns of any left. */
extern atomic_t lowlat_live_objects;

#endif
