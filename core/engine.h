/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * The engine's half of one channel. One thread at a time owns an engine: its poller, or the
 * control plane while the poller has let go of it. Only the readers at the end are an exception.
 *
 * Whoever builds core/ supplies "lowlat_port.h", with bool, memcmp(), memcpy(), memset(),
 * offsetof(), likely(), unlikely() and __always_inline, and:
 *
 *   lowlat_load(), lowlat_load_acquire(), lowlat_store(), lowlat_store_release(),
 *   lowlat_full_barrier(), and lowlat_add() for a counter that has one writer
 *   lowlat_port_clock(port)               CLOCK_MONOTONIC in ns
 *   lowlat_port_poll(port, most)          takes up to @most receive completions; returns how many
 *   lowlat_port_completion(port, i, &immediate, &length)
 *                                         reads one: 1 for a write with immediate, 0 for another
 *                                         arrival, negative if the queue pair has failed
 *   lowlat_port_depth(port)               how many receives it keeps posted
 *   lowlat_port_repost(port)              posts LOWLAT_PORT_REPOST receives; false on failure
 *   lowlat_port_stage(port, i, payload, length)
 *                                         prepares send @i of a batch from the channel's memory;
 *                                         true if the NIC reads that memory after the post
 *   lowlat_port_most_inline(port)         the longest send for which that is false
 *   lowlat_port_post(port, count, signal, token)
 *                                         posts a batch, signalling its last if asked
 *   lowlat_port_reap(port, &token)        how many signalled sends completed, or a negative
 *                                         enum lowlat_fault; @token becomes the newest good one's.
 *                                         LOWLAT_PORT_SENDS may be outstanding
 *   lowlat_port_arm(port)                 asks for a wake-up; false if a receive already waits
 *   lowlat_port_notify(port)              wakes the client
 *
 * On rc and ud, with the types of port_types.h, these stand in for the two that are for frames:
 *
 *   lowlat_port_message(port, i, &arrival)        reads a completion; returns its fault
 *   lowlat_port_stage_receive(port, i, &landing)  prepares one of up to LOWLAT_PORT_REPOST
 *   lowlat_port_post_receives(port, count)        false on failure
 *   lowlat_port_address(port, i, route, qpn, immediate)
 *                                                 on ud, for each send that is staged
 *   lowlat_port_signal(port, i, token)            on rc, for each send that is staged
 */
#ifndef LOWLAT_CORE_ENGINE_H
#define LOWLAT_CORE_ENGINE_H

#include <lowlat/abi/attach.h>

#include "hsb.h"
#include "layout.h"
#include "stats.h"

/* What the engine remembers of a delivered message, since it cannot trust the descriptor. */
struct lowlat_delivery {
	__u64 origin;			/* when its turnaround began */
	union {
		__u32 position;		/* hsb: see struct lowlat_hsb */
		__u32 length;		/* other wires */
	};
	__u32 awaited;			/* its number until it is answered; see turnaround.h */
	__u32 slot;			/* not on hsb */
	union {
		__u32 sender;		/* ud */
		__u32 flags;		/* rc: LOWLAT_RX_*, to show again */
	};
};

/* See spares.h. Positions run free. */
struct lowlat_spares {
	__u32 *slots;
	__u32 mask;
	__u32 front;
	__u32 unposted;
	__u32 end;
	__u32 *lent;			/* by TX descriptor: what a departed client's send reads */
	__u32 lent_from;		/* the first such send that has not given its slot back */
};

#define LOWLAT_NOTHING_LENT	(~0U)

/* What quick.c worked out in advance. */
struct lowlat_quick {
	__u64 calm_ns;			/* the rest holds while drained_at is more recent */
	struct lowlat_rx_cell *rx_cell;
	struct lowlat_delivery *delivery;
	const __u8 *slot;
	const struct lowlat_tx_cell *tx_cell;
	__u32 rx_end;
	__u32 tx_end;
	__u32 inline_below;
};

struct lowlat_engine {
	struct lowlat_port *port;
	struct lowlat_control *control;	/* the start of the shared memory */
	struct lowlat_tx_progress_line *tx_progress;
	__u8 *rx_cells;
	__u8 *tx_cells;
	__u8 *rx_slots;
	__u8 *tx_slots;
	struct lowlat_delivery *deliveries;
	__u32 mask;
	__u32 most_inline;		/* that both a descriptor and the port take inline */
	bool attached;
	bool connected;			/* the port may be used */
	bool faulted;			/* the queue pair needs a reset */
	bool keep_hot;
	bool tagged;			/* see tagged.c */
	bool tx_tagged;			/* the same, but for a departed client's sends */
	bool calls_for_route;		/* the poller clears it, and tells the control plane */
	struct lowlat_quick quick;

	/* rx_released <= rx_shown <= rx_head; the other two lie between the first and the last. */
	__u32 rx_released;		/* the client's cursor, as last read and checked */
	__u32 rx_shown;			/* the first message that is not published */
	__u32 rx_head;			/* the first descriptor that is not filled */
	__u32 rx_intact;		/* the first message that is not overrun */
	__u32 rx_judged;		/* the first that may still miss its budget */
	__u64 rx_behind;		/* completions taken since a stall, until none is left */
	__u32 rx_lost_before;		/* for the next descriptor */
	__u32 rx_next_flags;
	__u32 receives_owed;

