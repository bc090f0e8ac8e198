/* SPDX-License-Identifier: GPL-2.0 */
/* A channel's life. Unless it says otherwise, each function runs under lowlat_lock. */
#ifndef LOWLAT_CHANNEL_H
#define LOWLAT_CHANNEL_H

#include <linux/kref.h>
#include <linux/xarray.h>

#include "memory.h"
#include "queue.h"

struct lowlat_channel {
	struct lowlat_engine engine;
	struct lowlat_os os;
	struct lowlat_queue queue;
	struct lowlat_member member;
	struct lowlat_memory *memory;

	struct kref references;		/* the table's, and a lease's */
	u32 id;
	char name[LOWLAT_NAME_SIZE];
	u32 generation;
	bool was_bound;
	bool has_path;
	bool failed;			/* the path could not be applied, or has ended */
	bool removed;			/* only the name, the client's wait queue and this remain */
	struct lowlat_path path;
	struct lowlat_holder holder;
	void *note;
	u32 note_size;
	struct delayed_work recovery;
	struct work_struct route_call;
	u64 next_reset_at;
};

extern struct xarray lowlat_channels;

struct lowlat_channel *lowlat_channel_find(const char *name);

/* These two take lowlat_lock themselves. Creation changes nothing unless it all succeeds. */
int lowlat_channel_create(const struct lowlat_ioc_create *request, const void *note);
int lowlat_channel_remove(const char *name);

/* Without the lock. It waits for the client's last sends. */
void lowlat_channel_detach(struct lowlat_channel *channel);

/* With or without the lock. */
void lowlat_channel_put(struct lowlat_channel *channel);

int lowlat_channel_bind(struct lowlat_channel *channel, const struct lowlat_ioc_bind *request);
void lowlat_channel_unbind(struct lowlat_channel *channel);
int lowlat_channel_connect(struct lowlat_channel *channel, const struct lowlat_path *path);
int lowlat_channel_set_route(struct lowlat_channel *channel, const struct lowlat_path *path);
int lowlat_channel_join(struct lowlat_channel *channel, const struct lowlat_address *group);
int lowlat_channel_set_note(struct lowlat_channel *channel, const void *note, u32 size);
void lowlat_channel_update_state(struct lowlat_channel *channel);

void lowlat_channel_attach(struct lowlat_channel *channel, const struct lowlat_holder *holder,
			   u32 flags);

#endif
