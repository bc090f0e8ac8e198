/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Either end of a feed. <lowlat/abi/feed.h> has the format, and the barriers (H). */
#ifndef LOWLAT_CORE_FEED_H
#define LOWLAT_CORE_FEED_H

#include <lowlat/abi/feed.h>

#include "core/os.h"

#define FEED_LINE		64U
#define FEED_LEAST_ENTRIES	8U
#define FEED_LOOKAHEAD		16U

/* A private copy of the header, which the other end may be able to write. */
struct lowlat_feed {
	__u8 *entries;
	__u32 mask;
	__u32 entry_size;
	__u32 room;
	__u64 next;			/* the number to write, or to read */
};

/* A feed of about @bytes from @end on, which moves past it. */
static inline struct lowlat_feed_header feed_plan(__u64 *end, __u32 room, __u32 bytes)
{
	__u32 head = sizeof(struct lowlat_feed_entry);
	struct lowlat_feed_header header = {
		*end, FEED_LEAST_ENTRIES, (head + room + FEED_LINE - 1) & ~(FEED_LINE - 1), room,
		{ 0 }
	};

	while (2ULL * header.entries * header.entry_size <= bytes)
		header.entries *= 2;
	*end += (__u64)header.entries * header.entry_size;
	return header;
}

static inline struct lowlat_feed feed_open(void *memory, struct lowlat_feed_header header)
{
	struct lowlat_feed feed = {
		(__u8 *)memory + header.entries_offset, header.entries - 1, header.entry_size,
		header.room, 1
	};

	return feed;
}

static inline struct lowlat_feed_entry *feed_entry(const struct lowlat_feed *feed, __u64 number)
{
	return (struct lowlat_feed_entry *)(feed->entries +
					    (number & feed->mask) * feed->entry_size);
}

static inline void feed_write(struct lowlat_feed *feed, const struct lowlat_feed_entry *head,
			      const void *payload)
{
	struct lowlat_feed_entry *entry = feed_entry(feed, feed->next);
	const __u8 *later = (const __u8 *)feed_entry(feed, feed->next + 2);

	lowlat_store(&entry->number, feed->next | LOWLAT_FEED_BUSY);
	lowlat_store_fence();	/* (H) */
	entry->time_ns = head->time_ns;
	entry->kind = head->kind;
	entry->length = head->length;
	entry->immediate = head->immediate;
	entry->frame = head->frame;
	memcpy(entry + 1, payload, lowlat_min(head->length, feed->room));
	lowlat_store_release(&entry->number, feed->next);	/* (H) */
	feed->next++;

	/* A store that misses would hold up the next doorbell behind it. */
	__builtin_prefetch(later, 1);
	__builtin_prefetch(later + lowlat_min(feed->entry_size, 2 * FEED_LINE) - 1, 1);
}

/*
 * For a reader that is far behind, whose entries have left the caches. GCC drops a call of a
 * function that only prefetches, unless it has inlined it first.
 */
static __always_inline void feed_prefetch(const struct lowlat_feed *feed)
{
	const __u8 *later = (const __u8 *)feed_entry(feed, feed->next + FEED_LOOKAHEAD);

	__builtin_prefetch(later);
	__builtin_prefetch(later + lowlat_min(feed->entry_size, 2 * FEED_LINE) - 1);
}

/*
 * The next entry, or NULL if it is yet to come. It passes over those that are overwritten. Copy
 * what is wanted, and then ask feed_finish().
 */
static inline const struct lowlat_feed_entry *feed_peek(struct lowlat_feed *feed)
{
	const struct lowlat_feed_entry *entry = feed_entry(feed, feed->next);
	__u64 stored = lowlat_load_acquire(&entry->number);	/* (H) */
	__u64 number = stored & ~LOWLAT_FEED_BUSY;

	if (number > feed->next)
		feed->next = number;
	return stored == feed->next ? entry : NULL;
}

/* Moves past the entry. Returns whether the copy is whole. */
static inline bool feed_finish(struct lowlat_feed *feed, const struct lowlat_feed_entry *entry)
{
	lowlat_load_fence();	/* (H) */
	return lowlat_load(&entry->number) == feed->next++;
}

#endif
