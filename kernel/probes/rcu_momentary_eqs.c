// SPDX-License-Identifier: GPL-2.0
#include <linux/rcupdate.h>

static void __maybe_unused probe(void)
{
	rcu_momentary_eqs();
}
