// SPDX-License-Identifier: GPL-2.0
#include <linux/delay.h>
#include <linux/module.h>
#include <linux/poll.h>

#include "channel.h"
#include "device.h"
#include "main.h"
#include "netlink.h"

/* A departing client's last sends get this long, in spells between which others have the lock. */
#define SETTLE_NS	(100 * NSEC_PER_MSEC)
#define SETTLE_SPELL_NS	(2 * NSEC_PER_MSEC)

/* A peer can cause fault after fault, and each costs firmware commands and lines in the log. */
#define RESET_SPACING	(HZ / 10)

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

static enum lowlat_state observed_state(const struct lowlat_channel *channel)
{
	if (channel->removed)
		return LOWLAT_STATE_REMOVED;
	if (channel->engine.settings.wire == LOWLAT_WIRE_LOOP)
		return LOWLAT_STATE_UP;
	if (!lowlat_queue_has_link(&channel->queue))
		return LOWLAT_STATE_DOWN;
	if (channel->failed)
		return LOWLAT_STATE_FAILED;
	return channel->has_path ? LOWLAT_STATE_UP : LOWLAT_STATE_READY;
}

/* The only place where a channel's state changes. */
void lowlat_channel_update_state(struct lowlat_channel *channel)
{
	enum lowlat_state state = observed_state(channel);

	lockdep_assert_held(&lowlat_lock);
	if (state == channel->engine.state && channel->generation == channel->engine.generation)
		return;
	lowlat_engine_set_state(&channel->engine, state, channel->generation);
	lowlat_netlink_announce_state(channel);
}

static bool poll_here(struct lowlat_channel *channel)
{
	u64 now = ktime_get_ns();

	lowlat_engine_take_over(&channel->engine, now);
	return lowlat_engine_poll(&channel->engine, now);
}

/* Takes the engine from its poller, and handles what has arrived. A flood cannot keep us here. */
static void take_engine(struct lowlat_channel *channel)
{
	u32 turns = channel->engine.nic.receive_depth / channel->engine.settings.batch + 1;

	lowlat_poller_stop(&channel->member);
	while (turns-- && poll_here(channel))
		cond_resched();
}

static void return_engine(struct lowlat_channel *channel)
{
	/* No message of a new generation may show before the generation does. */
	if (channel->generation != channel->engine.generation)
		lowlat_channel_update_state(channel);
	lowlat_poller_start(&channel->member);
	lowlat_channel_update_state(channel);
}

static bool is_reliable(const struct lowlat_channel *channel)
{
	return channel->engine.settings.wire == LOWLAT_WIRE_RC;
}

static int restart_queue(struct lowlat_channel *channel, bool connect)
{
	const struct lowlat_path *path = connect ? &channel->path : NULL;
	int err;

	err = lowlat_queue_restart(&channel->queue, path);
	channel->failed = err;
	lowlat_engine_nic_reset(&channel->engine, err ? NULL : path);
	return err;
}

/* An rc peer would take the old numbers for repeats, and confirm messages that it never saw. */
static void resume_queue(struct lowlat_channel *channel)
{
	bool ends = is_reliable(channel) && channel->has_path;

	restart_queue(channel, channel->has_path && !ends);
	if (ends) {
		channel->failed = true;
		channel->engine.fault = channel->engine.fault ?: LOWLAT_FAULT_OTHER;
	}
}

static void reset_if_faulted(struct lowlat_channel *channel)
{
	take_engine(channel);
	if (channel->engine.faulted || lowlat_queue_is_broken(&channel->queue)) {
		lowlat_count(&channel->engine.stats, LOWLAT_C_QP_RESETS, 1);
		resume_queue(channel);
		channel->next_reset_at = get_jiffies_64() + RESET_SPACING;
	}
	return_engine(channel);
}

static void wake_client(struct work_struct *work)
{
	struct lowlat_os *os = container_of(work, struct lowlat_os, waking);

	wake_up_interruptible_poll(&os->client, EPOLLIN);
}

static void call_for_route(struct work_struct *work)
{
	lowlat_netlink_announce_route(container_of(work, struct lowlat_channel, route_call));
}

/* The module does this itself, since a channel must survive a fault while lowlatd is away. */
static void recover(struct work_struct *work)
{
	struct lowlat_channel *channel = container_of(work, struct lowlat_channel, recovery.work);

	mutex_lock(&lowlat_lock);
	if (!channel->removed && channel->queue.device) {
		if (time_is_after_jiffies64(channel->next_reset_at))
			queue_delayed_work(lowlat_control_queue, &channel->recovery, RESET_SPACING);
		else
			reset_if_faulted(channel);
	}
	mutex_unlock(&lowlat_lock);
}

