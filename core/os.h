/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * What core/ needs of the system that it runs on. Whoever builds core/ supplies "lowlat_os.h",
 * with bool, errno values, memcmp(), memcpy(), memset(), offsetof(), likely(), unlikely(),
 * __always_inline, cpu_to_be32(), be32_to_cpu(), be16_to_cpu() and cpu_to_be64(), and
 * with these:
 *
 *   lowlat_os_clock(os)      CLOCK_MONOTONIC in ns
 *   lowlat_os_notify(os, i)  wakes the client of the channel's worker number @i
 *   lowlat_os_nap(os)        sleeps for about 100 us; never called in a turn
 *   lowlat_os_yield(os)      between the control plane's turns: lets other work go on
 *   LOWLAT_OS_IS_MORTAL      whether the engine can die without telling its clients
 *
 * For tracing, which may do nothing:
 *
 *   lowlat_os_trace_misses(os, count, total)             messages have missed the budget
 *   lowlat_os_trace_reset(os, fault, completion_error)   the queue pair is about to be reset
 *
 * Between CPUs:
 *
 *   lowlat_load(), lowlat_load_acquire(), lowlat_store(), lowlat_store_release(),
 *   lowlat_load_fence(), lowlat_store_fence(), lowlat_full_barrier(), and lowlat_add() for a
 *   counter that has one writer
 *
 * Between a CPU and a NIC:
 *
 *   lowlat_dma_load(), lowlat_dma_store()   one access to memory that the NIC also uses
 *   lowlat_dma_rmb(), lowlat_dma_wmb()      order such loads, or such stores
 *   lowlat_mmio_wmb()                       orders stores to memory before stores to a register
 *   lowlat_mmio_store64(to, from)           copies 8 bytes to a register in one store
 *   lowlat_mmio_copy_block(to, from)        copies 64 bytes to a write-combining register
 *   lowlat_mmio_flush()                     pushes such stores out of the CPU
 */
#ifndef LOWLAT_CORE_OS_H
#define LOWLAT_CORE_OS_H

#include "lowlat_os.h"

static inline __u32 lowlat_min(__u32 a, __u32 b)
{
	return a < b ? a : b;
}

#endif
