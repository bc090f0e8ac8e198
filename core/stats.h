/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Counters and the turnaround histogram: one writer, and readers that never hold it up. */
#ifndef LOWLAT_CORE_STATS_H
#define LOWLAT_CORE_STATS_H

#include <lowlat/abi/netlink.h>

#include "lowlat_port.h"

/* Sixteen buckets to each power of two, so one is at most 6.25% wide. The last is open. */
#define LOWLAT_BUCKET_BITS	4
#define LOWLAT_BUCKETS		512
#define LOWLAT_WORST_KEPT	4

struct lowlat_stats {
	__u64 counters[LOWLAT_C_MAX + 1];
	__u64 last_message_at;		/* 0: none yet */
	__u32 worst_version;		/* odd while the table changes */
	struct lowlat_worst worst[LOWLAT_WORST_KEPT];
	__u64 buckets[LOWLAT_BUCKETS];
};

static inline void lowlat_count(struct lowlat_stats *stats, enum lowlat_counter counter,
				__u64 amount)
{
	lowlat_store(&stats->counters[counter], stats->counters[counter] + amount);
}

static inline __u32 lowlat_bucket_of(__u64 ns)
{
	__u32 zeros = (__u32)__builtin_clzll(ns | 1U << LOWLAT_BUCKET_BITS);
	__u32 shift = 63 - LOWLAT_BUCKET_BITS - zeros;
	__u32 bucket = (shift << LOWLAT_BUCKET_BITS) + (__u32)(ns >> shift);

	return bucket < LOWLAT_BUCKETS ? bucket : LOWLAT_BUCKETS - 1;
}

void lowlat_stats_add_worst(struct lowlat_stats *stats, __u64 ns, __u64 at);

static inline void lowlat_stats_add_turnaround(struct lowlat_stats *stats, __u64 ns, __u64 at)
{
	__u64 *bucket = &stats->buckets[lowlat_bucket_of(ns)];

	lowlat_store(bucket, *bucket + 1);
	lowlat_count(stats, LOWLAT_C_TURNAROUND_SUM_NS, ns);
	if (unlikely(ns > stats->worst[LOWLAT_WORST_KEPT - 1].turnaround_ns))
		lowlat_stats_add_worst(stats, ns, at);
}

/* These two may run on any thread. They return how many entries they filled. */
__u32 lowlat_stats_read_histogram(const struct lowlat_stats *stats,
				  struct lowlat_bucket out[LOWLAT_BUCKETS]);
__u32 lowlat_stats_read_worst(const struct lowlat_stats *stats,
			      struct lowlat_worst out[LOWLAT_WORST_KEPT]);

#endif
