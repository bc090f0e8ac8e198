/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * On rc, the sends of a client that has detached. A slow peer may hold them up for ever, and only
 * ending the connection could call them back. So they keep the TX ring until they complete.
 */
#ifndef LOWLAT_CORE_DEPARTED_H
#define LOWLAT_CORE_DEPARTED_H

#include "core/wire/sends.h"

/* In a delivery's flags, during a detach: the client sent this message on from its RX slot. */
#define FORWARDED	(1U << 30)	/* and that send has completed */
#define PINNED		(1U << 31)	/* and that send still reads the slot */

void lowlat_let_sends_outlive_client(struct lowlat_engine *engine);

/* Takes back the slots of those that have completed and, after the last, the TX ring. */
void lowlat_follow_departed(struct lowlat_engine *engine);

#endif
