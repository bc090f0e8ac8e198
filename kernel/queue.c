// SPDX-License-Identifier: GPL-2.0
#include <linux/delay.h>
#include <linux/module.h>

#include "compat.h"
#include "main.h"
#include "queue.h"

#define INLINE_BYTES		128
#define MAX_24_BITS		0xffffffU
#define MOST_FLUSH_WAITS	10

static bool inline_sends = true;
module_param(inline_sends, bool, 0644);
MODULE_PARM_DESC(inline_sends, "Copy small sends into the work request, on channels made later");

static void wake_client(struct work_struct *work)
{
	struct lowlat_port *port = container_of(work, struct lowlat_port, waking);

	wake_up_interruptible_poll(&port->client, EPOLLIN);
}

int lowlat_queue_init(struct lowlat_queue *queue, struct lowlat_member *member,
		      const struct lowlat_settings *settings)
{
	struct lowlat_port *port = &queue->port;
	u32 batch = settings->batch;
	u32 i;

	queue->member = member;
	init_waitqueue_head(&port->client);
	INIT_WORK(&port->waking, wake_client);
	port->completions = kcalloc(batch, sizeof(*port->completions), GFP_KERNEL);
	port->sends = kcalloc(batch, sizeof(*port->sends), GFP_KERNEL);
	if (!port->completions || !port->sends)
		return -ENOMEM;

	for (i = 0; i < batch; i++) {
		struct lowlat_send *send = &port->sends[i];

		send->request.wr.opcode =
			settings->wire == LOWLAT_WIRE_UD ? IB_WR_SEND_WITH_IMM : IB_WR_SEND;
		send->request.wr.sg_list = &send->payload;
		send->request.wr.next = i + 1 < batch ? &send[1].request.wr : NULL;
	}
	for (i = 0; i < LOWLAT_PORT_REPOST; i++) {
		struct lowlat_receive *receive = &port->receives[i];

		receive->request.sg_list = receive->parts;
		receive->request.next = i + 1 < LOWLAT_PORT_REPOST ? &receive[1].request : NULL;
	}
	return 0;
}

void lowlat_queue_destroy(struct lowlat_queue *queue)
{
	kfree(queue->port.completions);
	kfree(queue->port.sends);
}

static u32 wire_of(const struct lowlat_queue *queue)
{
	return queue->member->engine->settings.wire;
}

static void on_completion(struct ib_cq *cq, void *context)
{
	struct lowlat_queue *queue = context;

	lowlat_poller_wake(queue->member);
}

static void on_event(struct ib_event *event, void *context)
{
	struct lowlat_queue *queue = context;

	switch (event->event) {
	case IB_EVENT_CQ_ERR:
	case IB_EVENT_QP_FATAL:
	case IB_EVENT_QP_REQ_ERR:
	case IB_EVENT_QP_ACCESS_ERR:
		atomic_set(&queue->broken, 1);
		queue_delayed_work(lowlat_control_queue, queue->member->on_fault, 0);
		break;
	default:
		break;
	}
}

static struct ib_cq *create_cq(struct lowlat_queue *queue, u32 depth)
{
	struct ib_cq_init_attr attributes = { .cqe = depth };

	return ib_create_cq(queue->device, on_completion, on_event, queue, &attributes);
}

static struct ib_qp *create_qp(struct lowlat_queue *queue)
{
	struct lowlat_port *port = &queue->port;
	u32 wire = wire_of(queue);
	struct ib_qp_init_attr attributes = {
		.event_handler = on_event,
		.qp_context = queue,
		.send_cq = port->send_cq,
		.recv_cq = port->recv_cq,
		.cap.max_send_wr = LOWLAT_PORT_SENDS,
		.cap.max_recv_wr = port->receive_depth,
		.cap.max_send_sge = 1,
		.cap.max_recv_sge = wire == LOWLAT_WIRE_UD ? LOWLAT_LANDING_PARTS : 1,
		.cap.max_inline_data = port->max_inline,
		.sq_sig_type = IB_SIGNAL_REQ_WR,
		.qp_type = wire == LOWLAT_WIRE_HSB ? IB_QPT_UC :
			   wire == LOWLAT_WIRE_RC ? IB_QPT_RC : IB_QPT_UD,
	};

	return ib_create_qp(queue->pd, &attributes);
}

static void deregister(struct lowlat_regions *regions)
{
	if (!regions->local)
		return;
	if (regions->remote)
		ib_dereg_mr(regions->remote);
	ib_dereg_mr(regions->local);
	*regions = (struct lowlat_regions){};
	atomic_dec(&lowlat_live_objects);
}

int lowlat_queue_register(struct lowlat_queue *queue, u64 address)
{
	const struct lowlat_engine *engine = queue->member->engine;
	const struct lowlat_ring_pair *pair = &engine->layout.pair;
	struct lowlat_regions fresh = {};
	u32 i;

	fresh.local = ib_reg_user_mr(queue->pd, address, engine->layout.size, 0,
				     IB_ACCESS_LOCAL_WRITE);
	if (IS_ERR(fresh.local))
		return PTR_ERR(fresh.local);
	if (wire_of(queue) == LOWLAT_WIRE_HSB)
		fresh.remote = ib_reg_user_mr(queue->pd, address + pair->rx_slots_offset,
					      (u64)pair->slots * pair->slot_stride, 0,
					      IB_ACCESS_LOCAL_WRITE | IB_ACCESS_REMOTE_WRITE);
	if (IS_ERR(fresh.remote)) {
		ib_dereg_mr(fresh.local);
		return PTR_ERR(fresh.remote);
	}

	/* If this fails the device is gone, and nothing uses the old regions either. */
	lowlat_queue_restart(queue, NULL);
	deregister(&queue->regions);
	queue->regions = fresh;
	atomic_inc(&lowlat_live_objects);
	queue->port.lkey = fresh.local->lkey;
	for (i = 0; i < engine->settings.batch; i++)
		queue->port.sends[i].payload.lkey = fresh.local->lkey;
	return 0;
}

