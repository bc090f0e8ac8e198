/* SPDX-License-Identifier: GPL-2.0 */
/* The kernel's services for core/, as core/os.h describes them. */
#ifndef LOWLAT_OS_H
#define LOWLAT_OS_H

#include <linux/delay.h>
#include <linux/io.h>
#include <linux/timekeeping.h>
#include <linux/wait.h>
#include <linux/workqueue.h>
#include <asm/local64.h>
#include <lowlat/abi/channel.h>

#include "compat.h"
#include "neon.h"
#include "tracepoints.h"

#define lowlat_load(p)			READ_ONCE(*(p))
#define lowlat_store(p, v)		WRITE_ONCE(*(p), v)
#define lowlat_load_acquire(p)		smp_load_acquire(p)	/* each use names its pair */
#define lowlat_store_release(p, v)	smp_store_release(p, v)	/* each use names its pair */
#define lowlat_load_fence()		smp_rmb()		/* each use names its pair */
#define lowlat_store_fence()		smp_wmb()		/* each use names its pair */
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

#define lowlat_dma_load(p)		READ_ONCE(*(p))
#define lowlat_dma_store(p, v)		WRITE_ONCE(*(p), v)
#define lowlat_dma_rmb()		dma_rmb()	/* each use says what it orders */
#define lowlat_dma_wmb()		dma_wmb()	/* each use says what it orders */
#define lowlat_mmio_wmb()		wmb()		/* each use says what it orders */
#define lowlat_mmio_flush()		wmb()		/* each use says what it orders */

static __always_inline void lowlat_mmio_store64(void __iomem *to, const void *from)
{
	u64 word;

	memcpy(&word, from, sizeof(word));
	__raw_writeq(word, to);
}

static __always_inline void lowlat_mmio_copy_block(void __iomem *to, const void *from)
{
	u32 offset;

	if (lowlat_neon_copy_block(to, from))
		return;
	for (offset = 0; offset < 64; offset += sizeof(u64))
		lowlat_mmio_store64(to + offset, from + offset);
}

#define LOWLAT_OS_IS_MORTAL		false

struct lowlat_channel;

/* The client of one worker, present or not. Its lease points here. */
struct lowlat_client {
	struct lowlat_channel *channel;
	struct lowlat_holder holder;
	int notified;
	wait_queue_head_t sleepers;
	struct work_struct waking;	/* a client can make its wake-up take any time */
};

struct lowlat_os {
	const char *name;
	struct lowlat_client *clients;	/* by worker */
	struct lowlat_neon *neon;	/* if whoever naps holds NEON */
};

static inline u64 lowlat_os_clock(const struct lowlat_os *os)
{
	return ktime_get_ns();
}

static inline void lowlat_os_notify(struct lowlat_os *os, u32 worker)
{
	struct lowlat_client *client = &os->clients[worker];

	/* Pairs with the xchg() in lease_read(): who clears it sees what it announced. */
	if (!xchg(&client->notified, 1))
		queue_work(system_dfl_wq, &client->waking);
}

static inline void lowlat_os_nap(struct lowlat_os *os)
{
	if (os->neon)
		lowlat_neon_hold(os->neon, false);
	usleep_range(100, 200);
	if (os->neon)
		lowlat_neon_hold(os->neon, true);
}

static inline void lowlat_os_yield(struct lowlat_os *os)
{
	cond_resched();
}

static inline void lowlat_os_trace_misses(const struct lowlat_os *os, u32 count, u64 total)
{
	trace_lowlat_miss(os->name, count, total);
}

static inline void lowlat_os_trace_reset(const struct lowlat_os *os, u32 fault, u64 error)
{
	trace_lowlat_reset(os->name, fault, error, error >> 32);
	pr_notice_ratelimited("lowlat: %s: resetting the queue pair; last failed completion: status %u, vendor error %#x\n",
			      os->name, (u32)error, (u32)(error >> 32));
}

#endif
