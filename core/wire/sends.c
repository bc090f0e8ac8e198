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

bool lowlat_reap_sends(struct lowlat_engine *engine)
{
	struct reaped reaped = nic_poll_sends(&engine->nic);
	struct lowlat_send_queue *sq = &engine->nic.sq;

	if (unlikely(reaped.error.status))
		lowlat_note_fault(engine, reaped.error);
	if (!reaped.sends)
		return false;

	if (sq->pinned > reaped.sends) {
		sq->pinned -= reaped.sends;
		/* A cursor from before the last tx_finish() must not move it back. */
		if ((__s32)(reaped.cursor - engine->tx.done) > 0) {
			sq->finished = sq->completed;
			tx_finish(&engine->tx, reaped.cursor);
		}
	} else if (sq->pinned) {
		sq->pinned = 0;
		tx_finish(&engine->tx, engine->tx.next);
	}
	return true;
}
