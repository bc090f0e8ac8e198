// SPDX-License-Identifier: GPL-2.0
#include <linux/anon_inodes.h>
#include <linux/file.h>
#include <linux/mm.h>
#include <linux/module.h>
#include <linux/poll.h>
#include <linux/vmalloc.h>

#include "core/wire/tap.h"
#include "tap.h"

struct recorder {
	struct lowlat_channel *channel;
	void *memory;
	struct lowlat_tap tap;
};

/* The file is open read-only, so only a private mapping could ever become writable. */
static int tap_mmap(struct file *file, struct vm_area_struct *vma)
{
	struct recorder *recorder = file->private_data;

	if (vma->vm_flags & VM_MAYWRITE)
		return -EPERM;
	return remap_vmalloc_range(vma, recorder->memory, vma->vm_pgoff);
}

/* Nothing is woken: a recorder looks every few milliseconds anyway. */
static __poll_t tap_poll(struct file *file, poll_table *table)
{
	struct recorder *recorder = file->private_data;

	return READ_ONCE(recorder->channel->life.removed) ? EPOLLHUP : 0;
}

static bool end_tap(struct lowlat_lifecycle *life, u32 index)
{
	lowlat_lifecycle_set_tap(life, NULL);
	return true;
}

static void free_recorder(struct recorder *recorder)
{
	vfree(recorder->memory);
	kvfree(recorder);
}

/* Every mapping holds the file, so none is left. */
static int tap_release(struct inode *inode, struct file *file)
{
	struct recorder *recorder = file->private_data;

	lowlat_channel_do_for_client(recorder->channel, 0, end_tap);
	lowlat_channel_put(recorder->channel);
	free_recorder(recorder);
	return 0;
}

static const struct file_operations tap_operations = {
	.owner = THIS_MODULE,
	.mmap = tap_mmap,
	.poll = tap_poll,
	.release = tap_release,
};

int lowlat_tap_open(struct lowlat_channel *channel, const struct lowlat_ioc_tap *request)
{
	const struct lowlat_settings *settings = &channel->engine.settings;
	u64 size = lowlat_tap_size(settings, request->snap_length);
	struct recorder *recorder;
	struct file *file;
	int fd;

	if (!size || request->reserved)
		return -EINVAL;
	if (channel->engine.tap)
		return -EBUSY;
	recorder = kvzalloc(sizeof(*recorder), GFP_KERNEL);
	if (!recorder)
		return -ENOMEM;
	recorder->channel = channel;
	recorder->memory = vmalloc_user(size);
	fd = recorder->memory ? get_unused_fd_flags(O_CLOEXEC) : -ENOMEM;
	if (fd < 0)
		goto free;
	file = anon_inode_getfile("[lowlat-tap]", &tap_operations, recorder, O_RDONLY);
	if (IS_ERR(file)) {
		put_unused_fd(fd);
		fd = PTR_ERR(file);
		goto free;
	}

	kref_get(&channel->references);
	lowlat_tap_init(&recorder->tap, recorder->memory, settings, request->snap_length);
	lowlat_lifecycle_set_tap(&channel->life, &recorder->tap);
	fd_install(fd, file);
	return fd;

free:
	free_recorder(recorder);
	return fd;
}
