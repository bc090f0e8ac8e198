/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* What the ud wire adds to messages.c: who sent a datagram, and where one is to go. */
#ifndef LOWLAT_CORE_DATAGRAMS_H
#define LOWLAT_CORE_DATAGRAMS_H

#include "core/wire/directory.h"
#include "core/wire/sends.h"

struct lowlat_datagrams {
	struct lowlat_directory senders;
	struct lowlat_directory destinations;	/* only the control plane adds to it */
	struct lowlat_peer displaced;		/* its route may still be in use */
	struct lowlat_address peer;		/* destination 0; with none, its qpn is 0 */
	struct lowlat_address wanted;
	__u64 wanted_at;
	struct lowlat_address unreachable;
	__u64 unreachable_until;
};

static inline struct lowlat_rx_envelope *envelope_of(const struct lowlat_engine *engine, __u32 slot)
{
	void *envelopes = memory_at(engine, engine->layout.pair.rx_envelopes_offset);

	return (struct lowlat_rx_envelope *)envelopes + slot;
}

/* Counts what was lost before the datagram in @slot, and returns its sender's handle. */
__u32 lowlat_datagram_arrived(struct lowlat_engine *engine, __u32 slot,
			      const struct lowlat_completion *arrival);

enum lowlat_addressing {
	LOWLAT_ADDRESSED,
	LOWLAT_AWAITING_ROUTE,
	LOWLAT_UNDELIVERABLE,
};

/* Addresses and numbers @send, which will bring the count of posted sends to @posted. */
enum lowlat_addressing lowlat_datagram_address(struct lowlat_engine *engine,
					       const struct tx_request *request,
					       struct lowlat_send_request *send, __u32 posted,
					       __u64 now);

#endif
