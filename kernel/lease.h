/* SPDX-License-Identifier: GPL-2.0 */
/* The file that an attached client holds. It is also its notify and kick descriptors. */
#ifndef LOWLAT_LEASE_H
#define LOWLAT_LEASE_H

#include "channel.h"

/* Attaches, under lowlat_lock. Returns the new descriptor. */
int lowlat_lease_issue(struct lowlat_channel *channel, const struct lowlat_ioc_attach *request);

#endif
