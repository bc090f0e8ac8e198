/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * On rc and ud, the RX slots that hold no message, as a queue. Those at its front are posted as
 * receives, and a queue pair fills them in that order.
 */
#ifndef LOWLAT_CORE_SPARES_H
#define LOWLAT_CORE_SPARES_H

#include "rx_ring.h"

static inline __u32 *spare_at(const struct lowlat_spares *spares, __u32 position)
{
	return &spares->slots[position & spares->mask];
}

static inline __u32 spares_posted(const struct lowlat_spares *spares)
{
	return spares->unposted - spares->front;
}

static inline void spares_add(struct lowlat_spares *spares, __u32 slot)
{
	*spare_at(spares, spares->end++) = slot;
}

static inline __u32 spares_take(struct lowlat_spares *spares)
{
	return *spare_at(spares, spares->front++);
}

static inline void recycle_released(struct lowlat_engine *engine)
{
	for (; engine->rx_recycled != engine->rx_released; engine->rx_recycled++)
		spares_add(&engine->spares, delivery_of(engine, engine->rx_recycled)->slot);
}

#endif
