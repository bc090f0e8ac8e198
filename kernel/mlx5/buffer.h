/* SPDX-License-Identifier: GPL-2.0 */
/* Memory for queues: contiguous to the CPU, and a list of pages to the NIC. */
#ifndef LOWLAT_MLX5_BUFFER_H
#define LOWLAT_MLX5_BUFFER_H

#include <linux/dma-mapping.h>

struct lowlat_mlx5_buffer {
	struct device *device;
	void *memory;
	dma_addr_t *pages;
	u32 page_count;
};

/* The memory is zeroed. A buffer that is zeroed, or that failed to allocate, may be freed. */
int lowlat_mlx5_buffer_allocate(struct lowlat_mlx5_buffer *buffer, struct device *device,
				size_t size);
void lowlat_mlx5_buffer_free(struct lowlat_mlx5_buffer *buffer);

/*
 * Allocates a zeroed firmware command of @size bytes, followed by the buffer's pages, and adds
 * those to @size. Free it with kvfree().
 */
void *lowlat_mlx5_command_with_pages(const struct lowlat_mlx5_buffer *buffer, size_t *size);

#endif
