/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Counters and the turnaround histogram: one writer, and readers that never hold it up. */
#ifndef LOWLAT_CORE_STATS_H
#define LOWLAT_CORE_STATS_H

#include <lowlat/abi/netlink.h>

#include "core/os.h"

/* ./dev bench turns this off, to measure what statistics cost. */
#ifndef LOWLAT_STATS
#define LOWLAT_STATS		1
#endif

/* Sixteen buckets to each power of two, so one is at most 6.25% wide. The last is open. */
#define LOWLAT_BUCKET_BITS	4
#define LOWLAT_BUCKETS		512
#define LOWLAT_LONGEST_TIMED_NS	((1ULL << 35) - 1)
#define LOWLAT_WORST_KEPT	4

struct lowlat_stats {
	__u64 counters[LOWLAT_C_MAX + 1];
	__u64 last_message_at;		/* 0: none yet */
	__u64 budget_ns;		/* 0: none */
	__u64 unremarkable_ns;		/* up to this, a turnaround is in time and no record */
	__u32 worst_version;		/* odd while the table changes */
	struct lowlat_worst worst[LOWLAT_WORST_KEPT];
	__u64 buckets[LOWLAT_BUCKETS];
};

static inline void lowlat_count(struct lowlat_stats *stats, enum lowlat_counter counter,
				__u64 amount)
{
	if (LOWLAT_STATS)
		lowlat_add(&stats->counters[counter], amount);
}

/* @ns is at most LOWLAT_LONGEST_TIMED_NS. */
static inline void lowlat_stats_add_time(struct lowlat_stats *stats, __u64 ns)
{
	__u32 top_bit = 63 ^ (__u32)__builtin_clzll(ns | 1U << LOWLAT_BUCKET_BITS);
	__u32 shift = top_bit - LOWLAT_BUCKET_BITS;

	lowlat_count(stats, LOWLAT_C_TURNAROUND_SUM_NS, ns);
	lowlat_add(stats->buckets + (shift << LOWLAT_BUCKET_BITS) + (ns >> shift), (__u64)1);
}

void lowlat_stats_add_outlier(struct lowlat_stats *stats, __u64 ns, __u64 at);

static inline void lowlat_stats_add_turnaround(struct lowlat_stats *stats, __u64 ns, __u64 at)
{
	if (likely(ns <= stats->unremarkable_ns))
		lowlat_stats_add_time(stats, ns);
	else
		lowlat_stats_add_outlier(stats, ns, at);
}

/* These two may run on any thread. They return how many entries they filled. */
__u32 lowlat_stats_read_histogram(const struct lowlat_stats *stats,
				  struct lowlat_bucket out[LOWLAT_BUCKETS]);
__u32 lowlat_stats_read_worst(const struct lowlat_stats *stats,
			      struct lowlat_worst out[LOWLAT_WORST_KEPT]);

#endif
