/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* A bounded table of datagram peers, found by address or by handle. Zeroed, it is empty. */
#ifndef LOWLAT_CORE_DIRECTORY_H
#define LOWLAT_CORE_DIRECTORY_H

#include "core/ring/layout.h"

#define LOWLAT_ADDRESS_WORDS	(sizeof(struct lowlat_address) / sizeof(__u64))

struct lowlat_peer {
	struct lowlat_address address;	/* for a sender, "reserved" tells its groups apart */
	__u32 handle;			/* 0: unused. Its low bits are its place */
	__u32 number;			/* the immediate of the next datagram */
	__u32 last_send;		/* sends_posted, once the latest to it is posted */
	__u16 next;			/* in its chain: a place plus one, or 0 */
	bool recent;
	bool numbered;
	void *route;			/* the port's address handle */
};

struct lowlat_directory {
	__u16 chains[LOWLAT_MAX_PEERS];
	__u32 hand;
	struct lowlat_peer peers[LOWLAT_MAX_PEERS];
};

static inline bool lowlat_same_address(const struct lowlat_address *a,
				       const struct lowlat_address *b)
{
	return !memcmp(a, b, sizeof(*a));
}

/* Both return NULL if there is none. */
struct lowlat_peer *lowlat_directory_find(struct lowlat_directory *directory,
					  const struct lowlat_address *address);

static inline struct lowlat_peer *lowlat_directory_at(struct lowlat_directory *directory,
						      __u32 handle)
{
	struct lowlat_peer *peer = &directory->peers[handle % LOWLAT_MAX_PEERS];

	return peer->handle == handle ? peer : NULL;
}

/* An entry that has not been found for a while. */
struct lowlat_peer *lowlat_directory_victim(struct lowlat_directory *directory);

/* Gives @peer a new address and handle, and clears the rest. */
void lowlat_directory_reuse(struct lowlat_directory *directory, struct lowlat_peer *peer,
			    const struct lowlat_address *address);

#endif
