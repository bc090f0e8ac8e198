// SPDX-License-Identifier: GPL-2.0
#include <linux/slab.h>
#include <linux/vmalloc.h>

#include "buffer.h"

/*
 * dma_alloc_coherent() would need up to a megabyte of contiguous RAM on a host without an IOMMU.
 * So the pages are mapped as ib_umem maps a channel's slots and user space's queues: once, and
 * never synchronised. That needs coherent DMA, as all of lowlat does.
 */
int lowlat_mlx5_buffer_allocate(struct lowlat_mlx5_buffer *buffer, struct device *device,
				size_t size)
{
	u32 wanted = DIV_ROUND_UP(size, PAGE_SIZE);

	buffer->device = device;
	buffer->pages = kcalloc(wanted, sizeof(*buffer->pages), GFP_KERNEL);
	buffer->memory = vzalloc_node(PAGE_ALIGN(size), dev_to_node(device));
	if (!buffer->pages || !buffer->memory)
		return -ENOMEM;

	while (buffer->page_count < wanted) {
		void *memory = buffer->memory + buffer->page_count * PAGE_SIZE;
		dma_addr_t address = dma_map_page(device, vmalloc_to_page(memory), 0, PAGE_SIZE,
						  DMA_BIDIRECTIONAL);

		if (dma_mapping_error(device, address))
			return -ENOMEM;
		buffer->pages[buffer->page_count++] = address;
	}
	return 0;
}

void lowlat_mlx5_buffer_free(struct lowlat_mlx5_buffer *buffer)
{
	u32 i;

	for (i = 0; i < buffer->page_count; i++)
		dma_unmap_page(buffer->device, buffer->pages[i], PAGE_SIZE, DMA_BIDIRECTIONAL);
	vfree(buffer->memory);
	kfree(buffer->pages);
}

void *lowlat_mlx5_command_with_pages(const struct lowlat_mlx5_buffer *buffer, size_t *size)
{
	size_t list_size = buffer->page_count * sizeof(__be64);
	void *command = kvzalloc(*size + list_size, GFP_KERNEL);
	__be64 *list;
	u32 i;

	if (!command)
		return NULL;
	list = command + *size;
	for (i = 0; i < buffer->page_count; i++)
		list[i] = cpu_to_be64(buffer->pages[i]);
	*size += list_size;
	return command;
}
