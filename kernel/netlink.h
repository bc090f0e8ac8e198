/* SPDX-License-Identifier: GPL-2.0 */
#ifndef LOWLAT_NETLINK_H
#define LOWLAT_NETLINK_H

int lowlat_netlink_init(void);
void lowlat_netlink_exit(void);

#endif
