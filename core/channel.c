// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "core/channel.h"
#include "core/wire/tap.h"

#define SETTLE_SPELL_NS		2000000
#define MOST_FLUSH_NAPS		100

static __u32 wire_of(const struct lowlat_lifecycle *life)
{
	return life->engine->settings.wire;
}

static __u64 now(const struct lowlat_lifecycle *life)
{
	return lowlat_os_clock(life->engine->os);
}

void lowlat_lifecycle_init(struct lowlat_lifecycle *life, struct lowlat_engine *engine,
			   const struct lowlat_lifecycle_ops *ops, void *owner)
{
	*life = (struct lowlat_lifecycle){ engine, ops, owner, .generation = 1 };
}

static enum lowlat_state observed_state(const struct lowlat_lifecycle *life)
{
	if (life->removed)
		return LOWLAT_STATE_REMOVED;
	if (wire_of(life) == LOWLAT_WIRE_LOOP)
		return LOWLAT_STATE_UP;
	if (!life->has_queue || !life->ops->has_link(life->owner))
		return LOWLAT_STATE_DOWN;
	if (life->failed)
		return LOWLAT_STATE_FAILED;
	return life->has_path ? LOWLAT_STATE_UP : LOWLAT_STATE_READY;
}

/* The only place where a channel's state changes. */
void lowlat_lifecycle_update_state(struct lowlat_lifecycle *life)
{
	enum lowlat_state state = observed_state(life);

	if (state == life->engine->state && life->generation == life->engine->generation)
		return;
	lowlat_engine_set_state(life->engine, state, life->generation);
	life->ops->announce_state(life->owner);
}

static bool poll_here(struct lowlat_lifecycle *life)
{
	__u64 start = now(life);
	bool worked;

	lowlat_engine_take_over(life->engine, start);
	worked = lowlat_engine_poll(life->engine, start);
	tap_stop_waiting(life->engine);
	lowlat_os_yield(life->engine->os);
	return worked;
}

/* It handles what has already arrived. The turns are counted, so a flood cannot keep it here. */
void lowlat_lifecycle_take_engine(struct lowlat_lifecycle *life)
{
	__u32 turns = life->engine->nic.receive_depth / life->engine->settings.batch + 1;

	life->ops->stop_poller(life->owner);
	while (turns-- && poll_here(life))
		;
}

void lowlat_lifecycle_return_engine(struct lowlat_lifecycle *life)
{
	/* No message of a new generation may be published before the generation is. */
	if (life->generation != life->engine->generation)
		lowlat_lifecycle_update_state(life);
	life->ops->start_poller(life->owner);
	/* This can ask the firmware about the link, which no frame should wait for. */
	lowlat_lifecycle_update_state(life);
}

static int enter(struct lowlat_lifecycle *life, enum lowlat_qp_state state,
		 const struct lowlat_path *path)
{
	struct lowlat_qp_transition transition = lowlat_plan_transition(wire_of(life), state, path);

	return life->ops->modify_qp(life->owner, &transition);
}

/* An rc peer has been told that the completed messages arrived, so those are taken first. */
static void halt_qp(struct lowlat_lifecycle *life)
{
	__u32 naps = MOST_FLUSH_NAPS;

	if (wire_of(life) != LOWLAT_WIRE_RC || !life->engine->connected)
		return;
	enter(life, LOWLAT_QPS_ERR, NULL);
	while (!lowlat_engine_drain(life->engine) && naps--)
		lowlat_os_nap(life->engine->os);
}

static int connect_qp(struct lowlat_lifecycle *life)
{
	int err = enter(life, LOWLAT_QPS_INIT, &life->path);

	if (!err && wire_of(life) == LOWLAT_WIRE_HSB &&
	    !lowlat_nic_fill_receives(&life->engine->nic))
		err = -EIO;
	if (!err)
		err = enter(life, LOWLAT_QPS_RTR, &life->path);
	if (!err)
		err = enter(life, LOWLAT_QPS_RTS, &life->path);
	if (err)
		enter(life, LOWLAT_QPS_RESET, NULL);
	return err;
}

