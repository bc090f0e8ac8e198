/* SPDX-License-Identifier: GPL-2.0 */
#ifndef LOWLAT_MAIN_H
#define LOWLAT_MAIN_H

#include <linux/atomic.h>
#include <linux/mutex.h>
#include <linux/workqueue.h>

/* Serialises the control plane. No poller, completion handler or kick ever takes it. */
extern struct mutex lowlat_lock;

/* For a channel's work that takes that lock, which could else fill a shared queue with sleepers. */
extern struct workqueue_struct *lowlat_control_queue;

/* Devices, channels, memories, queues, regions and poller threads; unloading warns of any left. */
extern atomic_t lowlat_live_objects;

#endif
