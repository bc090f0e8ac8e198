// SPDX-License-Identifier: GPL-2.0
#include <linux/file.h>
#include <linux/hugetlb.h>
#include <linux/magic.h>
#include <linux/mm.h>
#include <linux/module.h>
#include <linux/shmem_fs.h>
#include <linux/sizes.h>
#include <linux/vmalloc.h>

#include "main.h"
#include "memory.h"

#define REQUIRED_SEALS	(F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL)
#define PAGES_AT_ONCE	64UL

static unsigned int max_pinned_mib;
module_param(max_pinned_mib, uint, 0644);
MODULE_PARM_DESC(max_pinned_mib, "Most memory for all channels, in MiB (0: a quarter of RAM)");

static unsigned long total_charged_pages;

unsigned long lowlat_memory_pages_left(void)
{
	unsigned long mib = READ_ONCE(max_pinned_mib);
	unsigned long allowed = mib ? mib << (20 - PAGE_SHIFT) : totalram_pages() / 4;

	return allowed - min(allowed, total_charged_pages);
}

static unsigned int seals_of(struct file *file)
{
	struct inode *inode = file_inode(file);

	if (!S_ISREG(inode->i_mode))
		return 0;
	if (IS_ENABLED(CONFIG_SHMEM) && inode->i_sb->s_magic == TMPFS_MAGIC)
		return SHMEM_I(inode)->seals;
#ifdef CONFIG_HUGETLBFS
	if (inode->i_sb->s_magic == HUGETLBFS_MAGIC)
		return HUGETLBFS_I(inode)->seals;
#endif
	return 0;
}

static bool caller_maps(const struct lowlat_memory *memory, const struct lowlat_ioc_memory *source)
{
	struct vm_area_struct *vma;
	bool maps;

	mmap_read_lock(current->mm);
	vma = vma_lookup(current->mm, source->address);
	maps = vma && vma->vm_file == memory->file && vma->vm_flags & VM_SHARED &&
	       vma->vm_start == source->address && !vma->vm_pgoff &&
	       vma_pages(vma) >= memory->page_count;
	mmap_read_unlock(current->mm);
	return maps && !source->reserved;
}

static int pin_pages(struct lowlat_memory *memory, unsigned long address)
{
	unsigned long done = 0;

	while (done < memory->page_count) {
		int pinned = pin_user_pages_fast(address + (done << PAGE_SHIFT),
						 min(memory->page_count - done, PAGES_AT_ONCE),
						 FOLL_WRITE | FOLL_LONGTERM, memory->pages + done);

		if (pinned <= 0) {
			unpin_user_pages(memory->pages, done);
			return pinned ?: -EFAULT;
		}
		done += pinned;
		cond_resched();
	}
	return 0;
}

static int check_file(struct lowlat_memory *memory, const struct lowlat_ioc_memory *source,
		      const struct lowlat_memory *replaced)
{
	/* A replacement always fits, even if it is on huge pages and the old file was not. */
	unsigned long credit = replaced ? round_up(replaced->charged_pages, SZ_2M / PAGE_SIZE) : 0;

	if ((seals_of(memory->file) & REQUIRED_SEALS) != REQUIRED_SEALS)
		return -EINVAL;
	/* We hold the whole file, which huge pages round up. */
	memory->charged_pages = DIV_ROUND_UP(i_size_read(file_inode(memory->file)), PAGE_SIZE);
	if (memory->charged_pages < memory->page_count || !caller_maps(memory, source))
		return -EINVAL;
	if (memory->charged_pages > lowlat_memory_pages_left() + credit ||
	    memory->page_count > INT_MAX / sizeof(*memory->pages))
		return -EDQUOT;
	return 0;
}

struct lowlat_memory *lowlat_memory_pin(const struct lowlat_ioc_memory *source, u64 size,
					const struct lowlat_memory *replaced)
{
	struct lowlat_memory *memory = kzalloc(sizeof(*memory), GFP_KERNEL);
	int err = -EBADF;

	lockdep_assert_held(&lowlat_lock);
	if (!memory)
		return ERR_PTR(-ENOMEM);
	memory->page_count = size >> PAGE_SHIFT;
	memory->file = fget(source->fd);
	if (!memory->file)
		goto free_memory;
	err = check_file(memory, source, replaced);
	if (err)
		goto put_file;

	memory->pages = kvcalloc(memory->page_count, sizeof(*memory->pages), GFP_KERNEL);
	err = memory->pages ? pin_pages(memory, source->address) : -ENOMEM;
	if (err)
		goto free_pages;
	memory->base = vmap(memory->pages, memory->page_count, VM_MAP, PAGE_KERNEL);
	if (!memory->base) {
		err = -ENOMEM;
		goto unpin;
	}

	total_charged_pages += memory->charged_pages;
	atomic_inc(&lowlat_live_objects);
	return memory;

unpin:
	unpin_user_pages(memory->pages, memory->page_count);
free_pages:
	kvfree(memory->pages);
put_file:
	fput(memory->file);
free_memory:
	kfree(memory);
	return ERR_PTR(err);
}

void lowlat_memory_free(struct lowlat_memory *memory)
{
	lockdep_assert_held(&lowlat_lock);
	vunmap(memory->base);
	unpin_user_pages_dirty_lock(memory->pages, memory->page_count, true);
	kvfree(memory->pages);
	fput(memory->file);
	total_charged_pages -= memory->charged_pages;
	kfree(memory);
	atomic_dec(&lowlat_live_objects);
}

bool lowlat_memory_is(const struct lowlat_memory *memory, const struct lowlat_ioc_memory *source)
{
	struct file *file = fget(source->fd);
	bool same = file == memory->file;

	if (file)
		fput(file);
	return same;
}

/* It takes no page fault, which would wait for a client that is slow to finish its hole. */
int lowlat_memory_verify(const struct lowlat_memory *memory, const struct lowlat_ioc_memory *source)
{
	unsigned long i;

	if (!caller_maps(memory, source))
		return -EINVAL;
	for (i = 0; i < memory->page_count; i++) {
		if (READ_ONCE(page_folio(memory->pages[i])->mapping) != memory->file->f_mapping)
			return -EUCLEAN;
		if (!(i % PAGES_AT_ONCE))
			cond_resched();
	}
	return 0;
}