/* Empties the queue pair, which keeps its number, and connects it again if asked. */
static int restart_qp(struct lowlat_lifecycle *life, bool connect)
{
	int err;

	halt_qp(life);
	err = enter(life, LOWLAT_QPS_RESET, NULL);
	if (!err && connect)
		err = connect_qp(life);
	life->failed = err;
	lowlat_engine_nic_reset(life->engine, connect && !err ? &life->path : NULL);
	return err;
}

/* An rc peer would take the old numbers for repeats, and confirm messages that it never saw. */
static void resume_qp(struct lowlat_lifecycle *life)
{
	bool ends = wire_of(life) == LOWLAT_WIRE_RC && life->has_path;

	restart_qp(life, life->has_path && !ends);
	if (!ends)
		return;
	life->failed = true;
	if (life->engine->fault == LOWLAT_FAULT_NONE)
		life->engine->fault = LOWLAT_FAULT_OTHER;
}

static void count_and_resume_qp(struct lowlat_lifecycle *life)
{
	lowlat_count(life->engine->stats, LOWLAT_C_QP_RESETS, 1);
	lowlat_os_trace_reset(life->engine->os, life->engine->fault,
			      life->engine->completion_error);
	resume_qp(life);
}

/* With no send in the NIC. A send then asks for its route again. */
static void forget_routes(struct lowlat_lifecycle *life)
{
	__u32 place;

	for (place = 0; wire_of(life) == LOWLAT_WIRE_UD && place <= LOWLAT_MAX_PEERS; place++) {
		void *route = lowlat_engine_take_route(life->engine, place);

		if (route)
			life->ops->destroy_ah(life->owner, route);
	}
}

/* lowlatd keeps only this generation's routes up to date. */
static void start_generation(struct lowlat_lifecycle *life)
{
	life->generation++;
	forget_routes(life);
}

static bool starts_generation(const struct lowlat_lifecycle *life, const struct lowlat_path *path)
{
	const struct lowlat_path *old = &life->path;

	if (wire_of(life) == LOWLAT_WIRE_HSB || !old->peer_qpn)
		return false;
	return wire_of(life) == LOWLAT_WIRE_RC || old->peer_qpn != path->peer_qpn ||
	       old->peer_psn != path->peer_psn ||
	       memcmp(old->peer_gid, path->peer_gid, sizeof(path->peer_gid));
}

int lowlat_lifecycle_connect(struct lowlat_lifecycle *life, const struct lowlat_path *path)
{
	bool is_new = path && starts_generation(life, path);
	int err;

	if (!life->has_queue)
		return -ENODEV;
	if (path && !lowlat_path_valid(path))
		return -EINVAL;

	lowlat_lifecycle_take_engine(life);
	life->has_path = path;
	if (path) {
		if (memcmp(path->peer_gid, life->path.peer_gid, sizeof(path->peer_gid)))
			lowlat_engine_forget_peer(life->engine);
		life->path = *path;
	}
	err = restart_qp(life, path);
	if (is_new)
		start_generation(life);
	life->engine->fault = LOWLAT_FAULT_NONE;
	lowlat_lifecycle_return_engine(life);
	return err;
}

static bool packet_size_valid(__u32 size)
{
	return size <= LOWLAT_MAX_PACKET_SIZE && !(size % LOWLAT_HSB_ALIGNMENT);
}

int lowlat_lifecycle_set_packet_sizes(struct lowlat_lifecycle *life,
				      struct lowlat_packet_sizes sizes)
{
	struct lowlat_hsb *hsb = &life->engine->hsb;

	if (!packet_size_valid(sizes.programmed) || !packet_size_valid(sizes.link))
		return -EDOM;
	/* A turn only reads them. A new lowlatd says them again, which must delay no frame. */
	if (!memcmp(&sizes, &hsb->shape.sizes, sizeof(sizes)))
		return 0;
	lowlat_lifecycle_take_engine(life);
	lowlat_hsb_set_packet_sizes(hsb, sizes);
	lowlat_lifecycle_return_engine(life);
	return 0;
}

