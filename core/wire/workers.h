/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * Which worker gets a frame, and which workers a turn looks at. A frame is "in hand" from its
 * delivery until its worker answers or releases it.
 */
#ifndef LOWLAT_CORE_WORKERS_H
#define LOWLAT_CORE_WORKERS_H

#include "core/wire/sends.h"

/* The set of workers that a frame may go to: the one that its bytes name, or else everyone. */
__u64 lowlat_takers_of(const struct lowlat_engine *engine, const __u8 *payload, __u32 length);

/* The one of @takers that gets the next frame, or NULL if none is there and has room. */
struct lowlat_worker *lowlat_choose_worker(struct lowlat_engine *engine, __u64 takers);

/*
 * After a turn. The next looks only at the workers that have a frame in hand or a send waiting, and
 * at one other in rotation. So idle workers do not lengthen a turn.
 */
void lowlat_narrow_watch(struct lowlat_engine *engine);

#endif
