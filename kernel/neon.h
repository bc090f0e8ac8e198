/* SPDX-License-Identifier: GPL-2.0 */
/*
 * On arm64, one NEON store of 64 bytes reaches the NIC whole more often than eight plain ones do.
 * Entering NEON for each send costs too much, so a thread holds it for as long as it spins. That
 * needs a kernel that saves the registers when it switches threads, which those with
 * TIF_KERNEL_FPSTATE do. Elsewhere all of this compiles to nothing.
 */
#ifndef LOWLAT_NEON_H
#define LOWLAT_NEON_H

#include <linux/sched.h>

#if defined(CONFIG_ARM64) && defined(CONFIG_KERNEL_MODE_NEON) && defined(TIF_KERNEL_FPSTATE)

#include <asm/neon.h>
#include <asm/simd.h>

#include "compat.h"

struct lowlat_neon {
	struct user_fpsimd_state saved;	/* later kernels keep the registers here meanwhile */
};

/* The kernel stops if a thread enters NEON twice, so call no other driver while holding it. */
static inline void lowlat_neon_hold(struct lowlat_neon *neon, bool hold)
{
	if (likely(hold == !!test_thread_flag(TIF_KERNEL_FPSTATE)))
		return;
	if (!hold)
		lowlat_kernel_neon_end(&neon->saved);
	else if (may_use_simd())
		lowlat_kernel_neon_begin(&neon->saved);
}

/* Returns false, and copies nothing, unless this thread holds NEON. */
static __always_inline bool lowlat_neon_copy_block(void __iomem *to, const void *from)
{
	if (unlikely(!test_thread_flag(TIF_KERNEL_FPSTATE)))
		return false;
	/* The compiler keeps nothing in these registers in kernel code. */
	asm volatile(".arch_extension simd\n"
		     "ld1 {v0.16b-v3.16b}, [%1]\n"
		     "st1 {v0.16b-v3.16b}, [%0]"
		     : : "r"(to), "r"(from) : "memory");
	return true;
}

#else

struct lowlat_neon {
};

static inline void lowlat_neon_hold(struct lowlat_neon *neon, bool hold)
{
}

static __always_inline bool lowlat_neon_copy_block(void __iomem *to, const void *from)
{
	return false;
}

#endif

#endif
