/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* /dev/lowlat: the operations that pass memory or descriptors. All need CAP_NET_ADMIN. */
#ifndef LOWLAT_ABI_IOCTL_H
#define LOWLAT_ABI_IOCTL_H

#include <linux/ioctl.h>
#include <lowlat/abi/channel.h>

#define LOWLAT_DEVICE_PATH	"/dev/lowlat"

struct lowlat_ioc_version {
	__u32 abi_version;
	__u32 reserved;
	char release[32];
};

struct lowlat_ioc_measure {
	struct lowlat_settings settings;
	__aligned_u64 memory_size;	/* out */
	__aligned_u64 memory_left;	/* out: how much more may be pinned */
};

/* A memfd sealed with F_SEAL_SHRINK, F_SEAL_GROW and F_SEAL_SEAL, and the caller's mapping. */
struct lowlat_ioc_memory {
	__aligned_u64 address;
	__s32 fd;
	__u32 reserved;
};

struct lowlat_ioc_create {
	char name[LOWLAT_NAME_SIZE];
	char device[LOWLAT_DEVICE_SIZE];	/* empty: none, or none yet */
	struct lowlat_settings settings;
	struct lowlat_ioc_memory memory;
	__aligned_u64 note;			/* see LOWLAT_A_NOTE */
	__u32 note_size;
	__u32 port;
};

/* Gives a channel a device if it has none, and fresh memory if the memfd is not its own. */
struct lowlat_ioc_bind {
	char name[LOWLAT_NAME_SIZE];
	char device[LOWLAT_DEVICE_SIZE];	/* empty: leave as it is */
	struct lowlat_ioc_memory memory;
	__u32 port;
	__u32 reserved;
};

struct lowlat_ioc_get_memory {
	char name[LOWLAT_NAME_SIZE];
};

struct lowlat_ioc_attach {
	char name[LOWLAT_NAME_SIZE];
	struct lowlat_holder holder;
	struct lowlat_ioc_memory memory;	/* the channel's own, mapped anew */
	__u32 flags;				/* LOWLAT_ATTACH_* */
	union {
		__u32 reserved;
		__u32 worker;			/* 0 on a channel that has only one */
	};
};

struct lowlat_ioc_tap {
	char name[LOWLAT_NAME_SIZE];
	__u32 snap_length;
	__u32 reserved;
};

/*
 * GET_MEMORY returns the memfd, ATTACH the lease, and TAP a file that is both the tap's memory and
 * its lease. ATTACH and BIND fail with EUCLEAN when the channel's memfd no longer shows the pinned
 * pages; bind fresh memory then.
 */
#define LOWLAT_IOC_TYPE		0xb9
#define LOWLAT_IOC_VERSION	_IOR(LOWLAT_IOC_TYPE, 0x40, struct lowlat_ioc_version)
#define LOWLAT_IOC_MEASURE	_IOWR(LOWLAT_IOC_TYPE, 0x41, struct lowlat_ioc_measure)
#define LOWLAT_IOC_CREATE	_IOW(LOWLAT_IOC_TYPE, 0x42, struct lowlat_ioc_create)
#define LOWLAT_IOC_BIND		_IOW(LOWLAT_IOC_TYPE, 0x43, struct lowlat_ioc_bind)
#define LOWLAT_IOC_GET_MEMORY	_IOW(LOWLAT_IOC_TYPE, 0x44, struct lowlat_ioc_get_memory)
#define LOWLAT_IOC_ATTACH	_IOW(LOWLAT_IOC_TYPE, 0x45, struct lowlat_ioc_attach)
#define LOWLAT_IOC_TAP		_IOW(LOWLAT_IOC_TYPE, 0x46, struct lowlat_ioc_tap)

#endif
