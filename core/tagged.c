// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Descriptors for a client that asked for LOWLAT_REQUIRED_TAGGED_WORDS. */
#include "tx_ring.h"

#define WORD		sizeof(__u64)
#define HEAD_WORDS	(sizeof(struct lowlat_rx_descriptor) / WORD)
#define MOST_WORDS	(LOWLAT_WIDE_CELL / WORD)

/* A private copy of a whole cell. */
union words {
	__u64 all[MOST_WORDS];
	struct lowlat_rx_descriptor rx;
	struct lowlat_tx_descriptor tx;
};

static __u64 tag_of(const struct lowlat_engine *engine, __u32 sequence)
{
	return sequence & (engine->mask + 1) ? LOWLAT_WORD_TAG : 0;
}

static __u32 words_in_cell(const struct lowlat_engine *engine)
{
	return engine->layout.cell_size / WORD;
}

void lowlat_tagged_clear(const struct lowlat_engine *engine, void *cell, __u32 coming)
{
	__u64 *shared = cell;
	__u32 i;

	for (i = 1; i < words_in_cell(engine); i++)
		shared[i] = tag_of(engine, coming) ^ LOWLAT_WORD_TAG;
}

void lowlat_tagged_describe(const struct lowlat_engine *engine,
			    struct lowlat_rx_descriptor descriptor, const __u8 *payload)
{
	struct lowlat_rx_cell *cell = rx_cell(engine, descriptor.sequence);
	__u64 tag = tag_of(engine, descriptor.sequence);
	union words words = { { 0 } };
	__u32 i;

	words.rx = descriptor;
	if (descriptor.length <= inline_room(engine)) {
		words.rx.flags |= LOWLAT_RX_INLINE;
		/* Slots are whole words. */
		for (i = 0; i * WORD < descriptor.length; i++) {
			__u64 *word = &words.all[HEAD_WORDS + i];

			memcpy(word, payload + i * WORD, WORD);
			words.rx.flags |= (*word >> 63) << (LOWLAT_DISPLACED_SHIFT + i);
		}
	}
	for (i = 1; i < words_in_cell(engine); i++)
		lowlat_store((__u64 *)cell + i, (words.all[i] & ~LOWLAT_WORD_TAG) | tag);
	/* It shares a word with the sequence number, whose release comes later. */
	lowlat_store(&cell->descriptor.length, descriptor.length);
}

bool lowlat_tagged_is_whole(const struct lowlat_engine *engine, __u32 sequence)
{
	const __u64 *shared = (const __u64 *)tx_cell(engine, sequence);
	__u64 tag = tag_of(engine, sequence);
	__u64 differences = 0;
	__u32 i;

	for (i = 1; i < words_in_cell(engine); i++)
		differences |= lowlat_load(&shared[i]) ^ tag;
	return !(differences & LOWLAT_WORD_TAG);
}

bool lowlat_tagged_read(const struct lowlat_engine *engine, struct tx_request *request)
{
	const __u64 *shared = (const __u64 *)tx_cell(engine, engine->tx_next);
	bool shared_slots = engine->rx_slots == engine->tx_slots;
	union words words;
	__u32 displaced, i;
	__u8 *slot;

	words.all[0] = lowlat_load(&shared[0]);
	for (i = 1; i < HEAD_WORDS; i++)
		words.all[i] = lowlat_load(&shared[i]) & ~LOWLAT_WORD_TAG;
	displaced = words.tx.flags >> LOWLAT_DISPLACED_SHIFT;
	words.tx.flags &= (1U << LOWLAT_DISPLACED_SHIFT) - 1;
	if (!tx_check(engine, &words.tx, request))
		return false;

	slot = tx_slot(engine, &words.tx);
	request->payload = slot;
	if (!(words.tx.flags & LOWLAT_TX_INLINE))
		return true;
	/* On loop the message that is forwarded is in its slot already. */
	if (words.tx.flags & LOWLAT_TX_RX_SLOT)
		return shared_slots;
	for (i = 0; i * WORD < request->length; i++) {
		__u64 word = lowlat_load(&shared[HEAD_WORDS + i]) & ~LOWLAT_WORD_TAG;

		word |= (__u64)(displaced >> i) << 63;
		memcpy(slot + i * WORD, &word, WORD);
	}
	return true;
}
