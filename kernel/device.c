// SPDX-License-Identifier: GPL-2.0
#include "channel.h"
#include "compat.h"
#include "device.h"
#include "main.h"
#include "netlink.h"

struct lowlat_device {
	struct list_head node;
	struct ib_event_handler events;
};

static LIST_HEAD(devices);
static struct ib_client client;

static void follow_links(struct work_struct *work)
{
	struct lowlat_channel *channel;
	unsigned long id;

	mutex_lock(&lowlat_lock);
	xa_for_each(&lowlat_channels, id, channel) {
		lowlat_channel_update_state(channel);
		/* That may have asked the firmware, and a recovery must not wait for them all. */
		mutex_unlock(&lowlat_lock);
		mutex_lock(&lowlat_lock);
	}
	mutex_unlock(&lowlat_lock);
	lowlat_netlink_announce_devices();
}

static DECLARE_WORK(link_work, follow_links);

static void on_event(struct ib_event_handler *handler, struct ib_event *event)
{
	queue_work(system_dfl_wq, &link_work);
}

struct ib_device *lowlat_device_find(const char *name)
{
	struct lowlat_device *device;

	lockdep_assert_held(&lowlat_lock);
	list_for_each_entry(device, &devices, node)
		if (!strncmp(device->events.device->name, name, IB_DEVICE_NAME_MAX))
			return device->events.device;
	return NULL;
}

static int add_device(struct ib_device *ib_device)
{
	struct lowlat_device *device = kzalloc(sizeof(*device), GFP_KERNEL);

	if (!device)
		return -ENOMEM;
	atomic_inc(&lowlat_live_objects);
	ib_set_client_data(ib_device, &client, device);
	INIT_IB_EVENT_HANDLER(&device->events, ib_device, on_event);
	ib_register_event_handler(&device->events);

	mutex_lock(&lowlat_lock);
	list_add_tail(&device->node, &devices);
	mutex_unlock(&lowlat_lock);
	lowlat_netlink_announce_devices();
	return 0;
}

static void remove_device(struct ib_device *ib_device, void *data)
{
	struct lowlat_device *device = data;
	struct lowlat_channel *channel;
	unsigned long id;

	ib_unregister_event_handler(&device->events);
	mutex_lock(&lowlat_lock);
	list_del(&device->node);
	xa_for_each(&lowlat_channels, id, channel)
		if (channel->queue.device == ib_device)
			lowlat_channel_unbind(channel);
	mutex_unlock(&lowlat_lock);

	kfree(device);
	atomic_dec(&lowlat_live_objects);
	lowlat_netlink_announce_devices();
}

static void rename_device(struct ib_device *ib_device, void *data)
{
	lowlat_netlink_announce_devices();
}

static struct ib_client client = {
	.name = KBUILD_MODNAME,
	.add = add_device,
	.remove = remove_device,
	.rename = rename_device,
};

int lowlat_devices_init(void)
{
	return ib_register_client(&client);
}

void lowlat_devices_exit(void)
{
	ib_unregister_client(&client);
	cancel_work_sync(&link_work);
}
