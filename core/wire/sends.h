/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* A send's way from the TX ring to the NIC, and what happens when either end refuses it. */
#ifndef LOWLAT_CORE_SENDS_H
#define LOWLAT_CORE_SENDS_H

#include "core/nic/queues.h"
#include "core/ring/tx.h"
#include "core/wire/tap.h"
#include "core/wire/turn.h"

/* The queue pair has failed, with this completion or, if its status is 0, by refusing a post. */
void lowlat_note_fault(struct lowlat_engine *engine, struct lowlat_completion_error error);

/* Gives back what the completed sends had pinned. Returns whether there were any. */
bool lowlat_reap_sends(struct lowlat_engine *engine);

/* Once the send queue has been emptied: fails every send that was not finished. */
void lowlat_fail_pinned(struct lowlat_engine *engine);

static inline void note_refused_post(struct lowlat_engine *engine)
{
	lowlat_note_fault(engine, (struct lowlat_completion_error){ LOWLAT_WC_SUCCESS });
}

/*
 * On hsb, even a plain send may fill a wide cell, which spares the poller a miss on its slot. On
 * loop that payload would only be copied there and back.
 */
static inline __u32 send_inline_room(const struct lowlat_engine *engine,
				     const struct lowlat_worker *worker)
{
	const struct lowlat_ring_memory *memory = &worker->rx.memory;

	return inline_room(memory, memory->tagged || engine->settings.wire == LOWLAT_WIRE_HSB);
}

/* For the attached client, or the next. */
static inline void open_tx_ring(const struct lowlat_engine *engine, struct lowlat_worker *worker)
{
	tx_open(&worker->tx, worker->rx.memory.tagged, send_inline_room(engine, worker),
		&worker->control->tx_progress);
}

/* For the control plane, and for wires whose turn is not specialised. */
static inline bool send_is_waiting(const struct lowlat_worker *worker)
{
	return tx_is_waiting(&worker->tx, worker->tx.memory.tagged);
}

/* Marks every send from @first that has been taken; @count of them were not counted before. */
static inline void fail_sends(struct lowlat_engine *engine, struct lowlat_tx_ring *tx, __u32 first,
			      __u32 count)
{
	tx_mark_failed(tx, first, count);
	lowlat_count(engine->stats, LOWLAT_C_TX_FAILED, count);
}

/* Only while none of the worker's sends pins a slot. Returns how many there were. */
static inline __u32 fail_waiting_sends(struct lowlat_engine *engine, struct lowlat_worker *worker,
				       __u32 most)
{
	struct lowlat_tx_ring *tx = &worker->tx;
	__u32 failed;

	for (failed = 0; failed < most && send_is_waiting(worker); failed++)
		tx->next++;
	if (failed) {
		fail_sends(engine, tx, tx->next - failed, failed);
		tx_finish(tx, tx->next);
	}
	return failed;
}

/* Takes the waiting descriptor. Returns false, having failed it, if it makes no sense. */
static __always_inline bool take_send(struct lowlat_engine *engine, struct lowlat_tx_ring *tx,
				      bool tagged, struct tx_request *request, __u8 *unpacked)
{
	bool valid = tx_read(tx, tagged, request, unpacked);

	tx->next++;
	if (unlikely(!valid))
		fail_sends(engine, tx, tx->next - 1, 1);
	return valid;
}

static inline struct lowlat_pin *pin_at(struct lowlat_pins *pins, __u32 place)
{
	return &pins->at[place % LOWLAT_SEND_DEPTH];
}

/*
 * Adds the descriptor that was taken last to the burst. With @pins, the client has it back only
 * once it completes. Returns false if the NIC refuses it.
 */
static __always_inline bool send_taken(struct lowlat_engine *engine, struct lowlat_worker *worker,
				       enum lowlat_nic_kind kind, struct burst *burst,
				       struct lowlat_send_request *send, bool pins)
{
	struct lowlat_tx_ring *tx = &worker->tx;
	bool accepted = nic_send(&engine->nic, kind, burst, send, pins, tx->next);

