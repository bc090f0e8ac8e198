/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* On hsb and ud: what becomes of the messages that a departed client had not finished. */
#ifndef LOWLAT_CORE_HANDOVER_H
#define LOWLAT_CORE_HANDOVER_H

#include "core/wire/deadline.h"

/* Counts them, and notes the gap for the next client. */
void lowlat_abandon_messages(struct lowlat_engine *engine, struct lowlat_worker *worker);

/*
 * On hsb: packs them against the head of the ring, in their order, to be published again. Those
 * that are overrun, or have had the fallback, are abandoned.
 */
void lowlat_hand_over_frames(struct lowlat_engine *engine, struct lowlat_worker *worker);

#endif
