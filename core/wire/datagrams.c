// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "core/wire/datagrams.h"

/* The immediate between two lowlat ends: a mark, the sender's epoch, and a count. */
#define COUNT_MASK		0x000fffffU
#define EPOCH_MASK		0x03f00000U
#define MARK_MASK		0xfc000000U
#define MARK			0xb4000000U

/* A datagram this far behind was overtaken; one further behind is from a sender that restarted. */
#define MOST_OVERTAKEN		1024

/* ARP asks three times, a second apart. */
#define ROUTE_PATIENCE_NS	4000000000ULL

#define IPV4_HEADER_SIZE	20
#define IPV4_VERSION_AND_SIZE	0x45

static __u32 after(__u32 number)
{
	return (number & ~COUNT_MASK) | ((number + 1) & COUNT_MASK);
}

/* An IPv4 header fills only the second half of a GRH, and the first half is then undefined. */
static bool is_ipv4(const __u8 grh[LOWLAT_GRH_SIZE])
{
	const __u8 *header = grh + LOWLAT_GRH_SIZE - IPV4_HEADER_SIZE;
	__u32 sum = 0, i;

	if (grh[0] >> 4 != 6)
		return true;
	if (header[0] != IPV4_VERSION_AND_SIZE)
		return false;
	for (i = 0; i < IPV4_HEADER_SIZE; i += 2)
		sum += header[i] << 8 | header[i + 1];
	return !(sum % 0xffff);
}

/* Returns 0, or for a multicast datagram a number that tells its group from others. */
static __u32 read_source(struct lowlat_rx_envelope *envelope, __u8 gid[16])
{
	__u8 grh[LOWLAT_GRH_SIZE];
	bool multicast;
	__u32 group;

	memcpy(grh, envelope->grh, sizeof(grh));
	envelope->grh[0] = 0;
	if (is_ipv4(grh)) {
		memset(gid + 10, 0xff, 2);
		memcpy(gid + 12, grh + 32, 4);
		multicast = grh[36] >> 4 == 0xe;
	} else {
		memcpy(gid, grh + 8, 16);
		multicast = grh[24] == 0xff;
	}
	memcpy(&group, grh + 36, sizeof(group));
	return multicast ? group + !group : 0;
}

static void follow_numbering(struct lowlat_engine *engine, struct lowlat_peer *sender, __u32 number)
{
	__u32 ahead = (number - sender->number) & COUNT_MASK;
	bool restarted = (number ^ sender->number) & EPOCH_MASK || !(number & COUNT_MASK);

	if (!sender->numbered || number == sender->number) {
		sender->numbered = true;
	} else if (!((number ^ sender->number) & EPOCH_MASK) && ahead <= COUNT_MASK / 2) {
		note_lost(engine, ahead);
	} else {
		note_resync(engine);
		if (!restarted && ahead > COUNT_MASK - MOST_OVERTAKEN)
			return;
	}
	sender->number = after(number);
}

__u32 lowlat_datagram_arrived(struct lowlat_engine *engine, __u32 slot,
			      const struct lowlat_completion *arrival)
{
	struct lowlat_directory *senders = &engine->datagrams->senders;
	struct lowlat_rx_envelope *envelope = envelope_of(engine, slot);
	struct lowlat_address address = { .qpn = arrival->qpn };
	__u32 group = read_source(envelope, address.gid);
	struct lowlat_peer *sender;

	envelope->sender = address;
	address.reserved = group;
	sender = lowlat_directory_find(senders, &address);
	if (unlikely(!sender)) {
		sender = lowlat_directory_victim(senders);
		lowlat_directory_reuse(senders, sender, &address);
	}

	if (likely(arrival->has_immediate && (arrival->immediate & MARK_MASK) == MARK))
		follow_numbering(engine, sender, arrival->immediate);
	else
		lowlat_store(&engine->loss_unknown, true);
	return sender->handle;
}

static bool read_destination(const struct lowlat_engine *engine, const struct tx_request *request,
			     struct lowlat_address *address)
{
	const __u8 *addresses = memory_at(engine, engine->layout.pair.tx_addresses_offset);
	const struct lowlat_peer *sender;

	if (!request->destination) {
		*address = engine->datagrams->peer;
	} else if (request->destination == LOWLAT_TO_SLOT_ADDRESS) {
		const __u64 *shared = (const __u64 *)(addresses + request->slot * sizeof(*address));
		__u64 words[LOWLAT_ADDRESS_WORDS];
		__u32 i;

		if (request->slot >= engine->layout.pair.slots)
			return false;
		for (i = 0; i < LOWLAT_ADDRESS_WORDS; i++)
			words[i] = lowlat_load(&shared[i]);
		memcpy(address, words, sizeof(words));
	} else {
		sender = lowlat_directory_at(&engine->datagrams->senders, request->destination);
		if (!sender)
			return false;
		*address = sender->address;
	}
	address->reserved = 0;
	return address->qpn > 1 && address->qpn <= LOWLAT_MULTICAST_QPN;
}

