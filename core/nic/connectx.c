// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The direct path's rarer work: setting the queues up, send completions, and events. */
#include "core/nic/connectx_io.h"

#define SYNDROME_LOCAL_LENGTH		0x01
#define SYNDROME_LOCAL_QP_OPERATION	0x02
#define SYNDROME_LOCAL_PROTECTION	0x04
#define SYNDROME_FLUSH			0x05
#define SYNDROME_LOCAL_ACCESS		0x11

static bool is_power_of_two(__u32 number)
{
	return number && !(number & (number - 1));
}

static bool cq_fits(const struct lowlat_connectx_cq_memory *cq, __u32 outstanding)
{
	return is_power_of_two(cq->count) && cq->count > outstanding &&
	       (cq->entry_size == sizeof(struct connectx_cqe) ||
		cq->entry_size == 2 * sizeof(struct connectx_cqe));
}

static bool queues_fit(const struct lowlat_connectx_queues *queues, __u32 receive_depth)
{
	return cq_fits(&queues->recv_cq, receive_depth) &&
	       cq_fits(&queues->send_cq, LOWLAT_SEND_DEPTH) &&
	       is_power_of_two(queues->sq_blocks) &&
	       queues->sq_blocks >= LOWLAT_SEND_DEPTH * LOWLAT_WQE_MOST_BLOCKS &&
	       is_power_of_two(queues->rq_count) && queues->rq_count >= receive_depth &&
	       is_power_of_two(queues->rq_stride) && queues->rq_stride >= CONNECTX_SEGMENT &&
	       queues->blueflame && !(queues->blueflame_half % LOWLAT_WQE_BLOCK);
}

/* Every CQE starts with the owner bit of the second lap, so that bit alone says if it is new. */
static void init_cq(struct lowlat_connectx_cq *cq, const struct lowlat_connectx_cq_memory *memory)
{
	__u32 i;

	cq->cqes = (__u8 *)memory->entries + memory->entry_size - sizeof(struct connectx_cqe);
	cq->count = memory->count;
	cq->entry_size = memory->entry_size;
	cq->record = memory->record;
	cq->uar = memory->uar;
	cq->number = memory->number;
	for (i = 0; i < cq->count; i++)
		connectx_cqe_at(cq, i)->opcode_owner =
			CONNECTX_CQE_INVALID << CONNECTX_CQE_OPCODE_SHIFT | CONNECTX_CQE_OWNER;
}

bool lowlat_connectx_init(struct lowlat_connectx *connectx,
			  const struct lowlat_connectx_queues *queues, __u32 receive_depth)
{
	struct connectx_data *rq = queues->rq;
	__u32 i;

	if (!queues_fit(queues, receive_depth))
		return false;
	memset(connectx, 0, sizeof(*connectx));
	init_cq(&connectx->recv_cq, &queues->recv_cq);
	init_cq(&connectx->send_cq, &queues->send_cq);
	connectx->sq = queues->sq;
	connectx->sq_mask = queues->sq_blocks - 1;
	connectx->rq = queues->rq;
	connectx->rq_stride = queues->rq_stride;
	connectx->qpn = queues->qpn;
	connectx->record = queues->record;
	connectx->blueflame = queues->blueflame;
	connectx->blueflame_half = queues->blueflame_half;

	/* A frame is an RDMA WRITE, which uses a receive up but puts no bytes in it. */
	for (i = 0; i < queues->rq_count * queues->rq_stride / CONNECTX_SEGMENT; i++)
		rq[i] = (struct connectx_data){ .lkey = cpu_to_be32(CONNECTX_NO_LKEY) };
	lowlat_connectx_reset(connectx);
	return true;
}

void lowlat_connectx_set_region(struct lowlat_connectx *connectx, const void *memory,
				__u64 address, __u32 lkey)
{
	connectx->region = memory;
	connectx->region_address = address;
	connectx->lkey = lkey;
}

static void discard_completions(struct lowlat_connectx_cq *cq)
{
	__u32 left = cq->count;

	while (left-- && connectx_cqe_is_ready(cq, cq->consumed))
		cq->consumed++;
	connectx_return_cqes(cq);
}

