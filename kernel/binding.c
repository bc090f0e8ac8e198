// SPDX-License-Identifier: GPL-2.0
#include "channel.h"

int lowlat_channel_open_queue(struct lowlat_channel *channel, const char *name, u32 port,
			      u64 address)
{
	struct lowlat_device *device = lowlat_device_find(name);
	int err = lowlat_lifecycle_check_bind(&channel->life);

	if (err)
		return err;
	if (!device)
		return -ENODEV;
	err = lowlat_queue_open(&channel->queue, device, port, channel->memory->base, address);
	if (!err)
		lowlat_lifecycle_bound(&channel->life);
	return err;
}

static int replace_memory(struct lowlat_channel *channel, const struct lowlat_ioc_memory *source)
{
	struct lowlat_memory *old = channel->memory;
	struct lowlat_queue *queue = &channel->queue;
	struct lowlat_regions regions;
	struct lowlat_memory *fresh;
	int err;

	if (channel->engine.attached)
		return -EBUSY;
	fresh = lowlat_memory_pin(source, channel->engine.layout.size, old);
	if (IS_ERR(fresh))
		return PTR_ERR(fresh);
	err = queue->device ? lowlat_queue_register(queue, source->address, &regions) : 0;
	if (err) {
		lowlat_memory_free(fresh);
		return err;
	}

	lowlat_lifecycle_leave_memory(&channel->life);
	if (queue->device)
		lowlat_queue_use_regions(queue, &regions, fresh->base);
	channel->memory = fresh;
	lowlat_lifecycle_enter_memory(&channel->life, fresh->base);
	lowlat_memory_free(old);
	return 0;
}

int lowlat_channel_bind(struct lowlat_channel *channel, const struct lowlat_ioc_bind *request)
{
	bool same = lowlat_memory_is(channel->memory, &request->memory);
	int err = same ? lowlat_memory_verify(channel->memory, &request->memory) : 0;

	if (!err && request->device[0])
		err = lowlat_lifecycle_check_bind(&channel->life);
	if (err)
		return err;

	lowlat_lifecycle_take_engine(&channel->life);
	if (!same)
		err = replace_memory(channel, &request->memory);
	if (!err && request->device[0])
		err = lowlat_channel_open_queue(channel, request->device, request->port,
						request->memory.address);
	lowlat_lifecycle_return_engine(&channel->life);
	return err;
}
