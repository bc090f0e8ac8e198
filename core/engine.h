/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * The engine's half of one channel. One thread at a time owns an engine: its poller, or the
 * control plane while the poller has let go of it. Only the readers at the end are an exception.
 */
#ifndef LOWLAT_CORE_ENGINE_H
#define LOWLAT_CORE_ENGINE_H

#include <lowlat/abi/attach.h>

#include "core/nic/nic.h"
#include "core/stats/stats.h"
#include "core/wire/free_list.h"
#include "core/wire/hsb_numbering.h"
#include "core/worker.h"

/* On hsb nothing holds the FPGA back, so the engine must notice when it may have lapped a slot. */
struct lowlat_overrun_watch {
	__u64 lap_ns;			/* the least time in which it could lap the slots */
	__u64 behind;			/* completions taken since a stall, until none is left */
	__u32 stalled_at;		/* the FPGA's position before those */
	__u32 distance;			/* a frame is overrun once the FPGA is this far past it */
};

/* A send that pins a slot, until it completes. */
struct lowlat_pin {
	__u32 token;			/* see nic_next_send() */
	__u32 worker;
	__u32 cursor;			/* this and the next: its TX ring's "next" and "posted" */
	__u32 posted;
};

/* A queue of them, in the order of their posts. Its places run free. */
struct lowlat_pins {
	__u32 oldest;
	__u32 end;
	struct lowlat_pin at[LOWLAT_SEND_DEPTH];
};

/* A message that a worker was given. */
struct lowlat_given {
	const struct lowlat_worker *worker;
	__u32 sequence;
};

/* The latest stall, which later misses may belong to. See core/stats/misses.c. */
struct lowlat_stall {
	__u64 id;			/* 0: there has been none */
	__u64 until;			/* when one of its messages was last known to wait */
	struct lowlat_given first;	/* of its delivered messages; with none, no worker */
	struct lowlat_given last;
	__u32 drop_cause;		/* of its latest drop, or 0 */
	__u64 drop_takers;		/* the workers that could have had that message */
	__u32 drop_heads;		/* the sum of their RX rings' heads, at that drop */
};

/* On rc, a client's sends go on after it has detached. See departed.c. */
struct lowlat_departed {
	bool has_ring;			/* the TX ring is still that client's, up to "end" */
	__u32 end;
	__u32 *pinned_slots;		/* by TX descriptor: the RX slot that its send reads */
	__u32 first_pin;		/* the first send that has not given that slot back */
	struct lowlat_tx_progress_line progress;	/* nobody reads it */
};

struct lowlat_engine {
	struct lowlat_os *os;
	__u8 *memory;			/* the shared memory */
	struct lowlat_stats *stats;
	struct lowlat_worker *workers;	/* at the start of the private memory */

	/* Sets of workers. */
	__u64 everyone;
	__u64 attached;
	__u64 delivering;		/* to a client or, between two, for a standby */
	__u64 watched;			/* the next turn looks at those of them that are attached */
	__u64 keep_hot;

	bool connected;			/* the NIC may be used */
	bool faulted;			/* the queue pair needs a reset */
	bool calls_for_route;
	__u32 next_frame;		/* it counts lost and dropped messages too */
	__u64 polled_at;
	__u64 drained_at;		/* the last poll that left nothing behind */
	__u64 reaped_at;
	__u64 active_at;
	struct lowlat_settings settings;
	struct lowlat_pins *pins;	/* NULL on loop */

	/* hsb */
	struct lowlat_hsb hsb;
	struct lowlat_overrun_watch overrun;
	__u64 unvisited;		/* see lowlat_narrow_watch() */
	__u64 next_in_line;		/* the workers after the last whose sends were taken */
	__u64 departing;		/* a worker for a turn to detach, or none */
	struct lowlat_fallbacks *fallbacks;	/* NULL without a fallback */
	struct lowlat_tap *tap;		/* NULL without a recorder */

	/* rc and ud */
	struct lowlat_free_list free_list;
	struct lowlat_departed departed;
	struct lowlat_datagrams *datagrams;	/* NULL but on ud */
	__u32 largest_send;
	bool awaits_route;
	bool loss_unknown;

