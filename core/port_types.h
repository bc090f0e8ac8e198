/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* What passes between core/ and a port on the rc and ud wires. */
#ifndef LOWLAT_CORE_PORT_TYPES_H
#define LOWLAT_CORE_PORT_TYPES_H

#include <lowlat/abi/memory.h>
#include <lowlat/abi/netlink.h>

#define LOWLAT_LANDING_PARTS	3

/* An rc sender asks a slow reader again every 0.64 ms, and gives a silent one 8 times 134 ms. */
#define LOWLAT_RC_RNR_TIMER	12
#define LOWLAT_RC_RNR_FOR_EVER	7
#define LOWLAT_RC_TIMEOUT	15
#define LOWLAT_RC_RETRIES	7

/* No peer may read, but with none Soft-RoCE writes through a null pointer for a FLUSH packet. */
#define LOWLAT_RC_RESPONDER_RESOURCES	1

/* Where one receive goes, in this order, all in the channel's memory. */
struct lowlat_landing {
	__u8 *grh;			/* LOWLAT_GRH_SIZE bytes, or NULL */
	__u8 *payload;
	__u32 size;
	__u8 *spill;			/* LOWLAT_MAX_DATAGRAM bytes, or NULL */
};

struct lowlat_arrival {
	__u32 length;			/* with the GRH */
	__u32 immediate;
	__u32 qpn;			/* the sender's */
	__u32 has_immediate;
};

#endif
