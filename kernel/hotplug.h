/* SPDX-License-Identifier: GPL-2.0 */
/* Follows RDMA devices and their links as they come and go, and tells their channels. */
#ifndef LOWLAT_HOTPLUG_H
#define LOWLAT_HOTPLUG_H

int lowlat_hotplug_init(void);
void lowlat_hotplug_exit(void);

#endif
