/* SPDX-License-Identifier: GPL-2.0 */
/* The kernel's port for core/, as core/engine.h describes it. queue.c sets it up. */
#ifndef LOWLAT_PORT_H
#define LOWLAT_PORT_H

#include <linux/bottom_half.h>
#include <linux/poll.h>
#include <linux/timekeeping.h>
#include <linux/wait.h>
#include <linux/workqueue.h>
#include <rdma/ib_verbs.h>
#include <asm/local64.h>

#include "compat.h"
#include "port_types.h"

#define lowlat_load(p)			READ_ONCE(*(p))
#define lowlat_store(p, v)		WRITE_ONCE(*(p), v)
#define lowlat_load_acquire(p)		smp_load_acquire(p)	/* each use names its pair */
#define lowlat_store_release(p, v)	smp_store_release(p, v)	/* each use names its pair */
#define lowlat_full_barrier()		smp_mb()		/* each use names its pair */

/* On x86 this is one unlocked instruction; elsewhere it would be an atomic one. */
#ifdef CONFIG_X86
#define lowlat_add(p, n)		local64_add(n, (local64_t *)(p))
#else
#define lowlat_add(p, n)		lowlat_add_plainly(p, n)

static inline void lowlat_add_plainly(u64 *counter, u64 amount)
{
	WRITE_ONCE(*counter, *counter + amount);
}
#endif

#define LOWLAT_PORT_REPOST		16
#define LOWLAT_PORT_SENDS		256

struct lowlat_send {
	struct ib_ud_wr request;
	struct ib_sge payload;
};

struct lowlat_receive {
	struct ib_recv_wr request;
	struct ib_sge parts[LOWLAT_LANDING_PARTS];
};

struct lowlat_port {
	struct ib_qp *qp;
	struct ib_cq *recv_cq;
	struct ib_cq *send_cq;
	struct ib_wc *completions;	/* a batch of them */
	struct lowlat_send *sends;	/* a batch of them, chained */
	u8 *memory;
	u32 lkey;
	u32 receive_depth;
	u32 max_inline;
	bool software;

	int notified;
	wait_queue_head_t client;
	struct work_struct waking;	/* a client can make its wake-up take any time */
	struct lowlat_receive receives[LOWLAT_PORT_REPOST];	/* chained; on hsb, empty */
};

static inline u64 lowlat_port_clock(const struct lowlat_port *port)
{
	return ktime_get_ns();
}

static inline u32 lowlat_port_poll(struct lowlat_port *port, u32 most)
{
	int count = ib_poll_cq(port->recv_cq, most, port->completions);

	if (likely(count >= 0))
		return count;
	port->completions[0].status = IB_WC_GENERAL_ERR;
	return 1;
}

static inline int lowlat_port_completion(const struct lowlat_port *port, u32 index, u32 *immediate,
					 u32 *length)
{
	const struct ib_wc *completion = &port->completions[index];

	*immediate = be32_to_cpu(completion->ex.imm_data);
	*length = completion->byte_len;
	if (unlikely(completion->status != IB_WC_SUCCESS))
		return -EIO;
	return completion->opcode == IB_WC_RECV_RDMA_WITH_IMM;
}

static inline enum lowlat_fault lowlat_fault_of(enum ib_wc_status status)
{
	switch (status) {
	case IB_WC_SUCCESS:
		return LOWLAT_FAULT_NONE;
	case IB_WC_LOC_LEN_ERR:
		return LOWLAT_FAULT_TOO_LONG;
	case IB_WC_REM_INV_REQ_ERR:
	case IB_WC_REM_OP_ERR:
		return LOWLAT_FAULT_REFUSED;
	case IB_WC_RETRY_EXC_ERR:
		return LOWLAT_FAULT_UNANSWERED;
	default:
		return LOWLAT_FAULT_OTHER;
	}
}

static inline enum lowlat_fault lowlat_port_message(const struct lowlat_port *port, u32 index,
						    struct lowlat_arrival *arrival)
{
	const struct ib_wc *completion = &port->completions[index];

	arrival->length = completion->byte_len;
	arrival->immediate = be32_to_cpu(completion->ex.imm_data);
	arrival->qpn = completion->src_qp;
	arrival->has_immediate = completion->wc_flags & IB_WC_WITH_IMM;
	return lowlat_fault_of(completion->status);
}

