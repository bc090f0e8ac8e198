/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The words and limits that every lowlat interface shares. */
#ifndef LOWLAT_ABI_CHANNEL_H
#define LOWLAT_ABI_CHANNEL_H

#include <linux/types.h>

/* Rises only for a change that feature bits and new attributes cannot express. */
#define LOWLAT_ABI_VERSION	1

/* Sizes of strings include the terminating NUL. */
#define LOWLAT_NAME_SIZE	64
#define LOWLAT_DEVICE_SIZE	64
#define LOWLAT_COMMAND_SIZE	16

#define LOWLAT_MAX_CHANNELS	1024
#define LOWLAT_MAX_SLOTS	65536
#define LOWLAT_MAX_HSB_SLOTS	4096
#define LOWLAT_MAX_SLOT_SIZE	(1U << 26)
#define LOWLAT_MAX_STRIDE	(1U << 27)
#define LOWLAT_MAX_DATAGRAM	4096
#define LOWLAT_MAX_PEERS	1024	/* that a ud channel remembers, each way */
#define LOWLAT_MAX_GROUPS	16
#define LOWLAT_MAX_BATCH	64
#define LOWLAT_MAX_WORKERS	64
#define LOWLAT_MAX_STEER_LENGTH	64
#define LOWLAT_MAX_SNAP_LENGTH	65000	/* with its headers, it fits an IP packet */
#define LOWLAT_MAX_NOTE_SIZE	4096

#define LOWLAT_IDLE_NEVER	(~0ULL)

enum lowlat_wire {
	LOWLAT_WIRE_HSB = 1,
	LOWLAT_WIRE_LOOP = 2,
	LOWLAT_WIRE_RC = 3,
	LOWLAT_WIRE_UD = 4,
};

enum lowlat_state {
	LOWLAT_STATE_DOWN = 0,		/* no device, or no link */
	LOWLAT_STATE_READY = 1,		/* no peer */
	LOWLAT_STATE_UP = 2,
	LOWLAT_STATE_FAILED = 3,
	LOWLAT_STATE_REMOVED = 4,	/* final */
};

#define LOWLAT_SETTING_REFLECT	(1U << 0)
#define LOWLAT_SETTING_METADATA	(1U << 1)	/* hsb: each frame ends with a metadata packet */

/* With neither, an hsb channel takes the direct path if it can, and otherwise verbs. */
#define LOWLAT_SETTING_DIRECT_ON	(1U << 2)	/* hsb: fail rather than use verbs */
#define LOWLAT_SETTING_DIRECT_OFF	(1U << 3)	/* hsb: always use verbs */

#define LOWLAT_SETTING_PAGE_NUMBERING	(1U << 4)	/* hsb: the immediate has the page alone */

/* What an engine needs to know of a channel. */
struct lowlat_settings {
	__u32 wire;
	__u32 flags;
	__u32 slots;
	__u32 slot_size;
	__u32 batch;
	__u32 cpu;
	__aligned_u64 idle_ns;
	__aligned_u64 budget_ns;	/* 0: none */
	union {
		__aligned_u64 reserved[4];	/* zero, but for the fields that follow */

		__extension__ struct {
			__u32 stride;	/* hsb: from one slot to the next; 0: the least */
			__u32 workers;	/* hsb: how many clients share the frames; 0: one */
			__aligned_u64 deadline_ns;	/* hsb: for each reply; 0: none */
			/*
			 * hsb: these bytes of a frame are a little-endian number, and the frame is
			 * for the worker of that number modulo "workers". With a length of 0, it is
			 * for the worker that has the fewest in hand.
			 */
			__u32 steer_offset;
			__u32 steer_length;
		};
	};
};

/* The most that a ConnectX takes by BlueFlame. */
#define LOWLAT_MAX_FALLBACK	236

/* What a poller sends for a frame that has no reply at its deadline. */
struct lowlat_fallback {
	/* A frame wants an answer if its little-endian number at "when_offset" matches. */
	__aligned_u64 when_mask;	/* 0: every frame does */
	__aligned_u64 when_value;
	__u32 when_offset;

	/* These bytes of the frame take the place of the payload's. */
	__u32 copy_from;
	__u32 copy_to;
	__u32 copy_length;

	__u32 length;
	__u8 payload[LOWLAT_MAX_FALLBACK];
};

/* What a Sensor Bridge puts in a packet unless it is told otherwise, and the most that it can. */
#define LOWLAT_USUAL_PACKET_SIZE	1408
#define LOWLAT_MAX_PACKET_SIZE		4096

/*
 * The payloads that an hsb peer's full packets are likely to have, from which a frame's length is
 * worked out. Each is a multiple of 128, or 0 if it is unknown.
 */
struct lowlat_packet_sizes {
	__u32 programmed;		/* what the peer is known to have been told */
	__u32 link;			/* the most that the link's MTU allows */
};

#define LOWLAT_MULTICAST_QPN	0xffffffU

/* One end of a datagram. */
struct lowlat_address {
	__u8 gid[16];			/* an IPv6 address, or ::ffff: and an IPv4 one */
	__u32 qpn;
	__u32 reserved;
};

/* The application that holds a channel, as lowlatd saw it attach. */
struct lowlat_holder {
	__u32 pid;
	__u32 uid;
	char command[LOWLAT_COMMAND_SIZE];
};

#endif