	struct lowlat_nic nic;
	struct lowlat_layout layout;
	__u32 state;
	__u32 generation;
	__u32 fault;			/* the first enum lowlat_fault since connecting */
	__u64 completion_error;		/* the latest: its vendor error << 32, and its status */
	struct lowlat_stall stall;
	bool client_polls;		/* so no time is the poller's */
	bool has_standby;		/* a turn reads it only to detach a worker */

	struct lowlat_stats own_stats;
};

static inline struct lowlat_worker *first_worker(const struct lowlat_engine *engine, __u64 set)
{
	return &engine->workers[__builtin_ctzll(set)];
}

/* From the lowest number up. @set is read once. */
#define for_each_worker(worker, engine, set) \
	for (__u64 left_ = (set); left_ && ((worker) = first_worker(engine, left_), true); \
	     left_ &= left_ - 1)

static inline bool has_several_workers(const struct lowlat_engine *engine)
{
	return engine->everyone != 1;
}

/* For what a channel can only do with one worker: reflect, or use any wire but hsb. */
static inline struct lowlat_worker *sole_worker(const struct lowlat_engine *engine)
{
	return engine->workers;
}

/* @private_memory is zeroed memory of lowlat_engine_private_size(). */
__u64 lowlat_engine_private_size(const struct lowlat_settings *settings,
				 const struct lowlat_layout *layout);
void lowlat_engine_init(struct lowlat_engine *engine, const struct lowlat_settings *settings,
			const struct lowlat_layout *layout, struct lowlat_os *os,
			void *private_memory);

/* Before the first turn: keeps the statistics in @stats, where another process can read them. */
static inline void lowlat_engine_share_stats(struct lowlat_engine *engine,
					     struct lowlat_stats *stats)
{
	*stats = *engine->stats;
	engine->stats = stats;
}

/* Nobody may be attached or connected. Messages kept in the old memory are gone. */
void lowlat_engine_set_memory(struct lowlat_engine *engine, void *memory);
void lowlat_engine_set_state(struct lowlat_engine *engine, __u32 state, __u32 generation);

/*
 * Before the NIC's queues are emptied, with the queue pair in the error state: takes what an rc
 * peer was told had arrived. Returns false while there may be more.
 */
bool lowlat_engine_drain(struct lowlat_engine *engine);

void lowlat_engine_forget_peer(struct lowlat_engine *engine);

/* Call when the NIC's queues have been emptied, with the path on which they work now, if any. */
void lowlat_engine_nic_reset(struct lowlat_engine *engine, const struct lowlat_path *path);

/*
 * Gives a ud channel the route to @path's peer, and gives back in @route one that is no longer
 * used, or NULL. Returns false, with nothing changed, while sends use two displaced ones.
 */
bool lowlat_engine_swap_route(struct lowlat_engine *engine, const struct lowlat_path *path,
			      void **route);

/*
 * Copies the addresses that have a route into @addresses, which has room for LOWLAT_MAX_PEERS, and
 * returns how many. The control plane may call it beside a turn, since no turn changes them.
 */
__u32 lowlat_engine_list_destinations(const struct lowlat_engine *engine,
				      struct lowlat_address *addresses);

/* With no send in the NIC, for each @place up to and with LOWLAT_MAX_PEERS; it may be NULL. */
void *lowlat_engine_take_route(struct lowlat_engine *engine, __u32 place);

/* Whether the channel can go to @settings as it runs: only batch, cpu and the times may differ. */
bool lowlat_engine_can_retune(const struct lowlat_engine *engine,
			      const struct lowlat_settings *settings);
void lowlat_engine_retune(struct lowlat_engine *engine, const struct lowlat_settings *settings);

/* Forgets the misses, the worst cases and the longest stall, and numbers frames from 0 again. */
void lowlat_engine_start_run(struct lowlat_engine *engine);

/* Whether a channel with these settings can have that fallback. */
bool lowlat_fallback_valid(const struct lowlat_fallback *rule,
			   const struct lowlat_settings *settings);

/* The bytes that lowlat_engine_swap_fallback() needs for a valid @rule. */
__u64 lowlat_fallbacks_size(const struct lowlat_engine *engine, const struct lowlat_fallback *rule);

/* Whether @rule, which may be NULL, is the one in force. It may be called beside a turn. */
bool lowlat_engine_has_fallback(const struct lowlat_engine *engine,
				const struct lowlat_fallback *rule);

