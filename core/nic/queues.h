/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * What a turn does to a queue pair: poll receives, post receives, write a send, ring the doorbell,
 * poll sends, and arm. Each function takes the NIC's kind. A turn passes a constant there, so the
 * compiler leaves only one NIC's code in it.
 *
 * For the verbs NIC, whoever builds core/ supplies "lowlat_verbs.h":
 *
 *   lowlat_verbs_poll_receives(verbs, most)          takes up to @most completions; says how many
 *   lowlat_verbs_read_receive(verbs, i)              returns one of those
 *   lowlat_verbs_write_receive(verbs, i, &receive)   on rc and ud; otherwise receives are empty
 *   lowlat_verbs_post_receives(verbs, count)         false on failure
 *   lowlat_verbs_write_send(verbs, i, &send)         the payload may be read as late as the post
 *   lowlat_verbs_post_sends(verbs, count, signal, token)
 *                                                    @signal and @token are for the last send
 *   lowlat_verbs_poll_sends(verbs, &token)           stops at an error, and returns it; @token
 *                                                    becomes that of the newest good completion
 *   lowlat_verbs_arm(verbs)                          false if a receive already waits
 */
#ifndef LOWLAT_CORE_QUEUES_H
#define LOWLAT_CORE_QUEUES_H

#include "core/nic/connectx_io.h"
#include "core/nic/nic.h"
#include "lowlat_verbs.h"

/* An unsignalled send leaves the queue only when a later, signalled one completes. */
#define SIGNAL_EVERY		(LOWLAT_SEND_DEPTH / 2)

/* BlueFlame spares a send one PCIe read. In a long burst, one read fetches many WQEs. */
#define BLUEFLAMES_IN_BURST	16

static __always_inline __u32 nic_poll_receives(struct lowlat_nic *nic, enum lowlat_nic_kind kind,
					       __u32 most)
{
	if (kind == LOWLAT_NIC_CONNECTX)
		return connectx_poll_receives(&nic->connectx, most);
	return lowlat_verbs_poll_receives(nic->verbs, most);
}

/* One of the completions that the last poll counted. */
static __always_inline struct lowlat_completion
nic_read_receive(const struct lowlat_nic *nic, enum lowlat_nic_kind kind, __u32 index)
{
	if (kind == LOWLAT_NIC_CONNECTX)
		return connectx_read_receive(&nic->connectx, index);
	return lowlat_verbs_read_receive(nic->verbs, index);
}

/* Posts empty receives until fewer than @when_owed are owed. Returns false on failure. */
static __always_inline bool nic_repost_receives(struct lowlat_nic *nic, enum lowlat_nic_kind kind,
						__u32 when_owed)
{
	for (; unlikely(nic->receives_owed >= when_owed);
	     nic->receives_owed -= LOWLAT_REPOST_BATCH) {
		if (kind == LOWLAT_NIC_CONNECTX)
			connectx_post_receives(&nic->connectx, LOWLAT_REPOST_BATCH);
		else if (unlikely(!lowlat_verbs_post_receives(nic->verbs, LOWLAT_REPOST_BATCH)))
			return false;
	}
	return true;
}

/* Asks for an event at the next completion. Returns false if a receive already waits. */
static inline bool nic_arm(struct lowlat_nic *nic)
{
	if (nic->kind == LOWLAT_NIC_CONNECTX)
		return lowlat_connectx_arm(&nic->connectx);
	return lowlat_verbs_arm(nic->verbs);
}

/* The direct path builds the next WQE in advance, so it keeps one place free. */
static __always_inline __u32 nic_send_room(const struct lowlat_nic *nic, enum lowlat_nic_kind kind,
					   __u32 most)
{
	__u32 depth = LOWLAT_SEND_DEPTH - (kind == LOWLAT_NIC_CONNECTX);

	return lowlat_min(depth - (nic->sq.posted - nic->sq.completed), most);
}