static inline void lowlat_port_stage_receive(struct lowlat_port *port, u32 index,
					     const struct lowlat_landing *landing)
{
	struct lowlat_receive *receive = &port->receives[index];
	struct ib_sge *part = receive->parts;

	if (landing->grh)
		*part++ = (struct ib_sge){
			landing->grh - port->memory, LOWLAT_GRH_SIZE, port->lkey
		};
	*part++ = (struct ib_sge){ landing->payload - port->memory, landing->size, port->lkey };
	if (landing->spill)
		*part++ = (struct ib_sge){
			landing->spill - port->memory, LOWLAT_MAX_DATAGRAM, port->lkey
		};
	receive->request.num_sge = part - receive->parts;
}

static inline bool lowlat_port_post_receives(struct lowlat_port *port, u32 count)
{
	struct ib_recv_wr *last = &port->receives[count - 1].request;
	struct ib_recv_wr *next = last->next;
	int err;

	last->next = NULL;
	err = ib_post_recv(port->qp, &port->receives[0].request, NULL);
	last->next = next;
	return !err;
}

static inline void lowlat_port_address(struct lowlat_port *port, u32 index, void *route, u32 qpn,
				       u32 immediate)
{
	struct ib_ud_wr *request = &port->sends[index].request;

	request->ah = route;
	request->remote_qpn = qpn;
	request->wr.ex.imm_data = cpu_to_be32(immediate);
}

static inline u32 lowlat_port_depth(const struct lowlat_port *port)
{
	return port->receive_depth;
}

static inline bool lowlat_port_repost(struct lowlat_port *port)
{
	return !ib_post_recv(port->qp, &port->receives[0].request, NULL);
}

static inline bool lowlat_port_stage(struct lowlat_port *port, u32 index, const u8 *payload,
				     u32 length)
{
	struct lowlat_send *send = &port->sends[index];
	bool borrows = length > port->max_inline;

	/* An inline send names a kernel address; any other, an offset in the local region. */
	send->payload.addr = borrows ? payload - port->memory : (uintptr_t)payload;
	send->payload.length = length;
	/* To mlx5, a segment of no bytes means 2 GiB. */
	send->request.wr.num_sge = !!length;
	send->request.wr.send_flags = borrows ? 0 : IB_SEND_INLINE;
	return borrows;
}

static inline void lowlat_port_signal(struct lowlat_port *port, u32 index, u64 token)
{
	struct ib_send_wr *request = &port->sends[index].request.wr;

	request->wr_id = token;
	request->send_flags |= IB_SEND_SIGNALED;
}

static inline u32 lowlat_port_most_inline(const struct lowlat_port *port)
{
	return port->max_inline;
}

static inline bool lowlat_port_post(struct lowlat_port *port, u32 count, bool signal, u64 token)
{
	struct ib_send_wr *last = &port->sends[count - 1].request.wr;
	struct ib_send_wr *next = last->next;
	int err;

	last->next = NULL;
	last->wr_id = token;
	if (signal)
		last->send_flags |= IB_SEND_SIGNALED;

	/* Older Soft-RoCE sends from a tasklet: run it now, not when ksoftirqd gets our CPU. */
	if (port->software)
		local_bh_disable();
	err = ib_post_send(port->qp, &port->sends[0].request.wr, NULL);
	if (port->software)
		local_bh_enable();

	last->next = next;
	return !err;
}

static inline int lowlat_port_reap(struct lowlat_port *port, u64 *token)
{
	struct ib_wc completions[4];
	int reaped = 0;
	int count, i;

	/* This ends, since nobody else posts. */
	do {
		count = ib_poll_cq(port->send_cq, ARRAY_SIZE(completions), completions);
		if (unlikely(count < 0))
			return -LOWLAT_FAULT_OTHER;
		for (i = 0; i < count; i++) {
			if (unlikely(completions[i].status != IB_WC_SUCCESS))
				return -(int)lowlat_fault_of(completions[i].status);
			*token = completions[i].wr_id;
		}
		reaped += count;
	} while (count == ARRAY_SIZE(completions));
	return reaped;
}

/* A ConnectX raises the event at once for a completion that already waits; others report it. */
static inline bool lowlat_port_arm(struct lowlat_port *port)
{
	enum ib_cq_notify_flags flags = IB_CQ_NEXT_COMP | IB_CQ_REPORT_MISSED_EVENTS;

	return ib_req_notify_cq(port->recv_cq, flags) <= 0 &&
	       ib_req_notify_cq(port->send_cq, flags) <= 0;
}

static inline void lowlat_port_notify(struct lowlat_port *port)
{
	/* Pairs with the xchg() in lease_read(): who clears it sees what it announced. */
	if (!xchg(&port->notified, 1))
		queue_work(system_dfl_wq, &port->waking);
}

#endif