void lowlat_lifecycle_set_fallback(struct lowlat_lifecycle *life,
				   const struct lowlat_fallback *rule, void **memory)
{
	if (lowlat_engine_has_fallback(life->engine, rule))
		return;
	lowlat_lifecycle_take_engine(life);
	lowlat_engine_swap_fallback(life->engine, rule, memory);
	lowlat_lifecycle_return_engine(life);
}

void lowlat_lifecycle_start_run(struct lowlat_lifecycle *life)
{
	lowlat_lifecycle_take_engine(life);
	lowlat_engine_start_run(life->engine);
	lowlat_lifecycle_return_engine(life);
}

void lowlat_lifecycle_set_tap(struct lowlat_lifecycle *life, struct lowlat_tap *tap)
{
	if (life->removed)
		return;
	lowlat_lifecycle_take_engine(life);
	life->engine->tap = tap;
	lowlat_lifecycle_return_engine(life);
}

void lowlat_lifecycle_set_standby(struct lowlat_lifecycle *life, bool waits)
{
	life->engine->has_standby = waits;
	if (waits || !lowlat_engine_has_vacancy(life->engine))
		return;
	lowlat_lifecycle_take_engine(life);
	lowlat_engine_end_vacancy(life->engine);
	lowlat_lifecycle_return_engine(life);
}

int lowlat_lifecycle_check_datagrams(const struct lowlat_lifecycle *life)
{
	if (wire_of(life) != LOWLAT_WIRE_UD)
		return -EOPNOTSUPP;
	return life->has_queue ? 0 : -ENODEV;
}

int lowlat_lifecycle_set_route(struct lowlat_lifecycle *life, const struct lowlat_path *path)
{
	int err = lowlat_path_valid(path) ? lowlat_lifecycle_check_datagrams(life) : -EINVAL;
	void *route = NULL;

	if (!err)
		err = life->ops->create_ah(life->owner, path, &route);
	if (err)
		return err;
	lowlat_lifecycle_take_engine(life);
	err = lowlat_engine_swap_route(life->engine, path, &route) ? 0 : -EAGAIN;
	lowlat_lifecycle_return_engine(life);
	if (route)
		life->ops->destroy_ah(life->owner, route);
	return err;
}

bool lowlat_lifecycle_recover(struct lowlat_lifecycle *life)
{
	if (!life->has_queue)
		return true;
	if (now(life) < life->next_reset_at)
		return false;
	lowlat_lifecycle_take_engine(life);
	if (life->engine->faulted || life->ops->is_broken(life->owner)) {
		count_and_resume_qp(life);
		life->next_reset_at = now(life) + LOWLAT_RESET_SPACING_NS;
	}
	lowlat_lifecycle_return_engine(life);
	return true;
}

int lowlat_lifecycle_check_attach(const struct lowlat_lifecycle *life, __u32 index,
				  __u32 attach_flags)
{
	if (attach_flags & ~LOWLAT_ATTACH_FLAGS ||
	    index >= lowlat_worker_count(&life->engine->settings))
		return -EINVAL;
	if (life->engine->settings.flags & LOWLAT_SETTING_REFLECT)
		return -EOPNOTSUPP;
	return life->engine->attached >> index & 1 ? -EBUSY : 0;
}

void lowlat_lifecycle_attach(struct lowlat_lifecycle *life, __u32 index, __u32 attach_flags)
{
	lowlat_lifecycle_take_engine(life);
	lowlat_engine_attach(life->engine, &life->engine->workers[index], attach_flags);
	lowlat_lifecycle_return_engine(life);
}

/* Returns false if more time would help. */
static bool settle_sends(struct lowlat_lifecycle *life, const struct lowlat_worker *worker)
{
	struct lowlat_engine *engine = life->engine;
	__u64 deadline = now(life) + SETTLE_SPELL_NS;

	while (!lowlat_engine_sends_settled(engine, worker) && !engine->faulted) {
		if (now(life) >= deadline)
			return false;
		if (poll_here(life))
			continue;
		if (!engine->connected)
			break;
		lowlat_os_nap(engine->os);
	}
	return true;
}

