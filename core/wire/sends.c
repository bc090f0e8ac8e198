// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "core/wire/sends.h"

static enum lowlat_fault fault_of(__u32 status)
{
	switch (status) {
	case LOWLAT_WC_LOC_LEN_ERR:
		return LOWLAT_FAULT_TOO_LONG;
	case LOWLAT_WC_REM_INV_REQ_ERR:
	case LOWLAT_WC_REM_OP_ERR:
		return LOWLAT_FAULT_REFUSED;
	case LOWLAT_WC_RETRY_EXC_ERR:
		return LOWLAT_FAULT_UNANSWERED;
	default:
		return LOWLAT_FAULT_OTHER;
	}
}

/* A fault flushes both queues, so the completion that names its cause may not be read first. */
void lowlat_note_fault(struct lowlat_engine *engine, struct lowlat_completion_error error)
{
	__u64 packed = (__u64)error.vendor_error << 32 | error.status;

	if (error.status && error.status != LOWLAT_WC_WR_FLUSH_ERR)
		lowlat_store(&engine->completion_error, packed);
	if (engine->fault <= LOWLAT_FAULT_OTHER)
		lowlat_store(&engine->fault, fault_of(error.status));
	engine->faulted = true;
}

bool lowlat_engine_read_completion_error(const struct lowlat_engine *engine,
					 struct lowlat_completion_error *error)
{
	__u64 packed = lowlat_load(&engine->completion_error);

	*error = (struct lowlat_completion_error){ packed, packed >> 32 };
	return packed;
}

static void finish_all(struct lowlat_tx_ring *tx)
{
	tx->pinned = 0;
	tx->finished = tx->posted;
	tx_finish(tx, tx->next);
}

/* Each store to a client's line can cost a miss, so a run of one worker's pins makes only one. */
static void unpin_completed(struct lowlat_engine *engine)
{
	struct lowlat_pins *pins = engine->pins;
	__u32 completed = engine->nic.sq.completed;
	__u32 end = pins->oldest;

	while (end != pins->end && (__s32)(completed - pin_at(pins, end)->token) >= 0)
		end++;
	while (pins->oldest != end) {
		const struct lowlat_pin *pin = pin_at(pins, pins->oldest++);
		struct lowlat_tx_ring *tx = &engine->workers[pin->worker].tx;
		const struct lowlat_pin *next = pin_at(pins, pins->oldest);

		if (!--tx->pinned) {
			finish_all(tx);
		} else if (pins->oldest == end || next->worker != pin->worker) {
			tx->finished = pin->posted;
			tx_finish(tx, pin->cursor);
		}
	}
}

bool lowlat_reap_sends(struct lowlat_engine *engine)
{
	struct reaped reaped = nic_poll_sends(&engine->nic);

	if (unlikely(reaped.error.status))
		lowlat_note_fault(engine, reaped.error);
	if (reaped.sends)
		unpin_completed(engine);
	return reaped.sends;
}

void lowlat_fail_unposted(struct lowlat_engine *engine, struct lowlat_tx_ring *tx, __u32 first,
			  __u32 count)
{
	struct lowlat_pins *pins = engine->pins;
	__u32 posted = engine->nic.sq.posted;

	tx_mark_failed(tx, first, count);
	for (; tx->pinned && (__s32)(pin_at(pins, pins->end - 1)->token - posted) > 0; pins->end--)
		tx->pinned--;
}

void lowlat_fail_pinned(struct lowlat_engine *engine)
{
	struct lowlat_worker *worker;

	for_each_worker(worker, engine, engine->everyone) {
		struct lowlat_tx_ring *tx = &worker->tx;

		if (!tx->pinned)
			continue;
		fail_sends(engine, tx, tx->done, tx->posted - tx->finished);
		finish_all(tx);
		engine->pins->oldest = engine->pins->end;
	}
}
