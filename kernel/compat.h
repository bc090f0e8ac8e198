/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Every difference between the kernels that lowlat builds for. Distributions backport, so Kbuild
 * finds them by compiling probes/, not from version numbers.
 */
#ifndef LOWLAT_COMPAT_H
#define LOWLAT_COMPAT_H

#include <linux/rcupdate.h>
#include <linux/version.h>
#include <linux/workqueue.h>
#include <net/genetlink.h>

#include "probes/neon_state_argument.h"
#include "probes/rcu_momentary_eqs.h"
#include "probes/system_dfl_wq.h"

#ifndef LOWLAT_HAVE_RCU_MOMENTARY_EQS
#define rcu_momentary_eqs()	rcu_momentary_dyntick_idle()
#endif

#ifndef LOWLAT_HAVE_SYSTEM_DFL_WQ
#define system_dfl_wq		system_unbound_wq
#endif

#ifdef LOWLAT_HAVE_NEON_STATE_ARGUMENT
#define lowlat_kernel_neon_begin(state)	kernel_neon_begin(state)
#define lowlat_kernel_neon_end(state)	kernel_neon_end(state)
#else
#define lowlat_kernel_neon_begin(state)	((void)(state), kernel_neon_begin())
#define lowlat_kernel_neon_end(state)	((void)(state), kernel_neon_end())
#endif

#ifndef GENL_MCAST_CAP_NET_ADMIN
#define GENL_MCAST_CAP_NET_ADMIN	GENL_UNS_ADMIN_PERM
#endif

/* Soft-RoCE took an inline send's address for a page there; no probe can see that. */
#define LOWLAT_RXE_INLINE_BROKEN \
	(LINUX_VERSION_MAJOR == 6 && LINUX_VERSION_PATCHLEVEL >= 4 && LINUX_VERSION_PATCHLEVEL <= 9)

#endif
