// SPDX-License-Identifier: GPL-2.0
#include <linux/netdevice.h>

#include "channel.h"
#include "events.h"
#include "hotplug.h"

static struct ib_client client;

static void follow_links(struct work_struct *work)
{
	struct lowlat_channel *channel;
	unsigned long id;

	mutex_lock(&lowlat_lock);
	xa_for_each(&lowlat_channels, id, channel) {
		lowlat_lifecycle_update_state(&channel->life);
		/* That may have asked the firmware, and a recovery must not wait for them all. */
		mutex_unlock(&lowlat_lock);
		mutex_lock(&lowlat_lock);
	}
	mutex_unlock(&lowlat_lock);
	lowlat_announce_devices();
}

static DECLARE_WORK(link_work, follow_links);

/* mlx5_ib flushes only the queue pairs that it made, so a direct one would hear nothing. */
static void fail_queue_pairs(struct work_struct *work)
{
	struct lowlat_device *device = container_of(work, struct lowlat_device, on_fatal);
	struct lowlat_channel *channel;
	unsigned long id;

	mutex_lock(&lowlat_lock);
	xa_for_each(&lowlat_channels, id, channel)
		if (channel->queue.device == device->events.device)
			lowlat_qp_raise(&channel->queue.qp, LOWLAT_QP_BROKEN);
	mutex_unlock(&lowlat_lock);
}

static void on_event(struct ib_event_handler *handler, struct ib_event *event)
{
	struct lowlat_device *device = container_of(handler, struct lowlat_device, events);

	if (event->event == IB_EVENT_DEVICE_FATAL)
		queue_work(system_dfl_wq, &device->on_fatal);
	queue_work(system_dfl_wq, &link_work);
}

/*
 * mlx5_ib assumes at first that a link is down, and announces only changes. So if it was loaded
 * with the link up, it says nothing of the first loss. A virtual interface has no parent.
 */
static int on_netdev_event(struct notifier_block *block, unsigned long event, void *info)
{
	if ((event == NETDEV_DOWN || event == NETDEV_CHANGE) &&
	    netdev_notifier_info_to_dev(info)->dev.parent)
		queue_work(system_dfl_wq, &link_work);
	return NOTIFY_DONE;
}

static struct notifier_block netdev_events = { .notifier_call = on_netdev_event };

static int add_device(struct ib_device *ib_device)
{
	struct lowlat_device *device = kzalloc(sizeof(*device), GFP_KERNEL);

	if (!device)
		return -ENOMEM;
	atomic_inc(&lowlat_live_objects);
	INIT_WORK(&device->on_fatal, fail_queue_pairs);
	ib_set_client_data(ib_device, &client, device);
	INIT_IB_EVENT_HANDLER(&device->events, ib_device, on_event);
	ib_register_event_handler(&device->events);

	mutex_lock(&lowlat_lock);
	list_add_tail(&device->node, &lowlat_devices);
	mutex_unlock(&lowlat_lock);
	lowlat_announce_devices();
	return 0;
}

static void remove_device(struct ib_device *ib_device, void *data)
{
	struct lowlat_device *device = data;
	struct lowlat_channel *channel;
	unsigned long id;

	ib_unregister_event_handler(&device->events);
	cancel_work_sync(&device->on_fatal);
	mutex_lock(&lowlat_lock);
	list_del(&device->node);
	xa_for_each(&lowlat_channels, id, channel)
		if (channel->queue.device == ib_device)
			lowlat_lifecycle_unbind(&channel->life);
	mutex_unlock(&lowlat_lock);

	kfree(device);
	atomic_dec(&lowlat_live_objects);
	lowlat_announce_devices();
}

static void rename_device(struct ib_device *ib_device, void *data)
{
	lowlat_announce_devices();
}

static struct ib_client client = {
	.name = KBUILD_MODNAME,
	.add = add_device,
	.remove = remove_device,
	.rename = rename_device,
};

static void leave_devices(void)
{
	ib_unregister_client(&client);
	cancel_work_sync(&link_work);
}

int lowlat_hotplug_init(void)
{
	int err = ib_register_client(&client);

	if (err)
		return err;
	err = register_netdevice_notifier(&netdev_events);
	if (err)
		leave_devices();
	return err;
}

void lowlat_hotplug_exit(void)
{
	unregister_netdevice_notifier(&netdev_events);
	leave_devices();
}