/* Once the queue pair is empty. lowlatd keeps only this generation's routes up to date. */
static void start_generation(struct lowlat_channel *channel)
{
	channel->generation++;
	lowlat_queue_forget_routes(&channel->queue);
}

int lowlat_channel_connect(struct lowlat_channel *channel, const struct lowlat_path *path)
{
	bool is_new = path && lowlat_path_starts_generation(channel->engine.settings.wire,
							    &channel->path, path);
	int err;

	if (!channel->queue.device)
		return -ENODEV;
	if (path && !lowlat_path_valid(path))
		return -EINVAL;

	take_engine(channel);
	channel->has_path = path;
	if (path) {
		/* Another FPGA has a numbering of its own. */
		if (memcmp(path->peer_gid, channel->path.peer_gid, sizeof(path->peer_gid)))
			lowlat_hsb_forget(&channel->engine.hsb);
		channel->path = *path;
	}
	err = restart_queue(channel, path);
	if (is_new)
		start_generation(channel);
	channel->engine.fault = LOWLAT_FAULT_NONE;
	return_engine(channel);
	return err;
}

static int check_datagram_channel(const struct lowlat_channel *channel)
{
	if (channel->engine.settings.wire != LOWLAT_WIRE_UD)
		return -EOPNOTSUPP;
	return channel->queue.device ? 0 : -ENODEV;
}

int lowlat_channel_set_route(struct lowlat_channel *channel, const struct lowlat_path *path)
{
	int err = lowlat_path_valid(path) ? check_datagram_channel(channel) : -EINVAL;

	if (err)
		return err;
	take_engine(channel);
	err = lowlat_queue_set_route(&channel->queue, path);
	return_engine(channel);
	return err;
}

int lowlat_channel_join(struct lowlat_channel *channel, const struct lowlat_address *group)
{
	return check_datagram_channel(channel) ?: lowlat_queue_join(&channel->queue, group);
}

static void use_memory(struct lowlat_channel *channel, struct lowlat_memory *memory)
{
	channel->memory = memory;
	lowlat_engine_set_memory(&channel->engine, memory->base);
}

static int open_queue(struct lowlat_channel *channel, const char *name, u32 port, u64 address)
{
	struct lowlat_device *device = lowlat_device_find(name);
	int err;

	if (channel->engine.settings.wire == LOWLAT_WIRE_LOOP)
		return -EINVAL;
	if (!device)
		return -ENODEV;
	err = lowlat_queue_open(&channel->queue, device, port, channel->memory->base, address);
	if (err)
		return err;
	if (channel->was_bound)
		start_generation(channel);
	channel->was_bound = true;
	return 0;
}

static int replace_memory(struct lowlat_channel *channel, const struct lowlat_ioc_memory *source)
{
	struct lowlat_memory *old = channel->memory;
	struct lowlat_memory *fresh;
	int err;

	if (channel->engine.attached)
		return -EBUSY;
	fresh = lowlat_memory_pin(source, channel->engine.layout.size, old);
	if (IS_ERR(fresh))
		return PTR_ERR(fresh);
	if (channel->queue.device) {
		err = lowlat_queue_register(&channel->queue, fresh->base, source->address);
		if (err) {
			lowlat_memory_free(fresh);
			return err;
		}
	}
	lowlat_engine_nic_reset(&channel->engine, NULL);
	use_memory(channel, fresh);
	if (channel->queue.device)
		resume_queue(channel);
	lowlat_memory_free(old);
	start_generation(channel);
	return 0;
}

int lowlat_channel_bind(struct lowlat_channel *channel, const struct lowlat_ioc_bind *request)
{
	bool same = lowlat_memory_is(channel->memory, &request->memory);
	int err = same ? lowlat_memory_verify(channel->memory, &request->memory) : 0;

	if (err)
		return err;
	if (request->device[0] && channel->queue.device)
		return -EALREADY;

	take_engine(channel);
	if (!same)
		err = replace_memory(channel, &request->memory);
	if (!err && request->device[0])
		err = open_queue(channel, request->device, request->port, request->memory.address);
	return_engine(channel);
	return err;
}

static void close_queue(struct lowlat_channel *channel)
{
	lowlat_queue_halt(&channel->queue);
	lowlat_queue_close(&channel->queue);
	lowlat_engine_nic_reset(&channel->engine, NULL);
	channel->has_path = false;
	channel->failed = false;
}

