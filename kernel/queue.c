// SPDX-License-Identifier: GPL-2.0
#include <linux/delay.h>

#include "queue.h"

#define MAX_24_BITS		0xffffffU
#define MOST_FLUSH_WAITS	10

static u32 wire_of(const struct lowlat_queue *queue)
{
	return queue->qp.member->engine->settings.wire;
}

/* A region that the firmware keeps also keeps its pages pinned, so this tries again. */
static void deregister_one(struct ib_mr *region)
{
	int tries = 3;

	while (region && ib_dereg_mr(region) && --tries)
		;
}

static void deregister(struct lowlat_regions *regions)
{
	if (!regions->local)
		return;
	deregister_one(regions->remote);
	deregister_one(regions->local);
	*regions = (struct lowlat_regions){};
	atomic_dec(&lowlat_live_objects);
}

int lowlat_queue_register(struct lowlat_queue *queue, void *memory, u64 address)
{
	struct lowlat_engine *engine = queue->qp.member->engine;
	const struct lowlat_ring_pair *pair = &engine->layout.pair;
	struct lowlat_regions fresh = {};
	int access = IB_ACCESS_LOCAL_WRITE;

	/* A completion still follows its payload. Soft-RoCE refuses the flag. */
	if (queue->device->ops.driver_id != RDMA_DRIVER_RXE)
		access |= IB_ACCESS_RELAXED_ORDERING;
	fresh.local = ib_reg_user_mr(queue->pd, address, engine->layout.size, 0, access);
	if (IS_ERR(fresh.local))
		return PTR_ERR(fresh.local);
	if (wire_of(queue) == LOWLAT_WIRE_HSB)
		fresh.remote = ib_reg_user_mr(queue->pd, address + pair->rx_slots_offset,
					      (u64)pair->slots * pair->slot_stride, 0,
					      access | IB_ACCESS_REMOTE_WRITE);
	if (IS_ERR(fresh.remote)) {
		deregister_one(fresh.local);
		return PTR_ERR(fresh.remote);
	}

	/* If this fails the device is gone, and nothing uses the old regions either. */
	lowlat_queue_restart(queue, NULL);
	deregister(&queue->regions);
	queue->regions = fresh;
	atomic_inc(&lowlat_live_objects);
	queue->qp.verbs.memory = memory;
	queue->qp.verbs.lkey = fresh.local->lkey;
	lowlat_connectx_set_region(&engine->nic.connectx, memory, 0, fresh.local->lkey);
	return 0;
}

static int create_qp(struct lowlat_queue *queue, struct lowlat_device *device)
{
	const struct lowlat_engine *engine = queue->qp.member->engine;
	u32 depth = min_t(u32, engine->layout.receives, queue->device->attrs.max_qp_wr);
	u32 flags = engine->settings.flags;
	int err;

	depth = round_down(depth, LOWLAT_REPOST_BATCH);
	queue->qp.datapath = (struct lowlat_datapath){};
	if (wire_of(queue) == LOWLAT_WIRE_HSB && !(flags & LOWLAT_SETTING_DIRECT_OFF)) {
		err = lowlat_qp_create_direct(&queue->qp, queue->pd, queue->port_number, depth,
					      &device->proof);
		if (!err || err == -ENETDOWN || flags & LOWLAT_SETTING_DIRECT_ON)
			return err;
	}
	return lowlat_qp_create_on_verbs(&queue->qp, queue->pd, depth);
}

int lowlat_queue_open(struct lowlat_queue *queue, struct lowlat_device *device, u32 port_number,
		      void *memory, u64 address)
{
	struct ib_device *ib_device = device->events.device;
	int err;

	/* Other drivers' memory registration expects the user data that a kernel caller lacks. */
	if (ib_device->ops.driver_id != RDMA_DRIVER_RXE &&
	    ib_device->ops.driver_id != RDMA_DRIVER_MLX5)
		return -EOPNOTSUPP;
	if (!rdma_is_port_valid(ib_device, port_number) ||
	    !rdma_protocol_roce_udp_encap(ib_device, port_number))
		return -EPROTONOSUPPORT;

	queue->pd = ib_alloc_pd(ib_device, 0);
	if (IS_ERR(queue->pd))
		return PTR_ERR(queue->pd);
	queue->device = ib_device;
	queue->port_number = port_number;
	err = create_qp(queue, device);
	if (err) {
		lowlat_free_pd(queue->pd);
		queue->device = NULL;
		return err;
	}

	atomic_inc(&lowlat_live_objects);
	err = lowlat_queue_register(queue, memory, address);
	if (err)
		lowlat_queue_close(queue);
	return err;
}

