/* SPDX-License-Identifier: GPL-2.0 */
/* The kernel's verbs NIC, as core/nic/queues.h describes one. verbs.c sets it up. */
#ifndef LOWLAT_VERBS_H
#define LOWLAT_VERBS_H

#include <linux/bottom_half.h>
#include <rdma/ib_verbs.h>

#include "core/nic/work.h"

struct lowlat_verbs_send {
	struct ib_ud_wr request;
	struct ib_sge payload;
};

struct lowlat_verbs_receive {
	struct ib_recv_wr request;
	struct ib_sge sges[LOWLAT_RECEIVE_SGES];
};

struct lowlat_verbs {
	struct ib_qp *qp;
	struct ib_cq *recv_cq;
	struct ib_cq *send_cq;
	struct ib_wc *completions;		/* a batch of them */
	struct lowlat_verbs_send *sends;	/* a batch of them, chained */
	u8 *memory;				/* at address 0 under "lkey" */
	u32 lkey;
	u32 qkey;
	bool software;
	struct lowlat_verbs_receive receives[LOWLAT_REPOST_BATCH];	/* chained; on hsb, empty */
};

static inline u32 lowlat_verbs_poll_receives(struct lowlat_verbs *verbs, u32 most)
{
	int count = ib_poll_cq(verbs->recv_cq, most, verbs->completions);

	if (likely(count >= 0))
		return count;
	verbs->completions[0] = (struct ib_wc){ .status = IB_WC_GENERAL_ERR };
	return 1;
}

static inline struct lowlat_completion lowlat_verbs_read_receive(const struct lowlat_verbs *verbs,
								 u32 index)
{
	const struct ib_wc *completion = &verbs->completions[index];

	return (struct lowlat_completion){
		.error = { completion->status, completion->vendor_err },
		.length = completion->byte_len,
		.immediate = be32_to_cpu(completion->ex.imm_data),
		.qpn = completion->src_qp,
		.has_immediate = completion->wc_flags & IB_WC_WITH_IMM,
		.is_write = completion->status == IB_WC_SUCCESS &&
			    completion->opcode == IB_WC_RECV_RDMA_WITH_IMM,
	};
}

static inline struct ib_sge verbs_sge(const struct lowlat_verbs *verbs, const u8 *start, u32 size)
{
	return (struct ib_sge){ start - verbs->memory, size, verbs->lkey };
}

static inline void lowlat_verbs_write_receive(struct lowlat_verbs *verbs, u32 index,
					      const struct lowlat_receive_request *receive)
{
	struct lowlat_verbs_receive *to = &verbs->receives[index];
	struct ib_sge *sge = to->sges;

	if (receive->grh)
		*sge++ = verbs_sge(verbs, receive->grh, LOWLAT_GRH_SIZE);
	*sge++ = verbs_sge(verbs, receive->payload, receive->size);
	if (receive->spill)
		*sge++ = verbs_sge(verbs, receive->spill, LOWLAT_MAX_DATAGRAM);
	to->request.num_sge = sge - to->sges;
}

static inline bool lowlat_verbs_post_receives(struct lowlat_verbs *verbs, u32 count)
{
	struct ib_recv_wr *last = &verbs->receives[count - 1].request;
	struct ib_recv_wr *next = last->next;
	int err;

	last->next = NULL;
	err = ib_post_recv(verbs->qp, &verbs->receives[0].request, NULL);
	last->next = next;
	return !err;
}

static inline void lowlat_verbs_write_send(struct lowlat_verbs *verbs, u32 index,
					   const struct lowlat_send_request *send)
{
	struct lowlat_verbs_send *to = &verbs->sends[index];

	to->payload = verbs_sge(verbs, send->payload, send->length);
	/* An inline send names a kernel address. */
	if (send->is_inline)
		to->payload.addr = (uintptr_t)send->payload;
	/* To mlx5, a segment of no bytes means 2 GiB. */
	to->request.wr.num_sge = !!send->length;
	to->request.wr.send_flags = (send->is_inline ? IB_SEND_INLINE : 0) |
				    (send->signalled ? IB_SEND_SIGNALED : 0);
	to->request.wr.wr_id = send->token;
	if (send->ah) {
		to->request.ah = send->ah;
		to->request.remote_qpn = send->qpn;
		to->request.remote_qkey = verbs->qkey;
		to->request.wr.ex.imm_data = cpu_to_be32(send->immediate);
	}
}

static inline bool lowlat_verbs_post_sends(struct lowlat_verbs *verbs, u32 count, bool signal,
					   u64 token)
{
	struct ib_send_wr *last = &verbs->sends[count - 1].request.wr;
	struct ib_send_wr *next = last->next;
	int err;

	last->next = NULL;
	last->wr_id = token;
	if (signal)
		last->send_flags |= IB_SEND_SIGNALED;

	/* Older Soft-RoCE sends from a tasklet: run it now, not when ksoftirqd gets our CPU. */
	if (verbs->software)
		local_bh_disable();
	err = ib_post_send(verbs->qp, &verbs->sends[0].request.wr, NULL);
	if (verbs->software)
		local_bh_enable();

	last->next = next;
	return !err;
}

static inline struct lowlat_completion_error lowlat_verbs_poll_sends(struct lowlat_verbs *verbs,
								     u64 *token)
{
	struct ib_wc completions[4], *completion;
	int count;

	/* This ends, since nobody else posts. */
	do {
		count = ib_poll_cq(verbs->send_cq, ARRAY_SIZE(completions), completions);
		if (unlikely(count < 0))
			return (struct lowlat_completion_error){ IB_WC_GENERAL_ERR };
		for (completion = completions; completion < completions + count; completion++) {
			if (unlikely(completion->status != IB_WC_SUCCESS))
				return (struct lowlat_completion_error){
					completion->status, completion->vendor_err
				};
			*token = completion->wr_id;
		}
	} while (count == ARRAY_SIZE(completions));
	return (struct lowlat_completion_error){ IB_WC_SUCCESS };
}

/* A ConnectX raises the event at once for a completion that already waits; others report it. */
static inline bool lowlat_verbs_arm(struct lowlat_verbs *verbs)
{
	enum ib_cq_notify_flags flags = IB_CQ_NEXT_COMP | IB_CQ_REPORT_MISSED_EVENTS;

	return ib_req_notify_cq(verbs->recv_cq, flags) <= 0 &&
	       ib_req_notify_cq(verbs->send_cq, flags) <= 0;
}

#endif
