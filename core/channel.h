/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * A channel's life, for every engine: its states, and what happens when a device, a peer or a
 * client comes or goes. The control plane calls these, one at a time for a channel, and they may
 * sleep. A failure is a negative errno value.
 */
#ifndef LOWLAT_CORE_CHANNEL_H
#define LOWLAT_CORE_CHANNEL_H

#include "core/engine.h"
#include "core/nic/transition.h"

/* A peer can cause fault after fault, and each reset costs firmware commands and lines in a log. */
#define LOWLAT_RESET_SPACING_NS		100000000ULL

/* How long the last sends of a departing client may take. */
#define LOWLAT_SETTLE_NS		100000000ULL

/* What differs between engines. All but the first five are called only while there is a queue. */
struct lowlat_lifecycle_ops {
	/* After stop_poller(), and before the first start_poller(), the caller owns the engine. */
	void (*start_poller)(void *owner);
	void (*stop_poller)(void *owner);
	/* If the channel is parked, gives it a turn. */
	void (*wake_poller)(void *owner);
	void (*announce_state)(void *owner);
	/* A client has gone, and a standby waits. */
	void (*announce_vacancy)(void *owner);

	bool (*has_link)(void *owner);
	/* Whether the device has reported a fault since the queue pair last entered RESET. */
	bool (*is_broken)(void *owner);
	/* Entering RESET also discards all completions. */
	int (*modify_qp)(void *owner, const struct lowlat_qp_transition *transition);
	int (*create_ah)(void *owner, const struct lowlat_path *path, void **route);
	void (*destroy_ah)(void *owner, void *route);
	void (*close_queue)(void *owner);
};

struct lowlat_lifecycle {
	struct lowlat_engine *engine;
	const struct lowlat_lifecycle_ops *ops;
	void *owner;

	__u32 generation;		/* the engine's is the one that has been announced */
	bool has_queue;
	bool had_queue;
	bool has_path;
	bool failed;			/* the path could not be applied, or has ended */
	bool removed;
	struct lowlat_path path;	/* the latest, even if it has been taken away */
	__u64 next_reset_at;
};

/* The caller owns @engine until lowlat_lifecycle_return_engine(). */
void lowlat_lifecycle_init(struct lowlat_lifecycle *life, struct lowlat_engine *engine,
			   const struct lowlat_lifecycle_ops *ops, void *owner);

/* Call this whenever the link may have changed. */
void lowlat_lifecycle_update_state(struct lowlat_lifecycle *life);

/* Connects the queue pair or, with no @path, disconnects it. */
int lowlat_lifecycle_connect(struct lowlat_lifecycle *life, const struct lowlat_path *path);

/* Only hsb uses them. It fails with -EDOM if no packet can have one of the sizes. */
int lowlat_lifecycle_set_packet_sizes(struct lowlat_lifecycle *life,
				      struct lowlat_packet_sizes sizes);

/*
 * As lowlat_engine_swap_fallback(), with a valid @rule or NULL. It leaves @memory for the caller to
 * free if that rule is in force already.
 */
void lowlat_lifecycle_set_fallback(struct lowlat_lifecycle *life,
				   const struct lowlat_fallback *rule, void **memory);

/* As lowlat_engine_start_run(). */
void lowlat_lifecycle_start_run(struct lowlat_lifecycle *life);

/* Once @tap is NULL again, the poller has finished with the old one. */
void lowlat_lifecycle_set_tap(struct lowlat_lifecycle *life, struct lowlat_tap *tap);

/* While a standby waits, the frames that a departing hsb client leaves go to the next client. */
void lowlat_lifecycle_set_standby(struct lowlat_lifecycle *life, bool waits);

/* Whether the channel can take routes and join groups. */
int lowlat_lifecycle_check_datagrams(const struct lowlat_lifecycle *life);

/* It fails with -EAGAIN where lowlat_engine_swap_route() would return false. */
int lowlat_lifecycle_set_route(struct lowlat_lifecycle *life, const struct lowlat_path *path);

/*
 * Resets a queue pair that has failed. If the last reset was too recent, it does nothing and
 * returns false; call it again later.
 */
bool lowlat_lifecycle_recover(struct lowlat_lifecycle *life);

/* These three take the number of a worker. */
int lowlat_lifecycle_check_attach(const struct lowlat_lifecycle *life, __u32 index,
				  __u32 attach_flags);
void lowlat_lifecycle_attach(struct lowlat_lifecycle *life, __u32 index, __u32 attach_flags);

/*
 * Gives a departing client's sends a few ms to leave, and detaches it if they have or if
 * LOWLAT_SETTLE_NS are over. Returns whether it did. Between calls, other work can have its turn.
 */
bool lowlat_lifecycle_try_detach(struct lowlat_lifecycle *life, __u32 index);

/* Closes the queue, since its device is leaving. */
void lowlat_lifecycle_unbind(struct lowlat_lifecycle *life);

/* Closes the queue, and tells the client. The poller stays stopped. */
void lowlat_lifecycle_remove(struct lowlat_lifecycle *life);

/*
 * Giving a channel a device, fresh memory or another poller takes steps of the engine's own. It
 * makes them, lowlat_engine_retune() and the calls below between these two.
 */
void lowlat_lifecycle_take_engine(struct lowlat_lifecycle *life);
void lowlat_lifecycle_return_engine(struct lowlat_lifecycle *life);

/* Before and after the engine opens a queue. */
int lowlat_lifecycle_check_bind(const struct lowlat_lifecycle *life);
void lowlat_lifecycle_bound(struct lowlat_lifecycle *life);

/* With nobody attached. Between the two, the NIC is still, and its regions can be swapped. */
void lowlat_lifecycle_leave_memory(struct lowlat_lifecycle *life);
void lowlat_lifecycle_enter_memory(struct lowlat_lifecycle *life, void *memory);

#endif
