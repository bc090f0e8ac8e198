// SPDX-License-Identifier: GPL-2.0
#include <linux/poll.h>

#include "channel.h"
#include "events.h"

static struct lowlat_queue *queue_of(void *owner)
{
	struct lowlat_channel *channel = owner;

	lockdep_assert_held(&lowlat_lock);
	return &channel->queue;
}

static void start_poller(void *owner)
{
	lowlat_poller_start(queue_of(owner)->qp.member);
}

static void stop_poller(void *owner)
{
	lowlat_poller_stop(queue_of(owner)->qp.member);
}

static void wake_poller(void *owner)
{
	lowlat_poller_wake(queue_of(owner)->qp.member);
}

static void announce_state(void *owner)
{
	struct lowlat_channel *channel = owner;

	lowlat_announce_state(&channel->engine);
}

static void announce_vacancy(void *owner)
{
	struct lowlat_channel *channel = owner;

	lowlat_announce_vacancy(&channel->engine);
}

static bool has_link(void *owner)
{
	return lowlat_port_has_link(queue_of(owner)->device, queue_of(owner)->port_number);
}

static bool is_broken(void *owner)
{
	return lowlat_queue_is_broken(queue_of(owner));
}

static int modify_qp(void *owner, const struct lowlat_qp_transition *transition)
{
	struct lowlat_channel *channel = owner;
	int err = lowlat_queue_modify(queue_of(owner), transition);

	if (err)
		pr_warn_ratelimited("lowlat: %s: the device refused queue pair state %d: %pe\n",
				    channel->name, transition->state, ERR_PTR(err));
	return err;
}

static int create_ah(void *owner, const struct lowlat_path *path, void **route)
{
	*route = lowlat_queue_create_ah(queue_of(owner), path);
	return PTR_ERR_OR_ZERO(*route);
}

static void destroy_ah(void *owner, void *route)
{
	rdma_destroy_ah(route, RDMA_DESTROY_AH_SLEEPABLE);
}

static void close_queue(void *owner)
{
	lowlat_queue_close(queue_of(owner));
}

static const struct lowlat_lifecycle_ops ops = {
	.start_poller = start_poller,
	.stop_poller = stop_poller,
	.wake_poller = wake_poller,
	.announce_state = announce_state,
	.announce_vacancy = announce_vacancy,
	.has_link = has_link,
	.is_broken = is_broken,
	.modify_qp = modify_qp,
	.create_ah = create_ah,
	.destroy_ah = destroy_ah,
	.close_queue = close_queue,
};

static void wake_client(struct work_struct *work)
{
	struct lowlat_client *client = container_of(work, struct lowlat_client, waking);

	wake_up_interruptible_poll(&client->sleepers, EPOLLIN);
}

static void call_for_route(struct work_struct *work)
{
	lowlat_announce_route(&container_of(work, struct lowlat_channel, route_call)->engine);
}

/* The module does this itself, since a channel must survive a fault while lowlatd is away. */
static void recover(struct work_struct *work)
{
	struct lowlat_channel *channel = container_of(work, struct lowlat_channel, recovery.work);

	mutex_lock(&lowlat_lock);
	if (!lowlat_lifecycle_recover(&channel->life))
		queue_delayed_work(lowlat_control_queue, &channel->recovery,
				   nsecs_to_jiffies(LOWLAT_RESET_SPACING_NS));
	mutex_unlock(&lowlat_lock);
}

void lowlat_channel_init_life(struct lowlat_channel *channel)
{
	u32 i;

	lowlat_lifecycle_init(&channel->life, &channel->engine, &ops, channel);
	INIT_DELAYED_WORK(&channel->recovery, recover);
	INIT_WORK(&channel->route_call, call_for_route);
	for (i = 0; i < channel->client_count; i++) {
		channel->clients[i].channel = channel;
		INIT_WORK(&channel->clients[i].waking, wake_client);
		init_waitqueue_head(&channel->clients[i].sleepers);
	}
	channel->os.clients = channel->clients;
	channel->os.name = channel->name;
	channel->queue.qp.member = &channel->member;
}

void lowlat_channel_cancel_work(struct lowlat_channel *channel)
{
	u32 i;

	cancel_delayed_work_sync(&channel->recovery);
	cancel_work_sync(&channel->route_call);
	for (i = 0; i < channel->client_count; i++)
		flush_work(&channel->clients[i].waking);
}

struct errand {
	struct work_struct work;
	struct lowlat_channel *channel;
	bool (*step)(struct lowlat_lifecycle *life, u32 index);
	u32 index;
	bool done;
};

static void take_step(struct work_struct *work)
{
	struct errand *errand = container_of(work, struct errand, work);

	mutex_lock(&lowlat_lock);
	errand->done = errand->step(&errand->channel->life, errand->index);
	mutex_unlock(&lowlat_lock);
}

void lowlat_channel_do_for_client(struct lowlat_channel *channel, u32 index,
				  bool (*step)(struct lowlat_lifecycle *life, u32 index))
{
	struct errand errand = { .channel = channel, .step = step, .index = index };

	INIT_WORK_ONSTACK(&errand.work, take_step);
	while (!errand.done) {
		queue_work(lowlat_control_queue, &errand.work);
		flush_work(&errand.work);
	}
	destroy_work_on_stack(&errand.work);
}
