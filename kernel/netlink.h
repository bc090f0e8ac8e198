/* SPDX-License-Identifier: GPL-2.0 */
#ifndef LOWLAT_NETLINK_H
#define LOWLAT_NETLINK_H

struct lowlat_channel;

int lowlat_netlink_init(void);
void lowlat_netlink_exit(void);

void lowlat_netlink_announce_state(const struct lowlat_channel *channel);
void lowlat_netlink_announce_route(const struct lowlat_channel *channel);
void lowlat_netlink_announce_devices(void);

#endif
