/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * The direct path's work for each message: read a CQE, patch a WQE, send it by BlueFlame.
 *
 * After a plain doorbell, the NIC fetches the WQE from memory, which is a round trip over PCIe.
 * BlueFlame writes the whole WQE to the NIC's register instead. If the CPU does not combine those
 * stores into whole blocks, the NIC takes them for a doorbell: slower, and still right.
 *
 * One thread at a time owns the queues and the register, so nothing here locks.
 */
#ifndef LOWLAT_CORE_CONNECTX_IO_H
#define LOWLAT_CORE_CONNECTX_IO_H

#include "core/nic/connectx.h"
#include "core/nic/connectx_format.h"

/* Every payload has this many readable bytes, and a copy of fixed size needs no call. */
#define CONNECTX_SHORT_COPY	32

struct lowlat_completion_error lowlat_connectx_error_of(const struct connectx_cqe *cqe);

static inline struct connectx_cqe *connectx_cqe_at(const struct lowlat_connectx_cq *cq, __u32 index)
{
	return (void *)(cq->cqes + (index & (cq->count - 1)) * cq->entry_size);
}

/* lowlat_dma_rmb() must come between this and reading the rest of the CQE. */
static inline bool connectx_cqe_is_ready(const struct lowlat_connectx_cq *cq, __u32 index)
{
	__u8 owner = lowlat_dma_load(&connectx_cqe_at(cq, index)->opcode_owner);

	return (owner & CONNECTX_CQE_OWNER) == !!(index & cq->count);
}

static inline __u32 connectx_cqe_opcode(const struct connectx_cqe *cqe)
{
	return cqe->opcode_owner >> CONNECTX_CQE_OPCODE_SHIFT;
}

/* Lets the NIC write over the CQEs that have been read. */
static inline void connectx_return_cqes(struct lowlat_connectx_cq *cq)
{
	lowlat_dma_store(&cq->record[CONNECTX_RECORD_CONSUMED],
			 cpu_to_be32(cq->consumed & CONNECTX_CQE_INDEX_MASK));
}

static __always_inline __u32 connectx_poll_receives(struct lowlat_connectx *connectx, __u32 most)
{
	struct lowlat_connectx_cq *cq = &connectx->recv_cq;
	__u32 first = cq->consumed, count = 0;

	while (count < most && connectx_cqe_is_ready(cq, first + count))
		count++;
	if (count) {
		lowlat_dma_rmb();
		cq->polled = first;
		cq->consumed = first + count;
	}
	return count;
}

static __always_inline struct lowlat_completion
connectx_read_receive(const struct lowlat_connectx *connectx, __u32 index)
{
	const struct lowlat_connectx_cq *cq = &connectx->recv_cq;
	const struct connectx_cqe *cqe = connectx_cqe_at(cq, cq->polled + index);
	struct lowlat_completion completion = {
		.length = be32_to_cpu(cqe->length),
		.immediate = be32_to_cpu(cqe->immediate),
		.is_write = connectx_cqe_opcode(cqe) == CONNECTX_CQE_WRITE_IMM,
	};

	if (unlikely(!completion.is_write))
		completion.error = lowlat_connectx_error_of(cqe);
	return completion;
}

/*
 * The receive WQEs never change, so posting is one store. Only a posted receive can bring a CQE,
 * so this is also the one moment at which the CQ needs to be told what has been read.
 */
static inline void connectx_post_receives(struct lowlat_connectx *connectx, __u32 count)
{
	connectx_return_cqes(&connectx->recv_cq);
	connectx->receives_posted += count;
	lowlat_dma_wmb();
	lowlat_dma_store(&connectx->record[CONNECTX_RECORD_RECEIVES],
			 cpu_to_be32(connectx->receives_posted & CONNECTX_WQE_INDEX_MASK));
}

static inline void *connectx_block_at(const struct lowlat_connectx *connectx, __u32 position)
{
	return connectx->sq + (position & connectx->sq_mask) * LOWLAT_WQE_BLOCK;
}

/* Writes the part of the next WQE that is known before its payload is. */
static inline struct connectx_wqe *connectx_prebuild(struct lowlat_connectx *connectx, __u32 opcode)
{
	struct connectx_wqe *wqe = connectx_block_at(connectx, connectx->sq_head);
	__u32 index = connectx->sq_head & CONNECTX_WQE_INDEX_MASK;

	wqe->control = (struct connectx_control){ cpu_to_be32(index << 8 | opcode) };
	return wqe;
}

