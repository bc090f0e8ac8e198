// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "core/nic/queues.h"

void lowlat_nic_use_verbs(struct lowlat_nic *nic, struct lowlat_verbs *verbs, __u32 receive_depth,
			  __u32 max_inline)
{
	nic->kind = LOWLAT_NIC_VERBS;
	nic->verbs = verbs;
	nic->receive_depth = receive_depth;
	nic->max_inline = max_inline;
}

bool lowlat_nic_use_connectx(struct lowlat_nic *nic, const struct lowlat_connectx_queues *queues,
			     __u32 receive_depth)
{
	if (!lowlat_connectx_init(&nic->connectx, queues, receive_depth))
		return false;
	nic->kind = LOWLAT_NIC_CONNECTX;
	nic->verbs = NULL;
	nic->receive_depth = receive_depth;
	nic->max_inline = LOWLAT_CONNECTX_MAX_INLINE;
	return true;
}

bool lowlat_nic_fill_receives(struct lowlat_nic *nic)
{
	nic->receives_owed = nic->receive_depth;
	return nic_repost_receives(nic, nic->kind, LOWLAT_REPOST_BATCH);
}

void lowlat_nic_forget_work(struct lowlat_nic *nic)
{
	nic->sq.signalled = nic->sq.posted;
	nic->sq.completed = nic->sq.posted;
	nic->receives_owed = 0;
}