	__u32 tx_next;			/* the first descriptor that is not taken */
	__u32 tx_done;
	__u32 tx_failed;
	__u32 sends_posted;
	__u32 sends_signalled;		/* sends_posted, at the last signalled send */
	__u32 sends_completed;
	__u32 sends_finished;		/* while borrowing: those before tx_done */
	__u32 sends_borrowing;		/* outstanding, up to the last that the NIC must read */

	__u32 moved;			/* rx_head + tx_next, when active_at was set */
	__u32 ticket_served;
	__u32 overrun_distance;
	__u64 lap_ns;			/* the least time in which a peer could lap the slots */
	__u64 polled_at;
	__u64 drained_at;		/* the last poll that left nothing behind */
	__u64 reaped_at;
	__u64 active_at;

	/* rc and ud */
	struct lowlat_spares spares;
	struct lowlat_datagrams *datagrams;	/* NULL but on ud */
	__u32 rx_recycled;		/* the first message whose slot is not a spare */
	__u32 largest_send;
	__u32 fault;			/* the first enum lowlat_fault since connecting */
	bool awaits_route;
	bool loss_unknown;
	bool departed;			/* the TX ring is the last client's, up to tx_end */
	__u32 tx_end;
	struct lowlat_tx_progress_line unread_progress;

	struct lowlat_hsb hsb;
	struct lowlat_settings settings;
	struct lowlat_layout layout;
	__u32 state;
	__u32 generation;
	struct lowlat_stats stats;
};

/* @private_memory is zeroed memory of lowlat_engine_private_size(). */
__u64 lowlat_engine_private_size(const struct lowlat_settings *settings,
				 const struct lowlat_layout *layout);
void lowlat_engine_init(struct lowlat_engine *engine, const struct lowlat_settings *settings,
			const struct lowlat_layout *layout, struct lowlat_port *port,
			void *private_memory);

/* Nobody may be attached or connected. Messages kept in the old memory are gone. */
void lowlat_engine_set_memory(struct lowlat_engine *engine, void *memory);
void lowlat_engine_set_state(struct lowlat_engine *engine, __u32 state, __u32 generation);

/*
 * Before the port's queues are emptied, with its queue pair in the error state: takes what an rc
 * peer was told had arrived. Returns false while there may be more.
 */
bool lowlat_engine_salvage(struct lowlat_engine *engine);

/* Call when the port's queues have been emptied, with the path on which they work now, if any. */
void lowlat_engine_port_reset(struct lowlat_engine *engine, const struct lowlat_path *path);

/* Whether a channel that had the @old path, or a zeroed one, is in a new generation on @path. */
bool lowlat_path_starts_generation(__u32 wire, const struct lowlat_path *old,
				   const struct lowlat_path *path);

/*
 * Gives a ud channel the route to @path's peer, and gives back in @route one that is no longer
 * used, or NULL. Returns false, with nothing changed, while sends use two displaced ones.
 */
bool lowlat_engine_swap_route(struct lowlat_engine *engine, const struct lowlat_path *path,
			      void **route);

/* With no send in the NIC, for each @place up to and with LOWLAT_MAX_PEERS; it may be NULL. */
void *lowlat_engine_take_route(struct lowlat_engine *engine, __u32 place);

void lowlat_engine_attach(struct lowlat_engine *engine, __u32 attach_flags);

/* Before detaching, poll for a while until sends have settled; if any must be recalled, reset. */
bool lowlat_engine_sends_settled(const struct lowlat_engine *engine);
bool lowlat_engine_must_recall_sends(const struct lowlat_engine *engine);
void lowlat_engine_detach(struct lowlat_engine *engine);

/* One turn, which never blocks. Returns whether there was work. @now is read just before. */
bool lowlat_engine_poll(struct lowlat_engine *engine, __u64 now);

/* Before a new owner's first turn: the handover is no stall, though it is part of a turnaround. */
static inline void lowlat_engine_take_over(struct lowlat_engine *engine, __u64 now)
{
	engine->polled_at = now;
	engine->active_at = now;
	engine->quick.calm_ns = 0;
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
 * Arms every wake-up, then looks again. On true, polling may stop until the port or a kick says
 * otherwise. Either way lowlat_engine_resume() comes before the next turn; @woken_at is when the
 * wake-up was raised, so that the time asleep is no stall and no part of a turnaround.
 */
bool lowlat_engine_park(struct lowlat_engine *engine);
void lowlat_engine_resume(struct lowlat_engine *engine, __u64 woken_at);

/* From any thread, while the memory stays. Returns false if the counter is unknown. */
bool lowlat_engine_read_counter(const struct lowlat_engine *engine, enum lowlat_counter counter,
				__u64 *value);

/* From any thread: whether a send waits for a route, and to where. */
bool lowlat_engine_wanted_route(const struct lowlat_engine *engine, struct lowlat_address *address);

#endif
