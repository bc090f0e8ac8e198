// SPDX-License-Identifier: GPL-2.0
#include "queue.h"

#define SAME_VALUE(name)	static_assert((int)LOWLAT_##name == (int)IB_##name)

SAME_VALUE(QPS_RTS);
SAME_VALUE(QPS_ERR);
SAME_VALUE(QP_ACCESS_FLAGS);
SAME_VALUE(QP_MAX_DEST_RD_ATOMIC);
SAME_VALUE(QP_DEST_QPN);
SAME_VALUE(WC_RETRY_EXC_ERR);
SAME_VALUE(WC_GENERAL_ERR);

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

int lowlat_queue_register(struct lowlat_queue *queue, u64 address, struct lowlat_regions *regions)
{
	const struct lowlat_engine *engine = queue->qp.member->engine;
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

	*regions = fresh;
	atomic_inc(&lowlat_live_objects);
	return 0;
}

void lowlat_queue_use_regions(struct lowlat_queue *queue, const struct lowlat_regions *regions,
			      void *memory)
{
	struct lowlat_connectx *connectx = &queue->qp.member->engine->nic.connectx;

	deregister(&queue->regions);
	queue->regions = *regions;
	queue->qp.verbs.memory = memory;
	queue->qp.verbs.lkey = regions->local->lkey;
	lowlat_connectx_set_region(connectx, memory, 0, regions->local->lkey);
}

static int create_qp(struct lowlat_queue *queue, struct lowlat_device *device)
{
	const struct lowlat_engine *engine = queue->qp.member->engine;
	const struct ib_device_attr *limits = &queue->device->attrs;
	u32 depth = min_t(u32, engine->layout.receives, min(limits->max_qp_wr, limits->max_cqe));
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
	struct lowlat_regions regions;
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
	err = lowlat_queue_register(queue, address, &regions);
	if (err)
		lowlat_queue_close(queue);
	else
		lowlat_queue_use_regions(queue, &regions, memory);
	return err;
}

void lowlat_queue_close(struct lowlat_queue *queue)
{
	bool pd_is_unused;

	while (queue->group_count)
		ib_detach_mcast(queue->qp.verbs.qp, &queue->groups[--queue->group_count], 0);
	pd_is_unused = queue->qp.ops->destroy(&queue->qp);
	deregister(&queue->regions);
	if (pd_is_unused)
		lowlat_free_pd(queue->pd);
	queue->device = NULL;
	atomic_dec(&lowlat_live_objects);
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

struct ib_ah *lowlat_queue_create_ah(struct lowlat_queue *queue, const struct lowlat_path *path)
{
	struct rdma_ah_attr address = address_of(queue, path);

	return rdma_create_ah(queue->pd, &address, RDMA_CREATE_AH_SLEEPABLE);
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

int lowlat_queue_modify(struct lowlat_queue *queue, const struct lowlat_qp_transition *transition)
{
	const struct lowlat_path *path = &transition->path;
	struct ib_qp_attr attributes = {
		.qp_state = (enum ib_qp_state)transition->state,
		.port_num = queue->port_number,
		.qp_access_flags = transition->allows_remote_writes ? IB_ACCESS_REMOTE_WRITE : 0,
		.qkey = path->qkey,
		.ah_attr = address_of(queue, path),
		.path_mtu = transition->path_mtu,
		.dest_qp_num = path->peer_qpn,
		.rq_psn = path->peer_psn,
		.sq_psn = path->local_psn,
		.max_dest_rd_atomic = transition->max_dest_rd_atomic,
		.min_rnr_timer = transition->min_rnr_timer,
		.timeout = transition->timeout,
		.retry_cnt = transition->retry_cnt,
		.rnr_retry = transition->rnr_retry,
	};
	int err = queue->qp.ops->modify(&queue->qp, &attributes, transition->mask);

	if (transition->state == LOWLAT_QPS_RESET)
		WRITE_ONCE(queue->qp.alarms, 0);
	return err;
}

/* mlx5 delivers a queue pair's error late, when a reset may already have mended it. */
bool lowlat_queue_is_broken(struct lowlat_queue *queue)
{
	struct lowlat_qp *qp = &queue->qp;

	return test_bit(LOWLAT_QP_BROKEN, &qp->alarms) ||
	       (test_and_clear_bit(LOWLAT_QP_SUSPECT, &qp->alarms) && qp->ops->is_in_error(qp));
}
