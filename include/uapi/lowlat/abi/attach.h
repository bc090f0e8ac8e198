/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * Attach: one request and one reply on a SOCK_SEQPACKET socket. Either may grow at its end;
 * a reader ignores what it does not know.
 */
#ifndef LOWLAT_ABI_ATTACH_H
#define LOWLAT_ABI_ATTACH_H

#include <lowlat/abi/channel.h>

#define LOWLAT_RUN_DIRECTORY		"/run/lowlat"
#define LOWLAT_ATTACH_SOCKET		"attach"
#define LOWLAT_ATTACH_MAGIC		0x74616c61U	/* "alat" */
#define LOWLAT_ATTACH_MESSAGE_SIZE	496

/* The poller does not sleep while this client is attached, so the client never kicks. */
#define LOWLAT_ATTACH_KEEP_HOT		(1U << 0)

/* The client wants LOWLAT_REQUIRED_TAGGED_WORDS. */
#define LOWLAT_ATTACH_TAGGED_WORDS	(1U << 1)

/* Those that an engine takes. */
#define LOWLAT_ATTACH_FLAGS		(LOWLAT_ATTACH_KEEP_HOT | LOWLAT_ATTACH_TAGGED_WORDS)

/* If the channel is held, lowlatd keeps the connection and replies once the holder has gone. */
#define LOWLAT_ATTACH_STANDBY		(1U << 2)

/*
 * Each asks for <lowlat/abi/feed.h>'s memory, and not for the channel. The lease polls as hung up
 * once the channel has gone.
 */
#define LOWLAT_ATTACH_TAP		(1U << 3)	/* it maps read-only */
#define LOWLAT_ATTACH_CABLE		(1U << 4)	/* the far end of a virtual NIC */

/*
 * In a request: the client can run the engine itself. In a reply: it must, and the descriptors are
 * those of <lowlat/abi/application.h>.
 */
#define LOWLAT_FEATURE_OWN_ENGINE	(1U << 0)

/* In a request: the client can be one of several workers. In a reply: it is, at the given seat. */
#define LOWLAT_FEATURE_WORKERS		(1U << 1)

struct lowlat_attach_request {
	__u32 magic;
	__u32 abi_version;
	__u32 flags;			/* an unknown flag is refused */
	union {
		__u32 reserved;
		__u32 features;		/* an unknown one is ignored */
	};
	char name[LOWLAT_NAME_SIZE];
};

struct lowlat_tap_request {
	struct lowlat_attach_request attach;
	__u32 snap_length;		/* the most bytes that are kept of a payload */
};

struct lowlat_attach_reply {
	__u32 magic;
	__u32 abi_version;
	__u32 error;			/* 0, or an errno value */
	union {
		__u32 reserved;
		__u32 features;		/* only some of the request's */
	};
	char message[LOWLAT_ATTACH_MESSAGE_SIZE];	/* for people, on an error */
};

/* Which of a channel's workers a client is. */
struct lowlat_seat {
	__u32 worker;			/* from 0 */
	__u32 workers;
	__aligned_u64 header_offset;	/* of this worker's header, in the memory; whole pages */
};

struct lowlat_worker_reply {
	struct lowlat_attach_reply attach;
	struct lowlat_seat seat;
};

/* A successful reply carries these descriptors. Several may be the same open file. */
enum lowlat_attach_fd {
	LOWLAT_FD_MEMORY,	/* map it shared */
	LOWLAT_FD_NOTIFY,	/* readable when a wait is over; a read of 8 bytes clears it */
	LOWLAT_FD_KICK,		/* write the __u64 value 1 to wake the poller */
	LOWLAT_FD_LEASE,	/* close it, and the two above, to detach */
	LOWLAT_FD_COUNT,
};

#endif
