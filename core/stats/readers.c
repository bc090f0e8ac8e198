// SPDX-License-Identifier: GPL-2.0 OR MIT
/* What the control plane reads of an engine's counters while its turns go on. */
#include "core/wire/turn.h"

/* The engine reads the client's cursor lazily, so a reader looks for itself. */
static __u32 read_backlog(const struct lowlat_engine *engine, const struct lowlat_worker *worker)
{
	__u32 known = lowlat_load_acquire(&worker->rx.released);
	__u32 claimed = lowlat_load_acquire(&engine->attached) & worker->bit ?
			lowlat_load_acquire(&worker->control->release.rx_released) : known;
	__u32 published = lowlat_load(&worker->rx.published);
	__u32 backlog = published - (claimed - known <= published - known ? claimed : known);

	if (reflects(engine))
		return 0;
	return lowlat_min(backlog, engine->settings.slots);
}

bool lowlat_engine_read_counter(const struct lowlat_engine *engine, enum lowlat_counter counter,
				__u64 *value)
{
	const struct lowlat_worker *worker;

	if (counter == LOWLAT_C_BACKLOG) {
		__u64 backlog = 0;

		for_each_worker(worker, engine, engine->everyone)
			backlog += read_backlog(engine, worker);
		*value = backlog;
		return true;
	}
	if (counter == LOWLAT_C_RX_LOST && lowlat_load(&engine->loss_unknown))
		return false;
	return lowlat_stats_read_counter(engine->stats, counter, lowlat_os_clock(engine->os),
					 value);
}

static enum lowlat_worker_state state_of(const struct lowlat_engine *engine,
					 const struct lowlat_worker *worker)
{
	if (engine->attached & worker->bit)
		return LOWLAT_WORKER_ATTACHED;
	return worker->vacant_since ? LOWLAT_WORKER_VACANT : LOWLAT_WORKER_FREE;
}

struct lowlat_worker_report lowlat_engine_read_worker(const struct lowlat_engine *engine,
						      __u32 index)
{
	const struct lowlat_worker *worker = &engine->workers[index];
	const struct lowlat_worker_counters *counters = &worker->counters;

	return (struct lowlat_worker_report){
		.state = state_of(engine, worker),
		.backlog = read_backlog(engine, worker),
		.header_offset = index * engine->layout.worker_stride,
		.counters = {
			.rx_messages = lowlat_load(&counters->rx_messages),
			.rx_dropped = lowlat_load(&counters->rx_dropped),
			.rx_overrun = lowlat_load(&counters->rx_overrun),
			.rx_abandoned = lowlat_load(&counters->rx_abandoned),
			.tx_messages = lowlat_load(&counters->tx_messages),
			.tx_late_dropped = lowlat_load(&counters->tx_late_dropped),
			.budget_misses = lowlat_load(&counters->budget_misses),
		},
	};
}
