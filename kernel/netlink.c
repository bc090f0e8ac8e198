// SPDX-License-Identifier: GPL-2.0
#include <linux/module.h>
#include <net/genetlink.h>

#include "channel.h"
#include "events.h"
#include "main.h"
#include "netlink.h"

/* Room for a channel whose note, histogram and list of workers are all full. */
#define CHANNEL_MESSAGE_SIZE \
	(LOWLAT_MAX_NOTE_SIZE + LOWLAT_BUCKETS * sizeof(struct lowlat_bucket) + \
	 LOWLAT_MAX_WORKERS * sizeof(struct lowlat_worker_report) + 2048)

static struct genl_family family;

static const struct nla_policy policy[LOWLAT_A_MAX + 1] = {
	[LOWLAT_A_NAME] = { .type = NLA_NUL_STRING, .len = LOWLAT_NAME_SIZE - 1 },
	[LOWLAT_A_NOTE] = { .type = NLA_BINARY, .len = LOWLAT_MAX_NOTE_SIZE },
	[LOWLAT_A_PATH] = NLA_POLICY_EXACT_LEN(sizeof(struct lowlat_path)),
	[LOWLAT_A_ADDRESS] = NLA_POLICY_EXACT_LEN(sizeof(struct lowlat_address)),
	[LOWLAT_A_PACKET_SIZES] = NLA_POLICY_EXACT_LEN(sizeof(struct lowlat_packet_sizes)),
	[LOWLAT_A_FALLBACK] = NLA_POLICY_EXACT_LEN(sizeof(struct lowlat_fallback)),
	[LOWLAT_A_SETTINGS] = NLA_POLICY_EXACT_LEN(sizeof(struct lowlat_settings)),
	[LOWLAT_A_STANDBY] = { .type = NLA_FLAG },
};

static bool put_description(struct sk_buff *skb, const struct lowlat_channel *channel)
{
	const struct lowlat_engine *engine = &channel->engine;
	struct lowlat_completion_error error;

	return !nla_put(skb, LOWLAT_A_SETTINGS, sizeof(engine->settings), &engine->settings) &&
	       !nla_put(skb, LOWLAT_A_NOTE, channel->note_size, channel->note) &&
	       !nla_put_u32(skb, LOWLAT_A_STRIDE, engine->layout.pair.slot_stride) &&
	       !nla_put_u64_64bit(skb, LOWLAT_A_MEMORY_SIZE, engine->layout.size, LOWLAT_A_PAD) &&
	       (!lowlat_engine_read_completion_error(engine, &error) ||
		!nla_put(skb, LOWLAT_A_COMPLETION_ERROR, sizeof(error), &error)) &&
	       (!engine->has_standby || !nla_put_flag(skb, LOWLAT_A_STANDBY));
}

static bool put_workers(struct sk_buff *skb, const struct lowlat_channel *channel)
{
	static struct lowlat_worker_report reports[LOWLAT_MAX_WORKERS];	/* under lowlat_lock */
	const struct lowlat_engine *engine = &channel->engine;
	u32 i;

	if (engine->attached && nla_put(skb, LOWLAT_A_HOLDER, sizeof(struct lowlat_holder),
					&channel->clients[__ffs64(engine->attached)].holder))
		return false;
	if (!has_several_workers(engine))
		return true;
	for (i = 0; i < channel->client_count; i++) {
		reports[i] = lowlat_engine_read_worker(engine, i);
		if (reports[i].state == LOWLAT_WORKER_ATTACHED)
			reports[i].holder = channel->clients[i].holder;
	}
	return !nla_put(skb, LOWLAT_A_WORKERS, channel->client_count * sizeof(*reports), reports);
}

static bool put_region(struct sk_buff *skb, const struct ib_mr *region)
{
	return !region || (!nla_put_u32(skb, LOWLAT_A_RKEY, region->rkey) &&
			   !nla_put_u64_64bit(skb, LOWLAT_A_BASE, region->iova, LOWLAT_A_PAD));
}

static bool put_queue(struct sk_buff *skb, const struct lowlat_channel *channel)
{
	const struct lowlat_queue *queue = &channel->queue;
	struct lowlat_address wanted;

	if (!queue->device)
		return true;
	return !nla_put_string(skb, LOWLAT_A_DEVICE, queue->device->name) &&
	       !nla_put_u32(skb, LOWLAT_A_QPN, queue->qp.number) &&
	       !nla_put(skb, LOWLAT_A_DATAPATH, sizeof(queue->qp.datapath), &queue->qp.datapath) &&
	       !nla_put_u32(skb, LOWLAT_A_GROUPS, queue->group_count) &&
	       !nla_put_u32(skb, LOWLAT_A_FAULT, READ_ONCE(channel->engine.fault)) &&
	       put_region(skb, queue->regions.remote) &&
	       (!channel->life.has_path ||
		!nla_put(skb, LOWLAT_A_PATH, sizeof(channel->life.path), &channel->life.path)) &&
	       (!lowlat_engine_wanted_route(&channel->engine, &wanted) ||
		!nla_put(skb, LOWLAT_A_WANTED, sizeof(wanted), &wanted));
}

