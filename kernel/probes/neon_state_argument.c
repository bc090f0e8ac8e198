// SPDX-License-Identifier: GPL-2.0
#include <linux/sched.h>
#include <asm/neon.h>

static void __maybe_unused probe(struct user_fpsimd_state *state)
{
	kernel_neon_begin(state);
}
