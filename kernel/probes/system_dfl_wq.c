// SPDX-License-Identifier: GPL-2.0
#include <linux/workqueue.h>

static void __maybe_unused probe(void)
{
	drain_workqueue(system_dfl_wq);
}
