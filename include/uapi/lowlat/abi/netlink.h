/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The generic netlink family. Its commands and its events need CAP_NET_ADMIN. */
#ifndef LOWLAT_ABI_NETLINK_H
#define LOWLAT_ABI_NETLINK_H

#include <lowlat/abi/channel.h>

#define LOWLAT_GENL_NAME	"lowlat"
#define LOWLAT_GENL_EVENTS	"events"

enum lowlat_command {
	LOWLAT_CMD_UNSPEC,
	LOWLAT_CMD_GET,			/* NAME, or a dump of every channel */
	LOWLAT_CMD_REMOVE,		/* NAME */
	LOWLAT_CMD_CONNECT,		/* NAME, PATH; without PATH it disconnects */
	LOWLAT_CMD_SET_NOTE,		/* NAME, NOTE */
	LOWLAT_CMD_STATE_EVENT,		/* NAME, STATE, GENERATION */
	LOWLAT_CMD_DEVICE_EVENT,	/* an RDMA device or one of its ports changed */
	LOWLAT_CMD_SET_ROUTE,		/* NAME, PATH: how a ud channel reaches one address */
	LOWLAT_CMD_JOIN,		/* NAME, ADDRESS: a group, until the device goes */
	LOWLAT_CMD_ROUTE_EVENT,		/* NAME: a send waits for a route; see WANTED */
	LOWLAT_CMD_SET_PACKET_SIZES,	/* NAME, PACKET_SIZES; the queue pair is left alone */
	LOWLAT_CMD_GET_DESTINATIONS,	/* NAME, of a ud channel; the reply has DESTINATIONS */
	LOWLAT_CMD_SET_FALLBACK,	/* NAME, FALLBACK; without FALLBACK there is none */
	LOWLAT_CMD_SET_STANDBY,		/* NAME, and STANDBY if one waits for the channel */
	LOWLAT_CMD_VACANCY_EVENT,	/* NAME: the holder has gone, and a standby waits */
	LOWLAT_CMD_RETUNE,		/* NAME, SETTINGS: batch, cpu and times may differ */
	LOWLAT_CMD_GET_MISSES,		/* NAME; the reply has MISSES */
	LOWLAT_CMD_START_RUN,		/* NAME: forget misses and worst cases */
};

enum lowlat_attribute {
	LOWLAT_A_UNSPEC,
	LOWLAT_A_PAD,
	LOWLAT_A_NAME,			/* string */
	LOWLAT_A_STATE,			/* u32, enum lowlat_state */
	LOWLAT_A_GENERATION,		/* u32 */
	LOWLAT_A_SETTINGS,		/* struct lowlat_settings */
	LOWLAT_A_NOTE,			/* bytes that the module keeps for the next lowlatd */
	LOWLAT_A_STRIDE,		/* u32 */
	LOWLAT_A_MEMORY_SIZE,		/* u64 */
	LOWLAT_A_DEVICE,		/* string; this and the next three only with a device */
	LOWLAT_A_QPN,			/* u32 */
	LOWLAT_A_RKEY,			/* u32; this and the next only on hsb */
	LOWLAT_A_BASE,			/* u64, the peer's address of RX slot 0 */
	LOWLAT_A_PATH,			/* struct lowlat_path; only when connected */
	LOWLAT_A_HOLDER,		/* struct lowlat_holder; of the first attached worker */
	LOWLAT_A_COUNTERS,		/* nested u64, enum lowlat_counter */
	LOWLAT_A_HISTOGRAM,		/* struct lowlat_bucket[], those not empty, ascending */
	LOWLAT_A_WORST,			/* struct lowlat_worst[], longest first */
	LOWLAT_A_ADDRESS,		/* struct lowlat_address */
	LOWLAT_A_WANTED,		/* struct lowlat_address; only while a send waits for it */
	LOWLAT_A_GROUPS,		/* u32: how many are joined */
	LOWLAT_A_FAULT,			/* u32, enum lowlat_fault: what ended an rc connection */
	LOWLAT_A_DATAPATH,		/* struct lowlat_datapath; only with a device */
	LOWLAT_A_COMPLETION_ERROR,	/* struct lowlat_completion_error; only after one */
	LOWLAT_A_PACKET_SIZES,		/* struct lowlat_packet_sizes */
	LOWLAT_A_DESTINATIONS,		/* struct lowlat_address[], those that have a route */
	LOWLAT_A_FALLBACK,		/* struct lowlat_fallback */
	LOWLAT_A_STANDBY,		/* flag */
	LOWLAT_A_MISSES,		/* struct lowlat_miss[], in no order */
	LOWLAT_A_WORKERS,		/* struct lowlat_worker_report[]; only with several */
	__LOWLAT_A_COUNT,
};

#define LOWLAT_A_MAX (__LOWLAT_A_COUNT - 1)

enum lowlat_fault {
	LOWLAT_FAULT_NONE,
	LOWLAT_FAULT_OTHER,
	LOWLAT_FAULT_TOO_LONG,		/* a message did not fit our slot */
	LOWLAT_FAULT_REFUSED,		/* the peer could not take a message */
	LOWLAT_FAULT_UNANSWERED,
};

/* The latest completion that failed, other than by a flush. */
struct lowlat_completion_error {
	__u32 status;			/* enum ibv_wc_status */
	__u32 vendor_error;
};

