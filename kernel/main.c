// SPDX-License-Identifier: GPL-2.0
#include <linux/module.h>

#include "hotplug.h"
#include "ioctl.h"
#include "main.h"
#include "netlink.h"
#include "poller.h"

DEFINE_MUTEX(lowlat_lock);	/* see main.h */
struct workqueue_struct *lowlat_control_queue;
atomic_t lowlat_live_objects;

static int __init lowlat_init(void)
{
	int err;

	/* Counters are read while a poller writes them, and must not tear. */
	BUILD_BUG_ON(BITS_PER_LONG != 64);

	lowlat_control_queue = alloc_ordered_workqueue("lowlat", 0);
	if (!lowlat_control_queue)
		return -ENOMEM;
	err = lowlat_pollers_init();
	if (err)
		goto destroy_queue;
	err = lowlat_netlink_init();
	if (err)
		goto exit_pollers;
	err = lowlat_hotplug_init();
	if (err)
		goto exit_netlink;
	err = lowlat_ioctl_init();
	if (err)
		goto exit_hotplug;
	return 0;

exit_hotplug:
	lowlat_hotplug_exit();
exit_netlink:
	lowlat_netlink_exit();
exit_pollers:
	lowlat_pollers_exit();
destroy_queue:
	destroy_workqueue(lowlat_control_queue);
	return err;
}

/* Each channel holds the module, so none is left. */
static void __exit lowlat_exit(void)
{
	lowlat_ioctl_exit();
	lowlat_hotplug_exit();
	lowlat_netlink_exit();
	lowlat_pollers_exit();
	destroy_workqueue(lowlat_control_queue);
	WARN(atomic_read(&lowlat_live_objects), "lowlat: %d objects leaked\n",
	     atomic_read(&lowlat_live_objects));
}

module_init(lowlat_init);
module_exit(lowlat_exit);

MODULE_DESCRIPTION("Pinned rings and RDMA completion polling for low-latency RoCE");
MODULE_LICENSE("GPL");
MODULE_VERSION(LOWLAT_RELEASE);