static u32 receive_depth(const struct ib_device *device, const struct lowlat_engine *engine)
{
	return round_down(min_t(u32, engine->layout.receives, device->attrs.max_qp_wr),
			  LOWLAT_PORT_REPOST);
}

int lowlat_queue_open(struct lowlat_queue *queue, struct ib_device *device, u32 port_number,
		      u64 address)
{
	struct lowlat_port *port = &queue->port;
	bool may_inline = READ_ONCE(inline_sends);
	int err;

	/* Other drivers' memory registration expects the user data that a kernel caller lacks. */
	port->software = device->ops.driver_id == RDMA_DRIVER_RXE;
	if (!port->software && device->ops.driver_id != RDMA_DRIVER_MLX5)
		return -EOPNOTSUPP;
	if (!rdma_is_port_valid(device, port_number) ||
	    !rdma_protocol_roce_udp_encap(device, port_number))
		return -EPROTONOSUPPORT;

	if (port->software && LOWLAT_RXE_INLINE_BROKEN)
		may_inline = false;
	port->max_inline = may_inline ? INLINE_BYTES : 0;
	queue->device = device;
	queue->port_number = port_number;
	port->receive_depth = receive_depth(device, queue->member->engine);

	queue->pd = ib_alloc_pd(device, 0);
	err = PTR_ERR_OR_ZERO(queue->pd);
	if (err)
		goto forget;
	port->recv_cq = create_cq(queue, port->receive_depth);
	err = PTR_ERR_OR_ZERO(port->recv_cq);
	if (err)
		goto free_pd;
	port->send_cq = create_cq(queue, LOWLAT_PORT_SENDS);
	err = PTR_ERR_OR_ZERO(port->send_cq);
	if (err)
		goto free_recv_cq;
	port->qp = create_qp(queue);
	err = PTR_ERR_OR_ZERO(port->qp);
	if (err)
		goto free_send_cq;
	err = lowlat_queue_register(queue, address);
	if (err)
		goto free_qp;
	atomic_inc(&lowlat_live_objects);
	return 0;

free_qp:
	ib_destroy_qp(port->qp);
free_send_cq:
	ib_destroy_cq(port->send_cq);
free_recv_cq:
	ib_destroy_cq(port->recv_cq);
free_pd:
	ib_dealloc_pd(queue->pd);
forget:
	queue->device = NULL;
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
		destroy_route(lowlat_engine_take_route(queue->member->engine, place));
}

void lowlat_queue_close(struct lowlat_queue *queue)
{
	if (!queue->device)
		return;
	while (queue->group_count)
		ib_detach_mcast(queue->port.qp, &queue->groups[--queue->group_count], 0);
	ib_destroy_qp(queue->port.qp);
	lowlat_queue_forget_routes(queue);
	deregister(&queue->regions);
	ib_destroy_cq(queue->port.send_cq);
	ib_destroy_cq(queue->port.recv_cq);
	ib_dealloc_pd(queue->pd);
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
	taken = lowlat_engine_swap_route(queue->member->engine, path, &route);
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
	err = ib_attach_mcast(queue->port.qp, gid, 0);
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
	u32 i;
	int err;

	for (i = 0; i < queue->member->engine->settings.batch; i++)
		queue->port.sends[i].request.remote_qkey = path->qkey;
	err = ib_modify_qp(queue->port.qp, &attributes, mask[0]);
	if (err)
		return err;
	for (i = 0; hsb && i < queue->port.receive_depth; i += LOWLAT_PORT_REPOST)
		if (!lowlat_port_repost(&queue->port))
			return -EIO;
	attributes.qp_state = IB_QPS_RTR;
	err = ib_modify_qp(queue->port.qp, &attributes, mask[1]);
	if (err)
		return err;
	attributes.qp_state = IB_QPS_RTS;
	return ib_modify_qp(queue->port.qp, &attributes, mask[2]);
}

void lowlat_queue_halt(struct lowlat_queue *queue)
{
	struct ib_qp_attr attributes = { .qp_state = IB_QPS_ERR };
	struct lowlat_engine *engine = queue->member->engine;
	u32 waits = MOST_FLUSH_WAITS;

	if (wire_of(queue) != LOWLAT_WIRE_RC || !engine->connected)
		return;
	ib_modify_qp(queue->port.qp, &attributes, IB_QP_STATE);
	while (!lowlat_engine_salvage(engine) && waits--)
		usleep_range(1000, 2000);
}

static void discard_completions(struct ib_cq *cq)
{
	struct ib_wc completion;
	int left = cq->cqe;

	while (left-- >= 0 && ib_poll_cq(cq, 1, &completion) > 0)
		;
}

static int reset_qp(struct lowlat_queue *queue)
{
	struct ib_qp_attr attributes = { .qp_state = IB_QPS_RESET };
	int err = ib_modify_qp(queue->port.qp, &attributes, IB_QP_STATE);

	discard_completions(queue->port.recv_cq);
	discard_completions(queue->port.send_cq);
	atomic_set(&queue->broken, 0);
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

bool lowlat_queue_has_link(const struct lowlat_queue *queue)
{
	struct ib_port_attr attributes;

	return queue->device && !ib_query_port(queue->device, queue->port_number, &attributes) &&
	       attributes.state == IB_PORT_ACTIVE;
}