static bool put_counters(struct sk_buff *skb, const struct lowlat_engine *engine)
{
	struct nlattr *nest = nla_nest_start(skb, LOWLAT_A_COUNTERS);
	int counter;
	u64 value;

	if (!nest)
		return false;
	for (counter = LOWLAT_C_PAD + 1; counter <= LOWLAT_C_MAX; counter++)
		if (lowlat_engine_read_counter(engine, counter, &value) &&
		    nla_put_u64_64bit(skb, counter, value, LOWLAT_C_PAD))
			return false;
	nla_nest_end(skb, nest);
	return true;
}

static bool put_turnaround(struct sk_buff *skb, const struct lowlat_stats *stats)
{
	static struct lowlat_bucket buckets[LOWLAT_BUCKETS];	/* under lowlat_lock */
	struct lowlat_worst worst[LOWLAT_WORST_KEPT];
	u32 bucket_count = lowlat_stats_read_histogram(stats, buckets);
	u32 worst_count = lowlat_stats_read_worst(stats, worst);

	return !nla_put(skb, LOWLAT_A_HISTOGRAM, bucket_count * sizeof(*buckets), buckets) &&
	       !nla_put(skb, LOWLAT_A_WORST, worst_count * sizeof(*worst), worst);
}

static int put_channel(struct sk_buff *skb, const struct lowlat_channel *channel, u32 portid,
		       u32 sequence, int flags)
{
	void *header = genlmsg_put(skb, portid, sequence, &family, flags, LOWLAT_CMD_GET);

	lockdep_assert_held(&lowlat_lock);
	if (!header)
		return -EMSGSIZE;
	if (!lowlat_put_state(skb, &channel->engine) || !put_description(skb, channel) ||
	    !put_workers(skb, channel) || !put_queue(skb, channel) ||
	    !put_counters(skb, &channel->engine) || !put_turnaround(skb, channel->engine.stats)) {
		genlmsg_cancel(skb, header);
		return -EMSGSIZE;
	}
	genlmsg_end(skb, header);
	return 0;
}

static int start_dump(struct netlink_callback *callback)
{
	callback->min_dump_alloc = CHANNEL_MESSAGE_SIZE;
	return 0;
}

static int dump_channels(struct sk_buff *skb, struct netlink_callback *callback)
{
	struct lowlat_channel *channel;
	unsigned long id;
	int err = 0;

	mutex_lock(&lowlat_lock);
	xa_for_each_start(&lowlat_channels, id, channel, callback->args[0]) {
		err = put_channel(skb, channel, NETLINK_CB(callback->skb).portid,
				  callback->nlh->nlmsg_seq, NLM_F_MULTI);
		if (err)
			break;
		callback->args[0] = id + 1;
	}
	mutex_unlock(&lowlat_lock);
	return skb->len ?: err;
}

static int get_channel(const struct lowlat_channel *channel, struct genl_info *info)
{
	struct sk_buff *reply = genlmsg_new(CHANNEL_MESSAGE_SIZE, GFP_KERNEL);
	int err;

	if (!reply)
		return -ENOMEM;
	err = put_channel(reply, channel, info->snd_portid, info->snd_seq, 0);
	if (!err)
		return genlmsg_reply(reply, info);
	nlmsg_free(reply);
	return err;
}

static int reply_with(struct genl_info *info, enum lowlat_attribute type, const void *list,
		      u32 size)
{
	struct sk_buff *reply = genlmsg_new(nla_total_size(size), GFP_KERNEL);
	void *header;

	if (!reply)
		return -ENOMEM;
	header = genlmsg_put_reply(reply, info, &family, 0, info->genlhdr->cmd);
	if (!header || nla_put(reply, type, size, list)) {
		nlmsg_free(reply);
		return -EMSGSIZE;
	}
	genlmsg_end(reply, header);
	return genlmsg_reply(reply, info);
}

static int get_destinations(const struct lowlat_channel *channel, struct genl_info *info)
{
	static struct lowlat_address addresses[LOWLAT_MAX_PEERS];	/* under lowlat_lock */
	u32 count = lowlat_engine_list_destinations(&channel->engine, addresses);

	return reply_with(info, LOWLAT_A_DESTINATIONS, addresses, count * sizeof(*addresses));
}

