// SPDX-License-Identifier: GPL-2.0
#include <linux/module.h>

#include "compat.h"
#include "main.h"
#include "queue.h"

#define INLINE_BYTES		128
#define LEAST_RECEIVES		1024U
#define MAX_24_BITS		0xffffffU

static bool inline_sends = true;
module_param(inline_sends, bool, 0644);
MODULE_PARM_DESC(inline_sends, "Copy small sends into the work request, on channels made later");

int lowlat_queue_init(struct lowlat_queue *queue, struct lowlat_member *member, u32 batch)
{
	struct lowlat_port *port = &queue->port;
	u32 i;

	queue->member = member;
	init_waitqueue_head(&port->client);
	port->completions = kcalloc(batch, sizeof(*port->completions), GFP_KERNEL);
	port->sends = kcalloc(batch, sizeof(*port->sends), GFP_KERNEL);
	if (!port->completions || !port->sends)
		return -ENOMEM;

	for (i = 0; i < batch; i++) {
		struct lowlat_send *send = &port->sends[i];

		send->request.opcode = IB_WR_SEND;
		send->request.sg_list = &send->payload;
		send->request.next = i + 1 < batch ? &send[1].request : NULL;
	}
	for (i = 0; i + 1 < LOWLAT_PORT_REPOST; i++)
		port->receives[i].next = &port->receives[i + 1];
	return 0;
}

void lowlat_queue_destroy(struct lowlat_queue *queue)
{
	kfree(queue->port.completions);
	kfree(queue->port.sends);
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
		queue_delayed_work(system_dfl_wq, queue->member->on_fault, 0);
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
	struct ib_qp_init_attr attributes = {
		.event_handler = on_event,
		.qp_context = queue,
		.send_cq = port->send_cq,
		.recv_cq = port->recv_cq,
		.cap.max_send_wr = LOWLAT_PORT_SENDS,
		.cap.max_recv_wr = port->receive_depth,
		.cap.max_send_sge = 1,
		.cap.max_recv_sge = 1,
		.cap.max_inline_data = port->max_inline,
		.sq_sig_type = IB_SIGNAL_REQ_WR,
		.qp_type = IB_QPT_UC,
	};

	return ib_create_qp(queue->pd, &attributes);
}

static void deregister(struct lowlat_regions *regions)
{
	if (!regions->remote)
		return;
	ib_dereg_mr(regions->remote);
	ib_dereg_mr(regions->local);
	*regions = (struct lowlat_regions){};
	atomic_dec(&lowlat_live_objects);
}

int lowlat_queue_register(struct lowlat_queue *queue, u64 address)
{
	const struct lowlat_engine *engine = queue->member->engine;
	const struct lowlat_ring_pair *pair = &engine->layout.pair;
	struct lowlat_regions fresh;
	u32 i;

	fresh.remote = ib_reg_user_mr(queue->pd, address + pair->rx_slots_offset,
				      (u64)pair->slots * pair->slot_stride, 0,
				      IB_ACCESS_LOCAL_WRITE | IB_ACCESS_REMOTE_WRITE);
	if (IS_ERR(fresh.remote))
		return PTR_ERR(fresh.remote);
	fresh.local = ib_reg_user_mr(queue->pd, address, engine->layout.size, 0,
				     IB_ACCESS_LOCAL_WRITE);
	if (IS_ERR(fresh.local)) {
		ib_dereg_mr(fresh.remote);
		return PTR_ERR(fresh.local);
	}

	/* If this fails the device is gone, and nothing uses the old regions either. */
	lowlat_queue_restart(queue, NULL);
	deregister(&queue->regions);
	queue->regions = fresh;
	atomic_inc(&lowlat_live_objects);
	for (i = 0; i < engine->settings.batch; i++)
		queue->port.sends[i].payload.lkey = fresh.local->lkey;
	return 0;
}

/* Deeper than the ring, so that frames beyond it are seen, and counted as dropped. */
static u32 receive_depth(const struct ib_device *device, const struct lowlat_engine *engine)
{
	u32 wanted = max(2 * engine->layout.pair.descriptors, LEAST_RECEIVES);

	return round_down(min_t(u32, wanted, device->attrs.max_qp_wr), LOWLAT_PORT_REPOST);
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

void lowlat_queue_close(struct lowlat_queue *queue)
{
	if (!queue->device)
		return;
	ib_destroy_qp(queue->port.qp);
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

static int make_ready_to_receive(struct lowlat_queue *queue, const struct lowlat_path *path)
{
	struct ib_qp_attr attributes = {
		.qp_state = IB_QPS_RTR,
		.path_mtu = ib_mtu_int_to_enum(path->mtu),
		.dest_qp_num = path->peer_qpn,
		.rq_psn = path->peer_psn,
		.ah_attr.type = RDMA_AH_ATTR_TYPE_ROCE,
	};
	struct rdma_ah_attr *address = &attributes.ah_attr;

	rdma_ah_set_port_num(address, queue->port_number);
	rdma_ah_set_grh(address, NULL, 0, path->gid_index, path->hop_limit, path->traffic_class);
	memcpy(address->grh.dgid.raw, path->peer_gid, sizeof(path->peer_gid));
	/* The core resolves this for user space only. Without it, packets vanish with no error. */
	memcpy(address->roce.dmac, path->peer_mac, sizeof(path->peer_mac));
	return ib_modify_qp(queue->port.qp, &attributes,
			    IB_QP_STATE | IB_QP_AV | IB_QP_PATH_MTU | IB_QP_DEST_QPN |
			    IB_QP_RQ_PSN);
}

static int connect_qp(struct lowlat_queue *queue, const struct lowlat_path *path)
{
	struct ib_qp_attr attributes = {
		.qp_state = IB_QPS_INIT,
		.port_num = queue->port_number,
		.qp_access_flags = IB_ACCESS_REMOTE_WRITE,
		.sq_psn = path->local_psn,
	};
	u32 posted;
	int err;

	err = ib_modify_qp(queue->port.qp, &attributes,
			   IB_QP_STATE | IB_QP_PKEY_INDEX | IB_QP_PORT | IB_QP_ACCESS_FLAGS);
	if (err)
		return err;
	for (posted = 0; posted < queue->port.receive_depth; posted += LOWLAT_PORT_REPOST)
		if (!lowlat_port_repost(&queue->port))
			return -EIO;
	err = make_ready_to_receive(queue, path);
	if (err)
		return err;
	attributes.qp_state = IB_QPS_RTS;
	return ib_modify_qp(queue->port.qp, &attributes, IB_QP_STATE | IB_QP_SQ_PSN);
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
	int err = reset_qp(queue);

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
