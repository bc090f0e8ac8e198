/* SPDX-License-Identifier: GPL-2.0 */
/* A channel's memfd: checked, pinned, and mapped for the poller. */
#ifndef LOWLAT_MEMORY_H
#define LOWLAT_MEMORY_H

#include <lowlat/abi/ioctl.h>

struct lowlat_memory {
	struct file *file;
	struct page **pages;
	unsigned long page_count;
	unsigned long charged_pages;
	void *base;
};

/* All run under lowlat_lock; those with a @source, in the process that maps it. */
struct lowlat_memory *lowlat_memory_pin(const struct lowlat_ioc_memory *source, u64 size,
					const struct lowlat_memory *replaced);
void lowlat_memory_free(struct lowlat_memory *memory);
unsigned long lowlat_memory_pages_left(void);
bool lowlat_memory_is(const struct lowlat_memory *memory, const struct lowlat_ioc_memory *source);

/* Returns -EUCLEAN if the file no longer shows the pinned pages: someone punched a hole. */
int lowlat_memory_verify(const struct lowlat_memory *memory,
			 const struct lowlat_ioc_memory *source);

#endif