static void destroy_route(struct ib_ah *route)
{
	if (route)
		rdma_destroy_ah(route, RDMA_DESTROY_AH_SLEEPABLE);
}

void lowlat_queue_forget_routes(struct lowlat_queue *queue)
{
	u32 place;

	for (place = 0; wire_of(queue) == LOWLAT_WIRE_UD && place <= LOWLAT_MAX_PEERS; place++)
		destroy_route(lowlat_engine_take_route(queue->qp.member->engine, place));
}

void lowlat_queue_close(struct lowlat_queue *queue)
{
	bool pd_is_unused;

	if (!queue->device)
		return;
	while (queue->group_count)
		ib_detach_mcast(queue->qp.verbs.qp, &queue->groups[--queue->group_count], 0);
	pd_is_unused = queue->qp.ops->destroy(&queue->qp);
	lowlat_queue_forget_routes(queue);
	deregister(&queue->regions);
	if (pd_is_unused)
		lowlat_free_pd(queue->pd);
	queue->device = NULL;
	atomic_dec(&lowlat_live_objects);
}

bool lowlat_path_valid(const struct lowlat_path *path)
{
	return path->gid_index <= U8_MAX && path->peer_qpn <= MAX_24_BITS &&
	       path->peer_psn <= MAX_24_BITS && path->local_psn <= MAX_24_BITS &&
	       path->mtu == (u32)ib_mtu_enum_to_int(ib_mtu_int_to_enum(path->mtu)) &&
	       !memchr_inv(path->reserved, 0, sizeof(path->reserved));
}

static struct rdma_ah_attr address_of(const struct lowlat_queue *queue,
				      const struct lowlat_path *path)
{
	struct rdma_ah_attr address = { .type = RDMA_AH_ATTR_TYPE_ROCE };

	rdma_ah_set_port_num(&address, queue->port_number);
	rdma_ah_set_grh(&address, NULL, 0, path->gid_index, path->hop_limit, path->traffic_class);
	memcpy(address.grh.dgid.raw, path->peer_gid, sizeof(path->peer_gid));
	/* The core resolves this for user space only. Without it, packets vanish with no error. */
	memcpy(address.roce.dmac, path->peer_mac, sizeof(path->peer_mac));
	return address;
}

int lowlat_queue_set_route(struct lowlat_queue *queue, const struct lowlat_path *path)
{
	struct rdma_ah_attr address = address_of(queue, path);
	void *route = rdma_create_ah(queue->pd, &address, RDMA_CREATE_AH_SLEEPABLE);
	bool taken;

	if (IS_ERR(route))
		return PTR_ERR(route);
	taken = lowlat_engine_swap_route(queue->qp.member->engine, path, &route);
	destroy_route(route);
	return taken ? 0 : -EAGAIN;
}

int lowlat_queue_join(struct lowlat_queue *queue, const struct lowlat_address *group)
{
	union ib_gid *gid = &queue->groups[queue->group_count];
	u32 i;
	int err;

	for (i = 0; i < queue->group_count; i++)
		if (!memcmp(queue->groups[i].raw, group->gid, sizeof(group->gid)))
			return 0;
	if (queue->group_count == LOWLAT_MAX_GROUPS)
		return -ENOSPC;
	memcpy(gid->raw, group->gid, sizeof(group->gid));
	err = ib_attach_mcast(queue->qp.verbs.qp, gid, 0);
	if (!err)
		queue->group_count++;
	return err;
}

/* What each wire's queue pair is given on entering INIT, RTR and RTS. */
#define FOR_INIT	(IB_QP_STATE | IB_QP_PKEY_INDEX | IB_QP_PORT)
#define FOR_PEER	(IB_QP_STATE | IB_QP_AV | IB_QP_PATH_MTU | IB_QP_DEST_QPN | IB_QP_RQ_PSN)
#define FOR_SENDING	(IB_QP_STATE | IB_QP_SQ_PSN)

