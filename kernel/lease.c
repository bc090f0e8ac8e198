// SPDX-License-Identifier: GPL-2.0
#include <linux/anon_inodes.h>
#include <linux/file.h>
#include <linux/module.h>
#include <linux/poll.h>
#include <lowlat/abi/attach.h>

#include "lease.h"

/* Reads and writes behave as an eventfd's do, so that a client need not know the engine. */
static ssize_t lease_read(struct file *file, char __user *buffer, size_t size, loff_t *position)
{
	struct lowlat_client *client = file->private_data;
	u64 one = 1;

	if (size < sizeof(one))
		return -EINVAL;
	/* Pairs with lowlat_lifecycle_remove(). */
	if (smp_load_acquire(&client->channel->life.removed))
		return 0;
	if (!xchg(&client->notified, 0))
		return -EAGAIN;
	return copy_to_user(buffer, &one, sizeof(one)) ? -EFAULT : sizeof(one);
}

static ssize_t lease_write(struct file *file, const char __user *buffer, size_t size,
			   loff_t *position)
{
	struct lowlat_client *client = file->private_data;

	if (size != sizeof(u64))
		return -EINVAL;
	lowlat_poller_wake(&client->channel->member);
	return size;
}

static __poll_t lease_poll(struct file *file, poll_table *table)
{
	struct lowlat_client *client = file->private_data;

	poll_wait(file, &client->sleepers, table);
	if (READ_ONCE(client->channel->life.removed))
		return EPOLLIN | EPOLLHUP;
	return READ_ONCE(client->notified) ? EPOLLIN : 0;
}

static int lease_release(struct inode *inode, struct file *file)
{
	struct lowlat_client *client = file->private_data;
	struct lowlat_channel *channel = client->channel;

	lowlat_channel_do_for_client(channel, client - channel->clients,
				     lowlat_lifecycle_try_detach);
	lowlat_channel_put(channel);
	return 0;
}

static const struct file_operations lease_operations = {
	.owner = THIS_MODULE,
	.read = lease_read,
	.write = lease_write,
	.poll = lease_poll,
	.release = lease_release,
};

int lowlat_lease_issue(struct lowlat_channel *channel, const struct lowlat_ioc_attach *request)
{
	struct lowlat_client *client;
	struct file *file;
	int fd;

	fd = lowlat_lifecycle_check_attach(&channel->life, request->worker, request->flags) ?:
	     lowlat_memory_verify(channel->memory, &request->memory);
	if (fd)
		return fd;

	fd = get_unused_fd_flags(O_CLOEXEC);
	if (fd < 0)
		return fd;
	client = &channel->clients[request->worker];
	file = anon_inode_getfile("[lowlat]", &lease_operations, client, O_RDWR | O_NONBLOCK);
	if (IS_ERR(file)) {
		put_unused_fd(fd);
		return PTR_ERR(file);
	}

	kref_get(&channel->references);
	client->holder = request->holder;
	WRITE_ONCE(client->notified, 0);
	lowlat_lifecycle_attach(&channel->life, request->worker, request->flags);
	fd_install(fd, file);
	return fd;
}