/*
 * Taking the engine would hold up the other workers, so the poller gets a spell in which to detach
 * this one between two turns. Both barriers pair with those of detach_departing().
 */
static bool let_poller_detach(struct lowlat_lifecycle *life, const struct lowlat_worker *worker)
{
	struct lowlat_engine *engine = life->engine;
	__u64 deadline = now(life) + SETTLE_SPELL_NS;

	if (engine->attached == worker->bit)
		return false;
	lowlat_store_release(&engine->departing, worker->bit);
	life->ops->wake_poller(life->owner);
	while (lowlat_load_acquire(&engine->departing)) {
		if (now(life) >= deadline)
			return false;
		lowlat_os_nap(engine->os);
	}
	return true;
}

/* With the engine taken. Returns false if the client's sends deserve more time. */
static bool detach_here(struct lowlat_lifecycle *life, struct lowlat_worker *worker)
{
	lowlat_store(&life->engine->departing, 0);
	/* A turn may have done it at the last moment. */
	if (!(life->engine->attached & worker->bit))
		return true;
	if (!settle_sends(life, worker) && now(life) < worker->settle_until)
		return false;
	/* The NIC must have finished with the client's slots. */
	if (lowlat_engine_must_recall_sends(life->engine, worker))
		count_and_resume_qp(life);
	lowlat_engine_detach(life->engine, worker);
	return true;
}

bool lowlat_lifecycle_try_detach(struct lowlat_lifecycle *life, __u32 index)
{
	struct lowlat_worker *worker = &life->engine->workers[index];
	bool done;

	if (life->removed)
		return true;
	if (!worker->settle_until)
		worker->settle_until = now(life) + LOWLAT_SETTLE_NS;
	done = let_poller_detach(life, worker);
	if (!done) {
		lowlat_lifecycle_take_engine(life);
		done = detach_here(life, worker);
		lowlat_lifecycle_return_engine(life);
	}
	if (!done)
		return false;
	worker->settle_until = 0;
	if (life->engine->has_standby)
		life->ops->announce_vacancy(life->owner);
	return true;
}

static void close_queue(struct lowlat_lifecycle *life)
{
	if (!life->has_queue)
		return;
	halt_qp(life);
	if (wire_of(life) == LOWLAT_WIRE_UD) {
		enter(life, LOWLAT_QPS_RESET, NULL);
		forget_routes(life);
	}
	life->ops->close_queue(life->owner);
	lowlat_engine_nic_reset(life->engine, NULL);
	life->has_queue = false;
	life->has_path = false;
	life->failed = false;
}

void lowlat_lifecycle_unbind(struct lowlat_lifecycle *life)
{
	lowlat_lifecycle_take_engine(life);
	close_queue(life);
	lowlat_lifecycle_return_engine(life);
}

void lowlat_lifecycle_remove(struct lowlat_lifecycle *life)
{
	life->ops->stop_poller(life->owner);
	tap_stop_waiting(life->engine);
	life->engine->tap = NULL;
	close_queue(life);
	/* Pairs with the module's lease_read(): who learns of this sees every message before it. */
	lowlat_store_release(&life->removed, true);
	lowlat_lifecycle_update_state(life);
}

int lowlat_lifecycle_check_bind(const struct lowlat_lifecycle *life)
{
	if (life->has_queue)
		return -EALREADY;
	return wire_of(life) == LOWLAT_WIRE_LOOP ? -EINVAL : 0;
}

void lowlat_lifecycle_bound(struct lowlat_lifecycle *life)
{
	life->has_queue = true;
	if (life->had_queue)
		start_generation(life);
	life->had_queue = true;
}

void lowlat_lifecycle_leave_memory(struct lowlat_lifecycle *life)
{
	lowlat_engine_end_vacancy(life->engine);
	/* If this fails the device is gone, and nothing uses the old regions either. */
	if (life->has_queue)
		restart_qp(life, false);
}

void lowlat_lifecycle_enter_memory(struct lowlat_lifecycle *life, void *memory)
{
	lowlat_engine_set_memory(life->engine, memory);
	if (life->has_queue)
		resume_qp(life);
	start_generation(life);
}
