/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A channel in the module. core/channel.h has its life; these are the module's parts of that.
 * Unless it says otherwise, each function runs under lowlat_lock.
 */
#ifndef LOWLAT_CHANNEL_H
#define LOWLAT_CHANNEL_H

#include <linux/kref.h>
#include <linux/xarray.h>

#include "core/channel.h"
#include "memory.h"
#include "queue.h"

struct lowlat_channel {
	struct lowlat_engine engine;
	struct lowlat_os os;
	struct lowlat_queue queue;
	struct lowlat_member member;
	struct lowlat_memory *memory;

	/* Once it is removed, only the name, the clients and "life.removed" may be used. */
	struct lowlat_lifecycle life;
	struct kref references;		/* the table's, each lease's and a tap's */
	u32 id;
	char name[LOWLAT_NAME_SIZE];
	void *note;
	u32 note_size;
	struct delayed_work recovery;
	struct work_struct route_call;
	u32 client_count;
	struct lowlat_client clients[];
};

/* channel.c: the table of channels. */
extern struct xarray lowlat_channels;

struct lowlat_channel *lowlat_channel_find(const char *name);
int lowlat_channel_set_note(struct lowlat_channel *channel, const void *note, u32 size);

/* With settings that lowlat_engine_can_retune() allows. */
int lowlat_channel_retune(struct lowlat_channel *channel, const struct lowlat_settings *settings);

/* These two take lowlat_lock themselves. Creation changes nothing unless it all succeeds. */
int lowlat_channel_create(const struct lowlat_ioc_create *request, const void *note);
int lowlat_channel_remove(const char *name);

/* With or without the lock. */
void lowlat_channel_put(struct lowlat_channel *channel);

/* binding.c: giving a channel a device, or fresh memory. Opening needs the engine taken. */
int lowlat_channel_open_queue(struct lowlat_channel *channel, const char *device, u32 port,
			      u64 address);
int lowlat_channel_bind(struct lowlat_channel *channel, const struct lowlat_ioc_bind *request);

/* lifecycle.c: what core/channel.c calls, and the work that calls it. All without the lock. */
void lowlat_channel_init_life(struct lowlat_channel *channel);
void lowlat_channel_cancel_work(struct lowlat_channel *channel);

/*
 * Repeats @step, for the worker numbered @index, under lowlat_lock until it returns true. A client
 * could starve its own thread while that held the lock, so a work item takes it.
 */
void lowlat_channel_do_for_client(struct lowlat_channel *channel, u32 index,
				  bool (*step)(struct lowlat_lifecycle *life, u32 index));

#endif
