// SPDX-License-Identifier: GPL-2.0
#include <linux/kmod.h>

#include "device.h"
#include "qp.h"

LIST_HEAD(lowlat_devices);

struct lowlat_device *lowlat_device_find(const char *name)
{
	struct lowlat_device *device;

	lockdep_assert_held(&lowlat_lock);
	list_for_each_entry(device, &lowlat_devices, node)
		if (!strncmp(device->events.device->name, name, IB_DEVICE_NAME_MAX))
			return device;
	return NULL;
}

void lowlat_device_load_direct_path(const char *name)
{
	struct lowlat_device *device;
	bool wanted;

	mutex_lock(&lowlat_lock);
	device = lowlat_device_find(name);
	wanted = device && lowlat_direct_may_serve(device->events.device);
	mutex_unlock(&lowlat_lock);
	if (wanted && !lowlat_direct_is_loaded())
		request_module("lowlat_mlx5");
}