static int get_misses(const struct lowlat_channel *channel, struct genl_info *info)
{
	static struct lowlat_miss misses[2 * LOWLAT_MISSES_KEPT];	/* under lowlat_lock */
	u32 count = lowlat_stats_read_misses(channel->engine.stats, misses);

	return reply_with(info, LOWLAT_A_MISSES, misses, count * sizeof(*misses));
}

static int join(struct lowlat_channel *channel, const struct lowlat_address *group)
{
	return lowlat_lifecycle_check_datagrams(&channel->life) ?:
	       lowlat_queue_join(&channel->queue, group);
}

static int set_packet_sizes(struct lowlat_channel *channel, const struct lowlat_packet_sizes *sizes)
{
	return lowlat_lifecycle_set_packet_sizes(&channel->life, *sizes);
}

/* Gives the caller the reason for @err, as an extended ack. */
static int explain(struct genl_info *info, int err)
{
	switch (err) {
	case 0:
		break;
	case -EINVAL:
		GENL_SET_ERR_MSG(info, "the QP number, a PSN, the GID or the MTU is not valid");
		break;
	case -EDOM:
		GENL_SET_ERR_MSG(info, "a packet size is not a multiple of 128, up to 4096");
		break;
	case -ENODEV:
		GENL_SET_ERR_MSG(info, "the channel has no device");
		break;
	case -EOPNOTSUPP:
		GENL_SET_ERR_MSG(info, "only a ud channel has routes and groups");
		break;
	case -EAGAIN:
		GENL_SET_ERR_MSG(info, "sends still use the routes that this one would displace");
		break;
	case -ENOSPC:
		GENL_SET_ERR_MSG(info, "the channel is in as many groups as it can be");
		break;
	default:
		GENL_SET_ERR_MSG(info, "the RDMA device refused it; see dmesg");
	}
	return err;
}

static int refuse(struct genl_info *info, const char *reason)
{
	info->extack->_msg = reason;
	return -EINVAL;
}

static int set_fallback(struct lowlat_channel *channel, struct genl_info *info)
{
	const struct nlattr *given = info->attrs[LOWLAT_A_FALLBACK];
	struct lowlat_fallback rule;
	void *memory = NULL;

	if (given) {
		nla_memcpy(&rule, given, sizeof(rule));
		if (!lowlat_fallback_valid(&rule, &channel->engine.settings))
			return refuse(info, "the fallback has no deadline, or does not fit a slot");
		memory = kvzalloc(lowlat_fallbacks_size(&channel->engine, &rule), GFP_KERNEL);
		if (!memory)
			return -ENOMEM;
	}
	lowlat_lifecycle_set_fallback(&channel->life, given ? &rule : NULL, &memory);
	kvfree(memory);
	return 0;
}

static int retune(struct lowlat_channel *channel, struct genl_info *info)
{
	struct lowlat_settings settings;

	if (!info->attrs[LOWLAT_A_SETTINGS])
		return refuse(info, "the request has no settings");
	nla_memcpy(&settings, info->attrs[LOWLAT_A_SETTINGS], sizeof(settings));
	if (!lowlat_engine_can_retune(&channel->engine, &settings))
		return refuse(info, "a channel that runs cannot take those settings");
	return lowlat_channel_retune(channel, &settings);
}

static int run_command(struct lowlat_channel *channel, struct genl_info *info)
{
	const struct nlattr *address = info->attrs[LOWLAT_A_ADDRESS];
	const struct nlattr *sizes = info->attrs[LOWLAT_A_PACKET_SIZES];
	const struct nlattr *note = info->attrs[LOWLAT_A_NOTE];
	const struct lowlat_path *path =
		info->attrs[LOWLAT_A_PATH] ? nla_data(info->attrs[LOWLAT_A_PATH]) : NULL;

	switch (info->genlhdr->cmd) {
	case LOWLAT_CMD_CONNECT:
		return explain(info, lowlat_lifecycle_connect(&channel->life, path));
	case LOWLAT_CMD_SET_ROUTE:
		if (!path)
			return refuse(info, "the request has no path");
		return explain(info, lowlat_lifecycle_set_route(&channel->life, path));
	case LOWLAT_CMD_GET_DESTINATIONS:
		return explain(info, lowlat_lifecycle_check_datagrams(&channel->life)) ?:
		       get_destinations(channel, info);
	case LOWLAT_CMD_JOIN:
		if (!address)
			return refuse(info, "the request has no group address");
		return explain(info, join(channel, nla_data(address)));
	case LOWLAT_CMD_SET_PACKET_SIZES:
		if (!sizes)
			return refuse(info, "the request has no packet sizes");
		return explain(info, set_packet_sizes(channel, nla_data(sizes)));
	case LOWLAT_CMD_SET_FALLBACK:
		return set_fallback(channel, info);
	case LOWLAT_CMD_SET_STANDBY:
		lowlat_lifecycle_set_standby(&channel->life, info->attrs[LOWLAT_A_STANDBY]);
		return 0;
	case LOWLAT_CMD_RETUNE:
		return retune(channel, info);
	case LOWLAT_CMD_GET_MISSES:
		return get_misses(channel, info);
	case LOWLAT_CMD_START_RUN:
		lowlat_lifecycle_start_run(&channel->life);
		return 0;
	case LOWLAT_CMD_SET_NOTE:
		if (!note)
			return refuse(info, "the request has no note");
		return lowlat_channel_set_note(channel, nla_data(note), nla_len(note));
	default:
		return get_channel(channel, info);
	}
}