/* An address that did not answer fails at once for a while, so that others get their turn. */
static enum lowlat_addressing ask_for_route(struct lowlat_engine *engine,
					    const struct lowlat_address *address, __u64 now)
{
	struct lowlat_datagrams *datagrams = engine->datagrams;

	if (!engine->awaits_route) {
		if (now < datagrams->unreachable_until &&
		    lowlat_same_address(address, &datagrams->unreachable))
			return LOWLAT_UNDELIVERABLE;
		datagrams->wanted = *address;
		datagrams->wanted_at = now;
		/* Pairs with lowlat_engine_wanted_route(). */
		lowlat_store_release(&engine->awaits_route, true);
		engine->calls_for_route = true;
	}
	if ((__s64)(now - datagrams->wanted_at) < (__s64)ROUTE_PATIENCE_NS)
		return LOWLAT_AWAITING_ROUTE;
	datagrams->unreachable = datagrams->wanted;
	datagrams->unreachable_until = now + ROUTE_PATIENCE_NS;
	return LOWLAT_UNDELIVERABLE;
}

enum lowlat_addressing lowlat_datagram_address(struct lowlat_engine *engine,
					       const struct tx_request *request,
					       struct lowlat_send_request *send, __u32 posted,
					       __u64 now)
{
	struct lowlat_address address;
	struct lowlat_peer *peer;

	/* A NIC would report such a send as done, and not send it. */
	if (unlikely(request->length > engine->largest_send ||
		     !read_destination(engine, request, &address)))
		return LOWLAT_UNDELIVERABLE;
	peer = lowlat_directory_find(&engine->datagrams->destinations, &address);
	if (unlikely(!peer || !peer->route))
		return ask_for_route(engine, &address, now);

	send->ah = peer->route;
	send->qpn = address.qpn;
	send->immediate = peer->number;
	peer->number = after(peer->number);
	peer->last_send = posted;
	return LOWLAT_ADDRESSED;
}

bool lowlat_engine_wanted_route(const struct lowlat_engine *engine, struct lowlat_address *address)
{
	if (!lowlat_load_acquire(&engine->awaits_route))
		return false;
	*address = engine->datagrams->wanted;
	return true;
}

static bool is_in_use(const struct lowlat_engine *engine, const struct lowlat_peer *peer)
{
	const struct lowlat_send_queue *sq = &engine->nic.sq;

	return peer->route && peer->last_send - sq->completed - 1 < sq->posted - sq->completed;
}

bool lowlat_engine_swap_route(struct lowlat_engine *engine, const struct lowlat_path *path,
			      void **route)
{
	struct lowlat_datagrams *datagrams = engine->datagrams;
	struct lowlat_address address = { .qpn = path->peer_qpn };
	struct lowlat_peer *known, *peer;
	void *old;

	memcpy(address.gid, path->peer_gid, sizeof(address.gid));
	known = lowlat_directory_find(&datagrams->destinations, &address);
	peer = known ? known : lowlat_directory_victim(&datagrams->destinations);
	old = peer->route;
	if (is_in_use(engine, peer)) {
		if (is_in_use(engine, &datagrams->displaced))
			return false;
		old = datagrams->displaced.route;
		datagrams->displaced = *peer;
	}

	if (!known) {
		lowlat_directory_reuse(&datagrams->destinations, peer, &address);
		peer->number = MARK | (path->local_psn << 20 & EPOCH_MASK);
	}
	peer->route = *route;
	peer->last_send = engine->nic.sq.completed;
	*route = old;
	return true;
}

__u32 lowlat_engine_list_destinations(const struct lowlat_engine *engine,
				      struct lowlat_address *addresses)
{
	const struct lowlat_peer *peers = engine->datagrams->destinations.peers;
	__u32 place, count = 0;

	for (place = 0; place < LOWLAT_MAX_PEERS; place++)
		if (peers[place].route)
			addresses[count++] = peers[place].address;
	return count;
}

void *lowlat_engine_take_route(struct lowlat_engine *engine, __u32 place)
{
	struct lowlat_datagrams *datagrams = engine->datagrams;
	struct lowlat_peer *peer = place < LOWLAT_MAX_PEERS ?
				   &datagrams->destinations.peers[place] : &datagrams->displaced;
	void *route = peer->route;

	peer->route = NULL;
	return route;
}
