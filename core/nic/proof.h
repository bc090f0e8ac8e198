/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Tries the direct path on a scratch queue pair, before a channel is trusted to it. */
#ifndef LOWLAT_CORE_PROOF_H
#define LOWLAT_CORE_PROOF_H

#include "core/nic/nic.h"

#define LOWLAT_PROOF_RECEIVES	LOWLAT_REPOST_BATCH
#define LOWLAT_PROOF_BYTES	1024

/* LOWLAT_PROOF_BYTES that the NIC may read and write, at @address under @lkey. */
struct lowlat_proof_buffer {
	__u8 *memory;
	__u64 address;
	__u32 lkey;
};

/*
 * @scratch has a UC queue pair with LOWLAT_PROOF_RECEIVES as its depth. That is in RTS, connected
 * to itself, and allows remote writes. Returns false if a message that it sends itself does not
 * come back whole. Otherwise it fills in the BlueFlame counts of @datapath.
 *
 * It sleeps while it waits, for about a second at most. A NIC may carry nothing without a link, so
 * then it gives up soon, and the caller should try again when there is one.
 */
bool lowlat_connectx_prove(struct lowlat_nic *scratch, struct lowlat_os *os, bool has_link,
			   const struct lowlat_proof_buffer *buffer,
			   struct lowlat_datapath *datapath);

#endif
