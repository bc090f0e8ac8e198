// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "core/wire/directory.h"

/* Handles lie from LOWLAT_MAX_PEERS up to this, clear of every special destination. */
#define HANDLES		(1U << 30)

static __u16 *chain_of(struct lowlat_directory *directory, const struct lowlat_address *address)
{
	__u64 words[LOWLAT_ADDRESS_WORDS];
	__u64 hash = 0;
	__u32 i;

	memcpy(words, address, sizeof(words));
	for (i = 0; i < LOWLAT_ADDRESS_WORDS; i++) {
		hash = (hash ^ words[i]) * 0x9e3779b97f4a7c15ULL;
		hash ^= hash >> 32;
	}
	return &directory->chains[(__u32)(hash >> 16) % LOWLAT_MAX_PEERS];
}

struct lowlat_peer *lowlat_directory_find(struct lowlat_directory *directory,
					  const struct lowlat_address *address)
{
	struct lowlat_peer *peer;
	__u32 link;

	for (link = *chain_of(directory, address); link; link = peer->next) {
		peer = &directory->peers[link - 1];
		if (lowlat_same_address(&peer->address, address)) {
			peer->recent = true;
			return peer;
		}
	}
	return NULL;
}

struct lowlat_peer *lowlat_directory_victim(struct lowlat_directory *directory)
{
	for (;;) {
		struct lowlat_peer *peer = &directory->peers[directory->hand++ % LOWLAT_MAX_PEERS];

		if (!peer->recent)
			return peer;
		peer->recent = false;
	}
}

void lowlat_directory_reuse(struct lowlat_directory *directory, struct lowlat_peer *peer,
			    const struct lowlat_address *address)
{
	__u32 place = peer - directory->peers;
	__u32 handle = peer->handle + LOWLAT_MAX_PEERS;
	__u16 *link;

	if (peer->handle) {
		link = chain_of(directory, &peer->address);
		while (*link != place + 1)
			link = &directory->peers[*link - 1].next;
		*link = peer->next;
	}

	link = chain_of(directory, address);
	*peer = (struct lowlat_peer){
		.address = *address,
		.handle = peer->handle && handle < HANDLES ? handle : place + LOWLAT_MAX_PEERS,
		.next = *link,
	};
	*link = place + 1;
}
