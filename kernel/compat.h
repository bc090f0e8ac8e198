/* SPDX-License-Identifier: GPL-2.0 */
/* Every difference between the kernels that lowlat builds for. */
#ifndef LOWLAT_COMPAT_H
#define LOWLAT_COMPAT_H

#include <linux/rcupdate.h>
#include <linux/version.h>

#if defined(LOWLAT_HAVE_RCU_MOMENTARY_DYNTICK_IDLE)
#define rcu_momentary_eqs()	rcu_momentary_dyntick_idle()
#elif !defined(LOWLAT_HAVE_RCU_MOMENTARY_EQS)
#define rcu_momentary_eqs()	do { } while (0)
#endif

/* Soft-RoCE took an inline send's address for a page there; no probe can see that. */
#define LOWLAT_RXE_INLINE_BROKEN \
	(LINUX_VERSION_MAJOR == 6 && LINUX_VERSION_PATCHLEVEL >= 4 && LINUX_VERSION_PATCHLEVEL <= 9)

#endif
