// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "core/nic/connectx_io.h"
#include "core/nic/proof.h"

#define PATIENCE_NS		1000000000ULL
#define LEAST_NAPS		100
#define BLUEFLAME_TRIES		32
#define TEST_IMMEDIATE		0x12345678U

/* The buffer's first half is sent, and its second half receives. */
#define HALF			(LOWLAT_PROOF_BYTES / 2)

/* The most that one block holds, the most that goes inline, and a send from memory. */
static const __u32 lengths[] = {
	LOWLAT_WQE_BLOCK - CONNECTX_INLINE_OFFSET, LOWLAT_CONNECTX_MAX_INLINE, HALF
};

#define SENDS			(sizeof(lengths) / sizeof(*lengths))

struct waiter {
	struct lowlat_os *os;
	__u64 patience_ns;
};

/* Returns NULL if none comes. Naps are counted too, since this thread may itself be held up. */
static const struct connectx_cqe *await_cqe(struct lowlat_connectx_cq *cq, struct waiter *waiter)
{
	__u64 start = lowlat_os_clock(waiter->os);
	__u32 naps;

	for (naps = 0; !connectx_cqe_is_ready(cq, cq->consumed); naps++) {
		if (naps >= LEAST_NAPS && lowlat_os_clock(waiter->os) - start > waiter->patience_ns)
			return NULL;
		lowlat_os_nap(waiter->os);
	}
	lowlat_dma_rmb();
	return connectx_cqe_at(cq, cq->consumed++);
}

static bool send_completes(struct lowlat_connectx *connectx, struct waiter *waiter)
{
	const struct connectx_cqe *cqe = await_cqe(&connectx->send_cq, waiter);

	return cqe && connectx_cqe_opcode(cqe) == CONNECTX_CQE_SEND_DONE;
}

/* The first receive stays empty, as a channel's are. The next ones take the sends. */
static void post_receives(struct lowlat_connectx *connectx,
			  const struct lowlat_proof_buffer *buffer)
{
	__u32 i;

	for (i = 1; i <= SENDS; i++) {
		struct connectx_data *sge = (void *)(connectx->rq + i * connectx->rq_stride);

		sge->length = cpu_to_be32(HALF);
		sge->lkey = cpu_to_be32(buffer->lkey);
		sge->address = cpu_to_be64(buffer->address + HALF);
	}
	connectx_post_receives(connectx, LOWLAT_PROOF_RECEIVES);
}

/* What a Sensor Bridge sends, but with no payload, so that it needs no rkey. */
static bool frame_comes_back(struct lowlat_connectx *connectx, struct waiter *waiter)
{
	struct connectx_wqe *wqe = connectx_prebuild(connectx, CONNECTX_OPCODE_WRITE_IMM);
	const struct connectx_cqe *cqe;

	/* The second segment is the remote address and key. */
	memset(&wqe->data, 0, sizeof(wqe->data));
	wqe->control.immediate = cpu_to_be32(TEST_IMMEDIATE);
	connectx_finish_wqe(connectx, wqe, sizeof(*wqe) / CONNECTX_SEGMENT);
	connectx_ring_doorbell(connectx, 1, true, 0);
	if (!send_completes(connectx, waiter))
		return false;
	cqe = await_cqe(&connectx->recv_cq, waiter);
	return cqe && connectx_cqe_opcode(cqe) == CONNECTX_CQE_WRITE_IMM && !cqe->length &&
	       be32_to_cpu(cqe->immediate) == TEST_IMMEDIATE;
}

static bool send_comes_back(struct lowlat_nic *nic, struct waiter *waiter, __u8 *memory,
			    __u32 length)
{
	struct lowlat_connectx *connectx = &nic->connectx;
	struct lowlat_send_request send = { memory, length, length <= nic->max_inline };
	const struct connectx_cqe *cqe;
	__u32 i;

	for (i = 0; i < length; i++) {
		memory[i] = i * 7 + length;
		memory[HALF + i] = ~memory[i];
	}
	connectx_write_send(connectx, 0, &send);
	connectx_ring_doorbell(connectx, 1, true, 0);
	if (!send_completes(connectx, waiter))
		return false;
	cqe = await_cqe(&connectx->recv_cq, waiter);
	if (!cqe || connectx_cqe_opcode(cqe) != CONNECTX_CQE_SEND_ARRIVED ||
	    be32_to_cpu(cqe->length) != length)
		return false;
	/* With 128-byte entries, the NIC may put a short payload in front of its CQE instead. */
	if (cqe->opcode_owner & CONNECTX_CQE_HAS_PAYLOAD)
		return connectx->recv_cq.entry_size > sizeof(*cqe) && length <= sizeof(*cqe) &&
		       !memcmp(memory, cqe - 1, length);
	return !memcmp(memory, memory + HALF, length);
}

static struct connectx_wqe *write_nop(struct lowlat_connectx *connectx)
{
	struct connectx_wqe *wqe = connectx_prebuild(connectx, CONNECTX_OPCODE_NOP);

	connectx_finish_wqe(connectx, wqe, 1);
	return wqe;
}

/*
 * Sends a NOP that is signalled in its BlueFlame copy, but not in memory. It completes only if the
 * NIC used the copy. A second NOP, signalled in both, shows when the first has been dealt with.
 * Returns 1 or 0, or -1 if the queue pair has failed.
 */
static int blueflame_arrives(struct lowlat_connectx *connectx, struct waiter *waiter)
{
	union {
		struct connectx_wqe wqe;
		__u64 words[LOWLAT_WQE_BLOCK / sizeof(__u64)];
	} copy;
	const struct connectx_cqe *cqe;
	bool arrived;

	memcpy(&copy, write_nop(connectx), sizeof(copy));
	copy.wqe.control.flags = CONNECTX_WQE_SIGNALLED;
	lowlat_mmio_copy_block(connectx_begin_doorbell(connectx), &copy);
	connectx_end_doorbell(connectx);
	lowlat_os_nap(waiter->os);

	write_nop(connectx);
	connectx_ring_doorbell(connectx, 1, true, 0);
	cqe = await_cqe(&connectx->send_cq, waiter);
	if (!cqe || connectx_cqe_opcode(cqe) != CONNECTX_CQE_SEND_DONE)
		return -1;
	arrived = be16_to_cpu(cqe->wqe_index) != (connectx->sq_last & CONNECTX_WQE_INDEX_MASK);
	return arrived && !send_completes(connectx, waiter) ? -1 : arrived;
}

bool lowlat_connectx_prove(struct lowlat_nic *scratch, struct lowlat_os *os, bool has_link,
			   const struct lowlat_proof_buffer *buffer,
			   struct lowlat_datapath *datapath)
{
	struct waiter waiter = { os, has_link ? PATIENCE_NS : 0 };
	struct lowlat_connectx *connectx = &scratch->connectx;
	__u32 arrived = 0, i;

	lowlat_connectx_set_region(connectx, buffer->memory, buffer->address, buffer->lkey);
	post_receives(connectx, buffer);
	if (!frame_comes_back(connectx, &waiter))
		return false;
	for (i = 0; i < SENDS; i++)
		if (!send_comes_back(scratch, &waiter, buffer->memory, lengths[i]))
			return false;

	for (i = 0; connectx->blueflame_half && i < BLUEFLAME_TRIES; i++) {
		int outcome = blueflame_arrives(connectx, &waiter);

		if (outcome < 0)
			return false;
		arrived += outcome;
	}
	datapath->blueflame_tried = i;
	datapath->blueflame_arrived = arrived;
	return true;
}