void lowlat_connectx_reset(struct lowlat_connectx *connectx)
{
	discard_completions(&connectx->recv_cq);
	discard_completions(&connectx->send_cq);
	connectx->receives_posted = 0;
	connectx->sq_head = 0;
	connectx->tokens_returned = connectx->tokens_given;
	lowlat_dma_store(&connectx->record[CONNECTX_RECORD_RECEIVES], 0);
	lowlat_dma_store(&connectx->record[CONNECTX_RECORD_SENDS], 0);
	connectx_prebuild(connectx, CONNECTX_OPCODE_SEND);
}

/* The other syndromes are for RC or for memory windows. */
static enum lowlat_wc_status status_of(__u8 syndrome)
{
	switch (syndrome) {
	case SYNDROME_LOCAL_LENGTH:
		return LOWLAT_WC_LOC_LEN_ERR;
	case SYNDROME_LOCAL_QP_OPERATION:
		return LOWLAT_WC_LOC_QP_OP_ERR;
	case SYNDROME_LOCAL_PROTECTION:
		return LOWLAT_WC_LOC_PROT_ERR;
	case SYNDROME_FLUSH:
		return LOWLAT_WC_WR_FLUSH_ERR;
	case SYNDROME_LOCAL_ACCESS:
		return LOWLAT_WC_LOC_ACCESS_ERR;
	default:
		return LOWLAT_WC_GENERAL_ERR;
	}
}

struct lowlat_completion_error lowlat_connectx_error_of(const struct connectx_cqe *cqe)
{
	if (connectx_cqe_opcode(cqe) < CONNECTX_CQE_SEND_FAILED)
		return (struct lowlat_completion_error){ LOWLAT_WC_SUCCESS };
	return (struct lowlat_completion_error){ status_of(cqe->syndrome), cqe->vendor_error };
}

struct lowlat_completion_error lowlat_connectx_poll_sends(struct lowlat_connectx *connectx,
							  __u64 *token)
{
	struct lowlat_completion_error error = { LOWLAT_WC_SUCCESS };
	struct lowlat_connectx_cq *cq = &connectx->send_cq;
	__u32 first = cq->consumed;

	while (!error.status && connectx_cqe_is_ready(cq, cq->consumed)) {
		lowlat_dma_rmb();
		error = lowlat_connectx_error_of(connectx_cqe_at(cq, cq->consumed++));
		if (!error.status && connectx->tokens_returned == connectx->tokens_given)
			error.status = LOWLAT_WC_GENERAL_ERR;	/* no send asked for this one */
		if (!error.status)
			*token = connectx->tokens[connectx->tokens_returned++ % LOWLAT_SEND_DEPTH];
	}
	if (cq->consumed != first)
		connectx_return_cqes(cq);
	return error;
}

void lowlat_connectx_note_event(struct lowlat_connectx_cq *cq)
{
	lowlat_store(&cq->events, cq->events + 1);
}

/* The NIC raises the event at once if the CQ already holds a CQE that has not been read. */
static void arm_cq(struct lowlat_connectx_cq *cq)
{
	__u32 sequence = lowlat_load(&cq->events) & CONNECTX_ARM_SEQUENCE_MASK;
	__be32 doorbell[2] __attribute__((__aligned__(8))) = {
		cpu_to_be32(sequence << CONNECTX_ARM_SEQUENCE_SHIFT |
			    (cq->consumed & CONNECTX_CQE_INDEX_MASK)),
		cpu_to_be32(cq->number),
	};

	lowlat_dma_store(&cq->record[CONNECTX_RECORD_ARM], doorbell[0]);
	lowlat_mmio_wmb();
	lowlat_mmio_store64((__u8 __iomem *)cq->uar + CONNECTX_CQ_DOORBELL, doorbell);
	lowlat_mmio_flush();
}

bool lowlat_connectx_arm(struct lowlat_connectx *connectx)
{
	arm_cq(&connectx->recv_cq);
	arm_cq(&connectx->send_cq);
	return !connectx_cqe_is_ready(&connectx->recv_cq, connectx->recv_cq.consumed);
}