/*
 * The sends of one turn. The first are posted one by one, since a ConnectX takes only a lone WQE
 * by BlueFlame. The rest share a doorbell.
 *
 * A cursor is the caller's own position, such as the TX ring's, just after a send.
 */
struct burst {
	__u32 written;
	__u32 posted;			/* stays below "written" if the NIC refuses a post */
	__u64 written_bytes;
	__u64 posted_bytes;
	__u64 posted_at;		/* 0 until the clock has been read, after the last post */
	__u32 posted_cursor;
	bool pins;			/* a send that is written, and not posted, pins its slot */
};

/*
 * The send queue's count of posted sends, once the next that is written has been posted. It is that
 * send's token.
 */
static inline __u32 nic_next_send(const struct lowlat_nic *nic, const struct burst *burst)
{
	return nic->sq.posted + burst->written - burst->posted + 1;
}

/* Posts what has been written. Returns false if the NIC refuses it. */
static __always_inline bool nic_ring_doorbell(struct lowlat_nic *nic, enum lowlat_nic_kind kind,
					      struct burst *burst, __u32 cursor)
{
	struct lowlat_send_queue *sq = &nic->sq;
	__u32 count = burst->written - burst->posted;
	__u32 posted = sq->posted + count;
	/* No later send may ever come, so one that pins a slot needs a completion of its own. */
	bool signal = burst->pins || posted - sq->signalled >= SIGNAL_EVERY;

	if (kind == LOWLAT_NIC_CONNECTX)
		connectx_ring_doorbell(&nic->connectx, count, signal, posted);
	else if (unlikely(!lowlat_verbs_post_sends(nic->verbs, count, signal, posted)))
		return false;

	if (signal)
		sq->signalled = posted;
	sq->posted = posted;
	burst->posted = burst->written;
	burst->posted_bytes = burst->written_bytes;
	burst->posted_cursor = cursor;
	burst->pins = false;
	return true;
}

/*
 * Adds @send to the burst, and posts it if it is among the first. With @pins, its post brings a
 * completion. Returns false if the NIC refuses it.
 */
static __always_inline bool nic_send(struct lowlat_nic *nic, enum lowlat_nic_kind kind,
				     struct burst *burst, struct lowlat_send_request *send,
				     bool pins, __u32 cursor)
{
	__u32 index = burst->written - burst->posted;

	send->is_inline = send->length <= nic->max_inline;
	send->token = nic_next_send(nic, burst);
	if (kind == LOWLAT_NIC_CONNECTX)
		connectx_write_send(&nic->connectx, index, send);
	else
		lowlat_verbs_write_send(nic->verbs, index, send);
	burst->written++;
	burst->written_bytes += send->length;
	burst->pins |= pins;

	if (unlikely(burst->written > (kind == LOWLAT_NIC_CONNECTX ? BLUEFLAMES_IN_BURST : 1)))
		return true;
	return nic_ring_doorbell(nic, kind, burst, cursor);
}

static __always_inline void nic_end_burst(struct lowlat_nic *nic, enum lowlat_nic_kind kind,
					  struct burst *burst, __u32 cursor)
{
	/* With none posted there is nothing to post, or the NIC has refused the first. */
	if (unlikely(burst->posted && burst->written != burst->posted))
		nic_ring_doorbell(nic, kind, burst, cursor);
}

/* What the send queue's completions said. */
struct reaped {
	struct lowlat_completion_error error;
	__u32 sends;			/* how many have left the queue */
};

static inline struct reaped nic_poll_sends(struct lowlat_nic *nic)
{
	__u64 token = nic->sq.completed;
	struct reaped reaped;

	if (nic->kind == LOWLAT_NIC_CONNECTX)
		reaped.error = lowlat_connectx_poll_sends(&nic->connectx, &token);
	else
		reaped.error = lowlat_verbs_poll_sends(nic->verbs, &token);
	reaped.sends = (__u32)token - nic->sq.completed;
	nic->sq.completed += reaped.sends;
	return reaped;
}

#endif
