/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * On rc and ud, the RX slots that hold no message, as a queue. Those at its front are posted as
 * receives, and a queue pair fills them in that order.
 */
#ifndef LOWLAT_CORE_FREE_LIST_H
#define LOWLAT_CORE_FREE_LIST_H

#include "core/ring/rings.h"

/* Positions run free: front <= unposted <= end. */
struct lowlat_free_list {
	__u32 *slots;			/* NULL on hsb and loop */
	__u32 mask;
	__u32 front;
	__u32 unposted;
	__u32 end;
	__u32 recycled;			/* the first message whose slot has not come back */
};

static inline __u32 *free_list_at(const struct lowlat_free_list *list, __u32 position)
{
	return &list->slots[position & list->mask];
}

static inline __u32 free_list_posted(const struct lowlat_free_list *list)
{
	return list->unposted - list->front;
}

static inline void free_list_add(struct lowlat_free_list *list, __u32 slot)
{
	*free_list_at(list, list->end++) = slot;
}

static inline __u32 free_list_take(struct lowlat_free_list *list)
{
	return *free_list_at(list, list->front++);
}

/* Takes back the slots of the messages that the client has released. */
static inline void free_list_recycle(struct lowlat_free_list *list, const struct lowlat_rx_ring *rx)
{
	for (; list->recycled != rx->released; list->recycled++)
		free_list_add(list, rx->deliveries[list->recycled & rx->memory.mask].slot);
}

#endif