	if (pins) {
		*pin_at(engine->pins, engine->pins->end++) = (struct lowlat_pin){
			send->token, worker->index, tx->next, tx->posted + burst->written
		};
		tx->pinned++;
	}
	return accepted;
}

/* The messages that the sends of one turn answer. */
struct replies {
	__u32 count;
	__u32 posted;			/* how many of them the NIC has accepted so far */
	__u32 answers[LOWLAT_MAX_BATCH];
};

static inline void note_reply(struct replies *replies, const struct tx_request *request)
{
	if (LOWLAT_STATS && request->reply)
		replies->answers[replies->count++] = request->answers;
}

/* For the send that was added to @burst last. */
static inline void note_sent_reply(struct replies *replies, const struct tx_request *request,
				   const struct burst *burst)
{
	note_reply(replies, request);
	if (burst->posted == burst->written)
		replies->posted = replies->count;
}

/* Reading the clock costs more than copying a small frame, so a burst does it only once. */
static inline __u64 posting_time(struct lowlat_engine *engine, struct burst *burst)
{
	if (!burst->posted_at)
		burst->posted_at = lowlat_os_clock(engine->os);
	return burst->posted_at;
}

static inline void end_turnarounds(struct lowlat_engine *engine, struct lowlat_worker *worker,
				   const struct replies *replies, __u64 posted_at)
{
	__u32 i;

	for (i = 0; i < replies->count; i++)
		turnaround_end(engine, worker, replies->answers[i], posted_at);
}

static inline void count_sent(struct lowlat_engine *engine, __u32 messages, __u64 bytes)
{
	lowlat_count(engine->stats, LOWLAT_C_TX_MESSAGES, messages);
	lowlat_count(engine->stats, LOWLAT_C_TX_BYTES, bytes);
}

/*
 * Posts the rest of the burst, which ends at @cursor, and counts it. Returns false if the NIC
 * refused any of it.
 */
static __always_inline bool end_burst(struct lowlat_engine *engine, enum lowlat_nic_kind kind,
				      struct burst *burst, __u32 cursor)
{
	nic_end_burst(&engine->nic, kind, burst, cursor);
	count_sent(engine, burst->posted, burst->posted_bytes);
	if (engine->tap)
		lowlat_tap_flush(engine->tap, posting_time(engine, burst));
	if (likely(burst->posted == burst->written))
		return true;
	note_refused_post(engine);
	lowlat_count(engine->stats, LOWLAT_C_TX_FAILED, burst->written - burst->posted);
	return false;
}

/* Marks the @count sends from @first that the NIC has refused, and takes back their pins. */
void lowlat_fail_unposted(struct lowlat_engine *engine, struct lowlat_tx_ring *tx, __u32 first,
			  __u32 count);

static inline struct burst begin_ring_burst(const struct lowlat_worker *worker)
{
	return (struct burst){ .posted_cursor = worker->tx.next };
}

/* Ends a burst that came from a TX ring. An inline send is finished as soon as it is posted. */
static __always_inline void end_ring_burst(struct lowlat_engine *engine,
					   struct lowlat_worker *worker, enum lowlat_nic_kind kind,
					   struct burst *burst, struct replies *replies)
{
	struct lowlat_tx_ring *tx = &worker->tx;

	if (unlikely(!end_burst(engine, kind, burst, tx->next))) {
		lowlat_fail_unposted(engine, tx, burst->posted_cursor,
				     burst->written - burst->posted);
		replies->count = replies->posted;
	}
	if (replies->count)
		end_turnarounds(engine, worker, replies, posting_time(engine, burst));
	lowlat_count_share(&worker->counters.tx_messages, burst->posted);
	if (tx->pinned)
		tx->posted += burst->posted;
	else
		tx_finish(tx, tx->next);
}

#endif
