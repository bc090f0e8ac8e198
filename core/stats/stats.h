/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Counters and the turnaround histogram: one writer, and readers that never hold it up. */
#ifndef LOWLAT_CORE_STATS_H
#define LOWLAT_CORE_STATS_H

#include <lowlat/abi/stats.h>

#include "core/os.h"

/* ./dev bench turns this off, to measure what statistics cost. */
#ifndef LOWLAT_STATS
#define LOWLAT_STATS		1
#endif

#define LOWLAT_LONGEST_TIMED_NS	((1ULL << 35) - 1)

static inline void lowlat_count(struct lowlat_stats *stats, enum lowlat_counter counter,
				__u64 amount)
{
	if (LOWLAT_STATS)
		lowlat_add(&stats->counters[counter], amount);
}

static inline void lowlat_count_share(__u64 *share, __u64 amount)
{
	if (LOWLAT_STATS)
		lowlat_add(share, amount);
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

/* The worst cases, the misses and the longest stall. */
void lowlat_stats_forget_extremes(struct lowlat_stats *stats);

/* On any thread. Returns false if the counter is unknown. */
bool lowlat_stats_read_counter(const struct lowlat_stats *stats, enum lowlat_counter counter,
			       __u64 now, __u64 *value);

/* These may run on any thread. They return how many entries they filled. */
__u32 lowlat_stats_read_histogram(const struct lowlat_stats *stats,
				  struct lowlat_bucket out[LOWLAT_BUCKETS]);
__u32 lowlat_stats_read_worst(const struct lowlat_stats *stats,
			      struct lowlat_worst out[LOWLAT_WORST_KEPT]);
__u32 lowlat_stats_read_misses(const struct lowlat_stats *stats,
			       struct lowlat_miss out[2 * LOWLAT_MISSES_KEPT]);

#endif