/*
 * How a channel drives its NIC: through verbs, or on the direct path, where the engine reads and
 * writes a ConnectX's queues itself.
 *
 * "obstacle" is the errno value that kept an hsb channel on verbs. With LOWLAT_SETTING_DIRECT_ON,
 * creating or binding the channel fails with the same value:
 *
 *   EMEDIUMTYPE  the device is not a ConnectX's PCI function
 *   ERFKILL      the module parameter "direct" is off
 *   ENOPKG       the module lowlat_mlx5 is not available
 *   ENOSR        the queues could not be made; "cause" is the driver's errno value
 *   ECOMM        messages on a scratch queue pair did not come back whole
 *
 * If that last happens while the link is down, nothing has been learnt. Then, unless the settings
 * ask for verbs, creating or binding fails with ENETDOWN, and should be tried again later.
 */
struct lowlat_datapath {
	__u32 direct;			/* 1 or 0 */
	__u32 obstacle;			/* 0 if direct, or if the settings ask for verbs */
	__u32 cause;
	__u32 blueflame_tried;		/* test writes; 0 if BlueFlame was not tested */
	__u32 blueflame_arrived;	/* those that the NIC took without reading memory */
	__u32 reserved[3];
};

/* A counter that is left out is unknown. */
enum lowlat_counter {
	LOWLAT_C_UNSPEC,
	LOWLAT_C_PAD,
	LOWLAT_C_RX_MESSAGES,
	LOWLAT_C_RX_BYTES,
	LOWLAT_C_RX_LOST,
	LOWLAT_C_RX_DROPPED,
	LOWLAT_C_RX_OVERRUN,
	LOWLAT_C_RX_RESYNCS,
	LOWLAT_C_RX_INVALID,
	LOWLAT_C_TX_MESSAGES,
	LOWLAT_C_TX_BYTES,
	LOWLAT_C_TX_FAILED,
	LOWLAT_C_QP_RESETS,
	LOWLAT_C_BUDGET_MISSES,
	LOWLAT_C_BACKLOG,
	LOWLAT_C_LAST_MESSAGE_AGE_NS,
	LOWLAT_C_LONGEST_STALL_NS,
	LOWLAT_C_TURNAROUND_SUM_NS,
	LOWLAT_C_EMPTY_TURNS,
	LOWLAT_C_EMPTY_TURNS_NS,
	LOWLAT_C_RX_ABANDONED,
	LOWLAT_C_TX_FALLBACKS,
	LOWLAT_C_TX_LATE_DROPPED,
	LOWLAT_C_LAST_TAKEOVER_NS,
	LOWLAT_C_MISSES_POLLER,		/* these five name the causes of BUDGET_MISSES */
	LOWLAT_C_MISSES_DECODER,
	LOWLAT_C_MISSES_RING_FULL,
	LOWLAT_C_MISSES_NO_APPLICATION,
	LOWLAT_C_MISSES_INVALID,
	__LOWLAT_C_COUNT,
};

#define LOWLAT_C_MAX (__LOWLAT_C_COUNT - 1)

/* Everything that an engine needs to reach a peer, already resolved. */
struct lowlat_path {
	__u8 local_gid[16];
	__u8 peer_gid[16];
	__u8 peer_mac[6];
	__u8 hop_limit;
	__u8 traffic_class;
	__u32 gid_index;
	__u32 mtu;			/* in bytes */
	__u32 peer_qpn;			/* 0: a ud channel with no peer of its own */
	__u32 peer_psn;
	__u32 local_psn;		/* in a route: a random number */
	__u32 qkey;
	__u32 reserved[4];		/* zero */
};

/* How many turnarounds took from low_ns to high_ns, both included. */
struct lowlat_bucket {
	__aligned_u64 low_ns;
	__aligned_u64 high_ns;
	__aligned_u64 count;
};

/* One stall: messages that missed the budget together. The shares are of the slowest. */
struct lowlat_miss {
	__aligned_u64 id;		/* from 1, in the order of the stalls */
	__aligned_u64 at_ns;		/* CLOCK_MONOTONIC */
	__aligned_u64 count;
	__aligned_u64 poller_ns;
	__aligned_u64 decoder_ns;
	__u32 frame;			/* the first; lost and dropped ones are numbered too */
	__u32 cause;			/* a LOWLAT_C_MISSES_* */
};

/* One worker's shares of the counters of the same names. */
struct lowlat_worker_counters {
	__aligned_u64 rx_messages;
	__aligned_u64 rx_dropped;	/* only frames that were steered to it */
	__aligned_u64 rx_overrun;
	__aligned_u64 rx_abandoned;
	__aligned_u64 tx_messages;	/* without fallbacks */
	__aligned_u64 tx_late_dropped;
	__aligned_u64 budget_misses;	/* only of frames that it was given */
};

enum lowlat_worker_state {
	LOWLAT_WORKER_FREE,
	LOWLAT_WORKER_ATTACHED,
	LOWLAT_WORKER_VACANT,		/* its client has gone, and a standby is to follow */
};

struct lowlat_worker_report {
	__u32 state;			/* enum lowlat_worker_state */
	__u32 backlog;
	__aligned_u64 header_offset;	/* as in struct lowlat_seat */
	struct lowlat_holder holder;	/* if it is attached */
	struct lowlat_worker_counters counters;
};

struct lowlat_worst {
	__aligned_u64 turnaround_ns;
	__aligned_u64 at_ns;		/* CLOCK_MONOTONIC */
};

#endif
