/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * The engine's half of one channel. One thread at a time owns an engine: its poller, or the
 * control plane while the poller has let go of it. Only the readers at the end are an exception.
 *
 * Whoever builds core/ supplies "lowlat_port.h", with bool, memcpy(), memset(), offsetof(),
 * likely() and unlikely(), and:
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
 *   lowlat_port_reap(port, &token)        how many signalled sends completed, or negative; @token
 *                                         is the newest's. LOWLAT_PORT_SENDS may be outstanding
 *   lowlat_port_arm(port)                 asks for a wake-up; false if a receive already waits
 *   lowlat_port_notify(port)              wakes the client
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
		__u32 length;		/* loop */
	};
	__u32 awaited;			/* its number until it is answered; see turnaround.h */
	__u32 slot;			/* not on hsb */
};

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

	struct lowlat_hsb hsb;
	struct lowlat_settings settings;
	struct lowlat_layout layout;
	__u32 state;
	__u32 generation;
	struct lowlat_stats stats;
};

/* Set-up, in setup.c. @deliveries has layout->pair.descriptors entries. */
void lowlat_engine_init(struct lowlat_engine *engine, const struct lowlat_settings *settings,
			const struct lowlat_layout *layout, struct lowlat_port *port,
			struct lowlat_delivery *deliveries);
void lowlat_engine_set_memory(struct lowlat_engine *engine, void *memory);
void lowlat_engine_set_state(struct lowlat_engine *engine, __u32 state, __u32 generation);
void lowlat_engine_attach(struct lowlat_engine *engine, __u32 attach_flags);
void lowlat_engine_detach(struct lowlat_engine *engine);

/* Call when the port's queues have been emptied, with whether they work now. */
void lowlat_engine_port_reset(struct lowlat_engine *engine, bool connected);

/* Whether the client's sends are all taken, and their memory given back. */
bool lowlat_engine_sends_settled(const struct lowlat_engine *engine);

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
	if (engine->keep_hot)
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

#endif
