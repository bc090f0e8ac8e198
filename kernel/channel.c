// SPDX-License-Identifier: GPL-2.0
#include <linux/module.h>

#include "channel.h"

DEFINE_XARRAY_ALLOC(lowlat_channels);

struct lowlat_channel *lowlat_channel_find(const char *name)
{
	struct lowlat_channel *channel;
	unsigned long id;

	lockdep_assert_held(&lowlat_lock);
	xa_for_each(&lowlat_channels, id, channel)
		if (!strcmp(channel->name, name))
			return channel;
	return NULL;
}

int lowlat_channel_set_note(struct lowlat_channel *channel, const void *note, u32 size)
{
	void *copy = kmemdup(note, size, GFP_KERNEL);

	if (!copy)
		return -ENOMEM;
	kfree(channel->note);
	channel->note = copy;
	channel->note_size = size;
	return 0;
}

int lowlat_channel_retune(struct lowlat_channel *channel, const struct lowlat_settings *settings)
{
	bool moves = settings->cpu != channel->engine.settings.cpu;
	struct lowlat_poller *poller = moves ? lowlat_poller_get(settings->cpu) : NULL;

	if (IS_ERR(poller))
		return PTR_ERR(poller);
	lowlat_lifecycle_take_engine(&channel->life);
	lowlat_engine_retune(&channel->engine, settings);
	if (moves)
		poller = lowlat_poller_move(&channel->member, poller);
	lowlat_lifecycle_return_engine(&channel->life);
	if (moves)
		lowlat_poller_put(poller);
	return 0;
}

static void free_channel(struct kref *count)
{
	struct lowlat_channel *channel = container_of(count, struct lowlat_channel, references);

	kvfree(channel->engine.workers);
	kvfree(channel->engine.fallbacks);
	kfree(channel->note);
	kvfree(channel);
	atomic_dec(&lowlat_live_objects);
	/* Unloading still waits: the caller's file holds the module, or it is a netlink request. */
	module_put(THIS_MODULE);
}

void lowlat_channel_put(struct lowlat_channel *channel)
{
	kref_put(&channel->references, free_channel);
}

static struct lowlat_channel *allocate_channel(const struct lowlat_ioc_create *request,
					       const void *note)
{
	u32 workers = lowlat_worker_count(&request->settings);
	struct lowlat_channel *channel;
	struct lowlat_layout layout;
	void *private;

	channel = kvzalloc(struct_size(channel, clients, workers), GFP_KERNEL);
	if (!channel)
		return NULL;
	__module_get(THIS_MODULE);
	atomic_inc(&lowlat_live_objects);
	kref_init(&channel->references);
	channel->client_count = workers;
	lowlat_channel_init_life(channel);
	strscpy(channel->name, request->name, sizeof(channel->name));

	lowlat_layout_plan(&layout, &request->settings, PAGE_SIZE);
	private = kvzalloc(lowlat_engine_private_size(&request->settings, &layout), GFP_KERNEL);
	if (!private)
		goto put;
	lowlat_engine_init(&channel->engine, &request->settings, &layout, &channel->os, private);
	if (lowlat_channel_set_note(channel, note, request->note_size))
		goto put;
	return channel;

put:
	lowlat_channel_put(channel);
	return NULL;
}

static int install_channel(struct lowlat_channel *channel, const struct lowlat_ioc_create *request)
{
	struct lowlat_memory *memory;
	int err;

	if (lowlat_channel_find(channel->name))
		return -EEXIST;
	err = xa_alloc(&lowlat_channels, &channel->id, channel,
		       XA_LIMIT(0, LOWLAT_MAX_CHANNELS - 1), GFP_KERNEL);
	if (err)
		return err == -EBUSY ? -ENOSPC : err;

	memory = lowlat_memory_pin(&request->memory, channel->engine.layout.size, NULL);
	err = PTR_ERR_OR_ZERO(memory);
	if (err)
		goto erase;
	channel->memory = memory;
	lowlat_engine_set_memory(&channel->engine, memory->base);
	err = lowlat_poller_enrol(&channel->member, &channel->engine, &channel->recovery,
				  &channel->route_call);
	if (err)
		goto unpin;
	if (request->device[0]) {
		err = lowlat_channel_open_queue(channel, request->device, request->port,
						request->memory.address);
		if (err)
			goto resign;
	}
	lowlat_lifecycle_return_engine(&channel->life);
	return 0;

resign:
	lowlat_poller_put(channel->member.poller);
unpin:
	lowlat_memory_free(memory);
erase:
	xa_erase(&lowlat_channels, channel->id);
	channel->life.removed = true;
	return err;
}

/* Outside lowlat_lock, which recovery takes; nothing is left that could queue these again. */
static void retire_channel(struct lowlat_channel *channel)
{
	lowlat_channel_cancel_work(channel);
	lowlat_channel_put(channel);
}

int lowlat_channel_create(const struct lowlat_ioc_create *request, const void *note)
{
	struct lowlat_channel *channel = allocate_channel(request, note);
	int err;

	if (!channel)
		return -ENOMEM;
	mutex_lock(&lowlat_lock);
	err = install_channel(channel, request);
	mutex_unlock(&lowlat_lock);
	if (err)
		retire_channel(channel);
	return err;
}

int lowlat_channel_remove(const char *name)
{
	struct lowlat_channel *channel;

	mutex_lock(&lowlat_lock);
	channel = lowlat_channel_find(name);
	if (!channel) {
		mutex_unlock(&lowlat_lock);
		return -ENOENT;
	}
	xa_erase(&lowlat_channels, channel->id);
	lowlat_lifecycle_remove(&channel->life);
	lowlat_poller_put(channel->member.poller);
	lowlat_memory_free(channel->memory);
	mutex_unlock(&lowlat_lock);

	retire_channel(channel);
	return 0;
}
