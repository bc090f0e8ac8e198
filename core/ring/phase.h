/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * Cells, and the phase bits that they have for a client that asked for
 * LOWLAT_REQUIRED_TAGGED_WORDS. The top bit of each 64-bit word but the first flips with every lap
 * of the ring. So a GPU can read or write a whole cell at once, with no barrier.
 */
#ifndef LOWLAT_CORE_PHASE_H
#define LOWLAT_CORE_PHASE_H

#include "core/ring/rings.h"

#define WORD		sizeof(__u64)
#define HEAD_WORDS	(sizeof(struct lowlat_rx_descriptor) / WORD)

/* A private copy of a descriptor, without its inline payload. */
union descriptor_words {
	__u64 all[HEAD_WORDS];
	struct lowlat_rx_descriptor rx;
	struct lowlat_tx_descriptor tx;
};

static inline void *cell_at(const struct lowlat_ring_memory *memory, __u32 sequence)
{
	return memory->cells + (sequence & memory->mask) * memory->cell_size;
}

static inline __u8 *slot_at(const struct lowlat_ring_memory *memory, __u32 slot)
{
	return memory->slots + (__u64)slot * memory->stride;
}

static inline __u32 *mark_at(const struct lowlat_ring_memory *memory, __u32 sequence)
{
	return &memory->marks[sequence & memory->mask];
}

static inline __u32 inline_room(const struct lowlat_ring_memory *memory, bool whole_cell)
{
	return whole_cell ? memory->cell_size - HEAD_WORDS * WORD : LOWLAT_INLINE_ROOM;
}

static inline __u64 phase_of(const struct lowlat_ring_memory *memory, __u32 sequence)
{
	return sequence & (memory->mask + 1) ? LOWLAT_WORD_TAG : 0;
}

/* Empties a cell, so that nothing in it could pass for the descriptor numbered @coming. */
static inline void cell_clear(const struct lowlat_ring_memory *memory, __u32 coming, __u32 past)
{
	__u64 *words = cell_at(memory, coming);
	__u32 i;

	memset(words, 0, memory->cell_size);
	((struct lowlat_rx_descriptor *)words)->sequence = past;
	for (i = 1; memory->tagged && i < memory->cell_size / WORD; i++)
		words[i] = phase_of(memory, coming) ^ LOWLAT_WORD_TAG;
}

/* Writes every word but the first. The payload's own top bits move into the flags. */
static __always_inline void phase_write(const struct lowlat_ring_memory *memory, __u64 *words,
					struct lowlat_rx_descriptor descriptor, const __u8 *payload)
{
	__u64 phase = phase_of(memory, descriptor.sequence);
	__u32 room = inline_room(memory, true);
	union descriptor_words head;
	__u32 i = 0;

	if (likely(descriptor.length <= room)) {
		descriptor.flags |= LOWLAT_RX_INLINE;
		/* Slots are whole words. */
		for (; i * WORD < descriptor.length; i++) {
			__u64 word;

			memcpy(&word, payload + i * WORD, WORD);
			descriptor.flags |= (word >> 63) << (LOWLAT_DISPLACED_SHIFT + i);
			lowlat_store(&words[HEAD_WORDS + i], (word & ~LOWLAT_WORD_TAG) | phase);
		}
	}
	for (; i * WORD < room; i++)
		lowlat_store(&words[HEAD_WORDS + i], phase);
	head.rx = descriptor;
	for (i = 1; i < HEAD_WORDS; i++)
		lowlat_store(&words[i], (head.all[i] & ~LOWLAT_WORD_TAG) | phase);
}

/* Whether every word of the cell is of the lap that @sequence is in. */
static inline bool phase_is_whole(const struct lowlat_ring_memory *memory, __u32 sequence)
{
	const __u64 *words = cell_at(memory, sequence);
	__u64 phase = phase_of(memory, sequence);
	__u64 differences = 0;
	__u32 i;

	for (i = 1; i < memory->cell_size / WORD; i++)
		differences |= lowlat_load(&words[i]) ^ phase;
	return !(differences & LOWLAT_WORD_TAG);
}

/* Returns the descriptor as a plain cell would have it, and the payload's top bits apart. */
static __always_inline struct lowlat_tx_descriptor phase_read_head(const __u64 *words,
								   __u32 *displaced)
{
	union descriptor_words head;
	__u32 i;

	head.all[0] = lowlat_load(&words[0]);
	for (i = 1; i < HEAD_WORDS; i++)
		head.all[i] = lowlat_load(&words[i]) & ~LOWLAT_WORD_TAG;
	*displaced = head.tx.flags >> LOWLAT_DISPLACED_SHIFT;
	head.tx.flags &= (1U << LOWLAT_DISPLACED_SHIFT) - 1;
	return head.tx;
}

/* Writes whole words to @to. */
static inline void phase_read_payload(const __u64 *words, __u32 displaced, __u8 *to, __u32 length)
{
	__u32 i;

	for (i = 0; i * WORD < length; i++) {
		__u64 word = lowlat_load(&words[HEAD_WORDS + i]) & ~LOWLAT_WORD_TAG;

		word |= (__u64)(displaced >> i) << 63;
		memcpy(to + i * WORD, &word, WORD);
	}
}

#endif