static int act_on_channel(struct sk_buff *skb, struct genl_info *info)
{
	const struct nlattr *name = info->attrs[LOWLAT_A_NAME];
	struct lowlat_channel *channel;
	int err;

	if (!name)
		return refuse(info, "the request has no channel name");
	if (info->genlhdr->cmd == LOWLAT_CMD_REMOVE) {
		err = lowlat_channel_remove(nla_data(name));
	} else {
		mutex_lock(&lowlat_lock);
		channel = lowlat_channel_find(nla_data(name));
		err = channel ? run_command(channel, info) : -ENOENT;
		mutex_unlock(&lowlat_lock);
	}
	if (err == -ENOENT && !info->extack->_msg)
		GENL_SET_ERR_MSG(info, "no channel has that name");
	return err;
}

static const struct genl_ops operations[] = {
	{
		.cmd = LOWLAT_CMD_GET,
		.doit = act_on_channel,
		.start = start_dump,
		.dumpit = dump_channels,
		.flags = GENL_ADMIN_PERM,
	},
	{ .cmd = LOWLAT_CMD_REMOVE, .doit = act_on_channel, .flags = GENL_ADMIN_PERM },
	{ .cmd = LOWLAT_CMD_CONNECT, .doit = act_on_channel, .flags = GENL_ADMIN_PERM },
	{ .cmd = LOWLAT_CMD_SET_NOTE, .doit = act_on_channel, .flags = GENL_ADMIN_PERM },
	{ .cmd = LOWLAT_CMD_SET_ROUTE, .doit = act_on_channel, .flags = GENL_ADMIN_PERM },
	{ .cmd = LOWLAT_CMD_JOIN, .doit = act_on_channel, .flags = GENL_ADMIN_PERM },
	{ .cmd = LOWLAT_CMD_SET_PACKET_SIZES, .doit = act_on_channel, .flags = GENL_ADMIN_PERM },
	{ .cmd = LOWLAT_CMD_GET_DESTINATIONS, .doit = act_on_channel, .flags = GENL_ADMIN_PERM },
	{ .cmd = LOWLAT_CMD_SET_FALLBACK, .doit = act_on_channel, .flags = GENL_ADMIN_PERM },
	{ .cmd = LOWLAT_CMD_SET_STANDBY, .doit = act_on_channel, .flags = GENL_ADMIN_PERM },
	{ .cmd = LOWLAT_CMD_RETUNE, .doit = act_on_channel, .flags = GENL_ADMIN_PERM },
	{ .cmd = LOWLAT_CMD_GET_MISSES, .doit = act_on_channel, .flags = GENL_ADMIN_PERM },
	{ .cmd = LOWLAT_CMD_START_RUN, .doit = act_on_channel, .flags = GENL_ADMIN_PERM },
};

/* Each listener is served under lowlat_lock, so not just anyone may be one. */
static const struct genl_multicast_group groups[] = {
	{ .name = LOWLAT_GENL_EVENTS, .flags = GENL_MCAST_CAP_NET_ADMIN },
};

static struct genl_family family __ro_after_init = {
	.name = LOWLAT_GENL_NAME,
	.version = LOWLAT_ABI_VERSION,
	.module = THIS_MODULE,
	.maxattr = LOWLAT_A_MAX,
	.policy = policy,
	/* A command may wait for a poller; other families should not wait with it. */
	.parallel_ops = true,
	.ops = operations,
	.n_ops = ARRAY_SIZE(operations),
	.mcgrps = groups,
	.n_mcgrps = ARRAY_SIZE(groups),
};

int __init lowlat_netlink_init(void)
{
	lowlat_events_init(&family);
	return genl_register_family(&family);
}

void lowlat_netlink_exit(void)
{
	genl_unregister_family(&family);
}