void lowlat_channel_unbind(struct lowlat_channel *channel)
{
	take_engine(channel);
	close_queue(channel);
	return_engine(channel);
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

void lowlat_channel_attach(struct lowlat_channel *channel, const struct lowlat_holder *holder,
			   u32 flags)
{
	take_engine(channel);
	channel->holder = *holder;
	WRITE_ONCE(channel->os.notified, 0);
	lowlat_engine_attach(&channel->engine, flags);
	return_engine(channel);
}

/* Lets what the client sent leave. Returns false if more time would help. */
static bool settle_sends(struct lowlat_channel *channel)
{
	struct lowlat_engine *engine = &channel->engine;
	u64 deadline = ktime_get_ns() + SETTLE_SPELL_NS;

	while (!lowlat_engine_sends_settled(engine) && !engine->faulted) {
		if (ktime_get_ns() >= deadline)
			return false;
		if (poll_here(channel))
			cond_resched();
		else if (engine->connected)
			usleep_range(100, 200);
		else
			break;
	}
	return true;
}

static void detach(struct lowlat_channel *channel)
{
	/* The NIC must have finished with the client's slots. */
	if (lowlat_engine_must_recall_sends(&channel->engine)) {
		lowlat_count(&channel->engine.stats, LOWLAT_C_QP_RESETS, 1);
		resume_queue(channel);
	}
	lowlat_engine_detach(&channel->engine);
}

struct departure {
	struct work_struct work;
	struct lowlat_channel *channel;
	u64 deadline;
	bool done;
};

static void try_to_depart(struct work_struct *work)
{
	struct departure *departure = container_of(work, struct departure, work);
	struct lowlat_channel *channel = departure->channel;

	mutex_lock(&lowlat_lock);
	departure->done = channel->removed;
	if (!departure->done) {
		take_engine(channel);
		if (!departure->deadline)
			departure->deadline = ktime_get_ns() + SETTLE_NS;
		departure->done = settle_sends(channel) || ktime_get_ns() >= departure->deadline;
		if (departure->done)
			detach(channel);
		return_engine(channel);
	}
	mutex_unlock(&lowlat_lock);
}

/* A client could starve its own thread while that held lowlat_lock, so a worker takes it. */
void lowlat_channel_detach(struct lowlat_channel *channel)
{
	struct departure departure = { .channel = channel };

	INIT_WORK_ONSTACK(&departure.work, try_to_depart);
	while (!departure.done) {
		queue_work(lowlat_control_queue, &departure.work);
		flush_work(&departure.work);
	}
	destroy_work_on_stack(&departure.work);
}

static void free_channel(struct kref *count)
{
	struct lowlat_channel *channel = container_of(count, struct lowlat_channel, references);

	kvfree(channel->engine.rx.deliveries);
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
	struct lowlat_channel *channel = kvzalloc(sizeof(*channel), GFP_KERNEL);
	struct lowlat_layout layout;
	void *private;

	if (!channel)
		return NULL;
	__module_get(THIS_MODULE);
	atomic_inc(&lowlat_live_objects);
	kref_init(&channel->references);
	INIT_DELAYED_WORK(&channel->recovery, recover);
	INIT_WORK(&channel->route_call, call_for_route);
	INIT_WORK(&channel->os.waking, wake_client);
	init_waitqueue_head(&channel->os.client);
	channel->queue.qp.member = &channel->member;
	strscpy(channel->name, request->name, sizeof(channel->name));
	channel->generation = 1;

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
	use_memory(channel, memory);
	err = lowlat_poller_enrol(&channel->member, &channel->engine, &channel->recovery,
				  &channel->route_call);
	if (err)
		goto unpin;
	if (request->device[0]) {
		err = open_queue(channel, request->device, request->port, request->memory.address);
		if (err)
			goto resign;
	}
	return_engine(channel);
	return 0;

resign:
	lowlat_poller_resign(&channel->member);
unpin:
	lowlat_memory_free(memory);
erase:
	xa_erase(&lowlat_channels, channel->id);
	channel->removed = true;
	return err;
}

/* Outside lowlat_lock, which recovery takes; nothing is left that could queue these again. */
static void retire_channel(struct lowlat_channel *channel)
{
	cancel_delayed_work_sync(&channel->recovery);
	cancel_work_sync(&channel->route_call);
	flush_work(&channel->os.waking);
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
	lowlat_poller_stop(&channel->member);
	close_queue(channel);
	lowlat_poller_resign(&channel->member);
	/* Pairs with lease_read(): who learns of this sees every message before it. */
	smp_store_release(&channel->removed, true);
	lowlat_channel_update_state(channel);
	lowlat_memory_free(channel->memory);
	mutex_unlock(&lowlat_lock);

	retire_channel(channel);
	return 0;
}