static inline void connectx_finish_wqe(struct lowlat_connectx *connectx, struct connectx_wqe *wqe,
				       __u32 segments)
{
	__u32 per_block = LOWLAT_WQE_BLOCK / CONNECTX_SEGMENT;

	wqe->control.qpn_segments = cpu_to_be32(connectx->qpn << 8 | segments);
	connectx->sq_last = connectx->sq_head;
	connectx->sq_head += (segments + per_block - 1) / per_block;
}

/* A WQE of several blocks may run past the end of the queue, and go on at its start. */
static __always_inline void connectx_copy_inline(struct lowlat_connectx *connectx, __u8 *to,
						 const __u8 *payload, __u32 length)
{
	const __u8 *end;
	__u32 before_end;

	if (likely(length <= CONNECTX_SHORT_COPY)) {
		memcpy(to, payload, CONNECTX_SHORT_COPY);
		return;
	}
	end = connectx->sq + (connectx->sq_mask + 1) * LOWLAT_WQE_BLOCK;
	before_end = lowlat_min(length, end - to);
	memcpy(to, payload, before_end);
	if (unlikely(before_end != length))
		memcpy(connectx->sq, payload + before_end, length - before_end);
}

/* @index counts the sends since the last doorbell. An inline payload is copied at once. */
static __always_inline void connectx_write_send(struct lowlat_connectx *connectx, __u32 index,
						const struct lowlat_send_request *send)
{
	struct connectx_wqe *wqe = connectx_block_at(connectx, connectx->sq_head);
	__u32 length = send->length, size;

	if (unlikely(index))
		connectx_prebuild(connectx, CONNECTX_OPCODE_SEND);
	if (likely(send->is_inline)) {
		wqe->data.length = cpu_to_be32(length | CONNECTX_INLINE_SEGMENT);
		connectx_copy_inline(connectx, (__u8 *)wqe + CONNECTX_INLINE_OFFSET, send->payload,
				     length);
		size = likely(length) ? CONNECTX_INLINE_OFFSET + length : sizeof(wqe->control);
	} else {
		__u64 address = connectx->region_address + (send->payload - connectx->region);

		wqe->data.length = cpu_to_be32(length);
		wqe->data.lkey = cpu_to_be32(connectx->lkey);
		wqe->data.address = cpu_to_be64(address);
		size = sizeof(*wqe);
	}
	connectx_finish_wqe(connectx, wqe, (size + CONNECTX_SEGMENT - 1) / CONNECTX_SEGMENT);
}

/* The NIC may read the record at any time, and must find it before it sees the doorbell. */
static __always_inline __u8 __iomem *connectx_begin_doorbell(struct lowlat_connectx *connectx)
{
	lowlat_dma_wmb();
	lowlat_dma_store(&connectx->record[CONNECTX_RECORD_SENDS],
			 cpu_to_be32(connectx->sq_head & CONNECTX_WQE_INDEX_MASK));
	lowlat_mmio_wmb();
	return connectx->blueflame + connectx->blueflame_offset;
}

/* The halves take turns, so that the CPU cannot combine two WQEs into one write. */
static __always_inline void connectx_end_doorbell(struct lowlat_connectx *connectx)
{
	lowlat_mmio_flush();
	connectx->blueflame_offset ^= connectx->blueflame_half;
	connectx_prebuild(connectx, CONNECTX_OPCODE_SEND);
}

/* Posts the @count WQEs that were written since the last doorbell. A lone one goes by BlueFlame. */
static __always_inline void connectx_ring_doorbell(struct lowlat_connectx *connectx, __u32 count,
						   bool signal, __u64 token)
{
	__u32 position = connectx->sq_last, end = connectx->sq_head;
	struct connectx_wqe *last = connectx_block_at(connectx, position);
	__u8 __iomem *to;

	if (unlikely(signal)) {
		last->control.flags = CONNECTX_WQE_SIGNALLED;
		connectx->tokens[connectx->tokens_given++ % LOWLAT_SEND_DEPTH] = token;
	}
	to = connectx_begin_doorbell(connectx);
	if (likely(count == 1 && (end - position) * LOWLAT_WQE_BLOCK <= connectx->blueflame_half)) {
		lowlat_mmio_copy_block(to, last);
		while (unlikely(++position != end)) {
			to += LOWLAT_WQE_BLOCK;
			lowlat_mmio_copy_block(to, connectx_block_at(connectx, position));
		}
	} else {
		lowlat_mmio_store64(to, last);
	}
	connectx_end_doorbell(connectx);
}

#endif