static const int masks[][3] = {
	[LOWLAT_WIRE_HSB] = { FOR_INIT | IB_QP_ACCESS_FLAGS, FOR_PEER, FOR_SENDING },
	[LOWLAT_WIRE_UD] = { FOR_INIT | IB_QP_QKEY, IB_QP_STATE, FOR_SENDING },
	[LOWLAT_WIRE_RC] = {
		FOR_INIT | IB_QP_ACCESS_FLAGS,
		FOR_PEER | IB_QP_MAX_DEST_RD_ATOMIC | IB_QP_MIN_RNR_TIMER,
		FOR_SENDING | IB_QP_TIMEOUT | IB_QP_RETRY_CNT | IB_QP_RNR_RETRY |
			IB_QP_MAX_QP_RD_ATOMIC,
	},
};

static int connect_qp(struct lowlat_queue *queue, const struct lowlat_path *path)
{
	bool hsb = wire_of(queue) == LOWLAT_WIRE_HSB;
	const int *mask = masks[wire_of(queue)];
	struct ib_qp_attr attributes = {
		.qp_state = IB_QPS_INIT,
		.port_num = queue->port_number,
		.qp_access_flags = hsb ? IB_ACCESS_REMOTE_WRITE : 0,
		.qkey = path->qkey,
		.ah_attr = address_of(queue, path),
		.path_mtu = ib_mtu_int_to_enum(path->mtu),
		.dest_qp_num = path->peer_qpn,
		.rq_psn = path->peer_psn,
		.sq_psn = path->local_psn,
		.max_dest_rd_atomic = LOWLAT_RC_RESPONDER_RESOURCES,
		.min_rnr_timer = LOWLAT_RC_RNR_TIMER,
		.timeout = LOWLAT_RC_TIMEOUT,
		.retry_cnt = LOWLAT_RC_RETRIES,
		.rnr_retry = LOWLAT_RC_RNR_FOR_EVER,
	};
	int err;

	err = queue->qp.ops->modify(&queue->qp, &attributes, mask[0]);
	if (err)
		return err;
	if (hsb && !lowlat_nic_fill_receives(&queue->qp.member->engine->nic))
		return -EIO;
	attributes.qp_state = IB_QPS_RTR;
	err = queue->qp.ops->modify(&queue->qp, &attributes, mask[1]);
	if (err)
		return err;
	attributes.qp_state = IB_QPS_RTS;
	return queue->qp.ops->modify(&queue->qp, &attributes, mask[2]);
}

void lowlat_queue_halt(struct lowlat_queue *queue)
{
	struct ib_qp_attr attributes = { .qp_state = IB_QPS_ERR };
	struct lowlat_engine *engine = queue->qp.member->engine;
	u32 waits = MOST_FLUSH_WAITS;

	if (wire_of(queue) != LOWLAT_WIRE_RC || !engine->connected)
		return;
	queue->qp.ops->modify(&queue->qp, &attributes, IB_QP_STATE);
	while (!lowlat_engine_salvage(engine) && waits--)
		usleep_range(1000, 2000);
}

static int reset_qp(struct lowlat_queue *queue)
{
	struct ib_qp_attr attributes = { .qp_state = IB_QPS_RESET };
	int err = queue->qp.ops->modify(&queue->qp, &attributes, IB_QP_STATE);

	WRITE_ONCE(queue->qp.alarms, 0);
	return err;
}

int lowlat_queue_restart(struct lowlat_queue *queue, const struct lowlat_path *path)
{
	int err;

	lowlat_queue_halt(queue);
	err = reset_qp(queue);
	if (err || !path)
		return err;
	err = connect_qp(queue, path);
	if (err)
		reset_qp(queue);
	return err;
}

/* mlx5 delivers a queue pair's error late, when a reset may already have mended it. */
bool lowlat_queue_is_broken(struct lowlat_queue *queue)
{
	struct lowlat_qp *qp = &queue->qp;

	return test_bit(LOWLAT_QP_BROKEN, &qp->alarms) ||
	       (test_and_clear_bit(LOWLAT_QP_SUSPECT, &qp->alarms) && qp->ops->is_in_error(qp));
}

bool lowlat_queue_has_link(const struct lowlat_queue *queue)
{
	return queue->device && lowlat_port_has_link(queue->device, queue->port_number);
}