/*
 * Puts @rule in force or, if it is NULL, ends fallbacks. It takes @memory, and gives back there
 * memory that is no longer used, or NULL. Unless the two rules copy the same bytes of a frame, the
 * frames that await an answer get the old fallback now.
 */
void lowlat_engine_swap_fallback(struct lowlat_engine *engine, const struct lowlat_fallback *rule,
				 void **memory);

/* A client that follows one which had a standby gets the frames that were kept for it. */
void lowlat_engine_attach(struct lowlat_engine *engine, struct lowlat_worker *worker,
			  __u32 attach_flags);

/* Before detaching, poll for a while until sends have settled; if any must be recalled, reset. */
bool lowlat_engine_sends_settled(const struct lowlat_engine *engine,
				 const struct lowlat_worker *worker);
bool lowlat_engine_must_recall_sends(const struct lowlat_engine *engine,
				     const struct lowlat_worker *worker);
void lowlat_engine_detach(struct lowlat_engine *engine, struct lowlat_worker *worker);

/* Whether any worker has lost its client, and awaits a standby. */
bool lowlat_engine_has_vacancy(const struct lowlat_engine *engine);

/* No standby will come after all: counts the frames that were kept for it as abandoned. */
void lowlat_engine_end_vacancy(struct lowlat_engine *engine);

/* One turn, which never blocks. Returns whether there was work. @now is read just before. */
bool lowlat_engine_poll(struct lowlat_engine *engine, __u64 now);

/*
 * After the attach of a client that runs the turns itself. Its cursor moves to @release, where
 * another process can read it.
 */
void lowlat_engine_serve_owner(struct lowlat_engine *engine, struct lowlat_release_line *release);

/*
 * For an hsb client that runs the turns itself, and so knows when there is work. The first is the
 * sending half of a turn, which needs no time; it returns false if a whole turn must do it. The
 * second looks for a completion up to @looks times, and returns false only if none has come.
 */
bool lowlat_hsb_send_waiting(struct lowlat_engine *engine);
bool lowlat_hsb_may_have_frames(const struct lowlat_engine *engine, __u32 looks);

/* Before a new owner's first turn: the handover is no stall, though it is part of a turnaround. */
static inline void lowlat_engine_take_over(struct lowlat_engine *engine, __u64 now)
{
	engine->polled_at = now;
	engine->active_at = now;
	engine->watched = engine->everyone;
}

/* Whether a send has begun to wait for a route, which the poller should tell the control plane. */
static inline bool lowlat_engine_take_call_for_route(struct lowlat_engine *engine)
{
	if (likely(!engine->calls_for_route))
		return false;
	engine->calls_for_route = false;
	return true;
}

static inline bool lowlat_engine_is_idle(const struct lowlat_engine *engine, __u64 now)
{
	if (engine->keep_hot || engine->awaits_route)
		return false;
	if (engine->settings.wire != LOWLAT_WIRE_LOOP && !engine->connected)
		return true;
	return now - engine->active_at >= engine->settings.idle_ns;
}

/*
 * Arms every wake-up, then looks again. On true, polling may stop until the NIC or a kick says
 * otherwise. Either way lowlat_engine_resume() comes before the next turn; @woken_at is when the
 * wake-up was raised, so that the time asleep is no stall and no part of a turnaround.
 */
bool lowlat_engine_park(struct lowlat_engine *engine);
void lowlat_engine_resume(struct lowlat_engine *engine, __u64 woken_at);

/* From any thread, while the memory stays. Returns false if the counter is unknown. */
bool lowlat_engine_read_counter(const struct lowlat_engine *engine, enum lowlat_counter counter,
				__u64 *value);

/*
 * From the control plane, beside a turn. It leaves out the holder. The counters mean something only
 * on a channel with several workers.
 */
struct lowlat_worker_report lowlat_engine_read_worker(const struct lowlat_engine *engine,
						      __u32 index);

/* From any thread. Returns false if no completion has failed yet. */
bool lowlat_engine_read_completion_error(const struct lowlat_engine *engine,
					 struct lowlat_completion_error *error);

/* From any thread: whether a send waits for a route, and to where. */
bool lowlat_engine_wanted_route(const struct lowlat_engine *engine, struct lowlat_address *address);

#endif
