// SPDX-License-Identifier: MIT
// Opening and closing a channel.
#include "adopt.h"
#include "channel.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

enum { REPLY_TIMEOUT_SECONDS = 30 };

// NOLINTBEGIN(*-non-const-global-variables): fork() is global
static LIST_HEAD(, lowlat_channel) open_channels;
static pthread_mutex_t open_channels_lock = PTHREAD_MUTEX_INITIALIZER;
static int holder_cancel_state;
// NOLINTEND(*-non-const-global-variables)

// The holder calls close(), where a cancelled thread would die with the lock.
static void lock_channels(void) {
    pthread_mutex_lock(&open_channels_lock);
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &holder_cancel_state);
}

static void unlock_channels(void) {
    pthread_setcancelstate(holder_cancel_state, NULL);
    pthread_mutex_unlock(&open_channels_lock);
}

static void close_descriptors(struct lowlat_channel *channel) {
    for (int i = 0; i < LOWLAT_FD_COUNT; i++) {
        if (channel->fds[i] >= 0)
            close(channel->fds[i]);
        channel->fds[i] = -1;
    }
}

// A child that kept the lease would keep the channel busy after its parent had gone.
static void disown_in_child(void) {
    struct lowlat_channel *channel = NULL;
    LIST_FOREACH(channel, &open_channels, open_channels) {
        close_descriptors(channel);
        channel->memory = NULL;
    }
    unlock_channels();
}

__attribute__((constructor)) static void follow_forks(void) {
    pthread_atfork(lock_channels, unlock_channels, disown_in_child);
}

static int fail_with_errno(const char *what) {
    int number = errno;
    return lowlat_fail(number, "%s: %m", what);
}

static int connect_to_daemon(int socket_fd) {
    const char *directory = secure_getenv("LOWLAT_RUN_DIR");
    const struct timeval timeout = {.tv_sec = REPLY_TIMEOUT_SECONDS};
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    char *path = address.sun_path;

    if (!directory || !*directory)
        directory = LOWLAT_RUN_DIRECTORY;
    if (snprintf(path, sizeof(address.sun_path), "%s/%s", directory, LOWLAT_ATTACH_SOCKET) >=
        (int)sizeof(address.sun_path))
        return lowlat_fail(ENAMETOOLONG, "LOWLAT_RUN_DIR is too long for a socket: %s", directory);

    (void)setsockopt(socket_fd, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof(timeout));
    (void)setsockopt(socket_fd, SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof(timeout));
    if (TEMP_FAILURE_RETRY(connect(socket_fd, (struct sockaddr *)&address, sizeof(address))) == 0)
        return 0;
    if (errno != ENOENT && errno != ECONNREFUSED)
        return fail_with_errno(path);
    return lowlat_fail(ECONNREFUSED,
                       "lowlatd is not running (nothing listens on %s); "
                       "start it with: sudo systemctl start lowlatd",
                       path);
}

// In a program whose standard output is closed, printf() must not write to the channel's memory.
static int copy_above_standard_streams(int fd) {
    return fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
}

// Keeps the descriptors that this version knows, and closes any that a later one added.
static void take_descriptors(struct lowlat_channel *channel, struct msghdr *message) {
    struct cmsghdr *control = CMSG_FIRSTHDR(message);

    if (!control || control->cmsg_level != SOL_SOCKET || control->cmsg_type != SCM_RIGHTS)
        return;
    for (size_t i = 0; CMSG_LEN((i + 1) * sizeof(int)) <= control->cmsg_len; i++) {
        int fd = -1;
        memcpy(&fd, CMSG_DATA(control) + i * sizeof(int), sizeof(int));
        if (i < LOWLAT_FD_COUNT)
            channel->fds[i] = fd > STDERR_FILENO ? fd : copy_above_standard_streams(fd);
        if (i >= LOWLAT_FD_COUNT || fd <= STDERR_FILENO)
            close(fd);
    }
}

static int read_reply(struct lowlat_channel *channel, int socket_fd) {
    struct lowlat_attach_reply reply = {0};
    struct iovec vector = {.iov_base = &reply, .iov_len = sizeof(reply)};
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(channel->fds))];
    struct msghdr message = {.msg_iov = &vector,
                             .msg_iovlen = 1,
                             .msg_control = control,
                             .msg_controllen = sizeof(control)};

    // The wait comes first, so that fork() is held up only while the descriptors are unrecorded.
    // If lowlatd left our request unread, one call reports a reset, and the reply still waits.
    ssize_t size = 0;
    do
        size = recv(socket_fd, NULL, 0, MSG_PEEK);
    while (size < 0 && (errno == EINTR || errno == ECONNRESET));
    if (size < 0)
        return fail_with_errno("lowlatd did not answer");
    lock_channels();
    do
        size = recvmsg(socket_fd, &message, MSG_CMSG_CLOEXEC | MSG_DONTWAIT);
    while (size < 0 && errno == ECONNRESET);
    if (size >= 0)
        take_descriptors(channel, &message);
    unlock_channels();
    if (size < 0)
        return fail_with_errno("lowlatd did not answer");
    if ((size_t)size < sizeof(reply) || reply.magic != LOWLAT_ATTACH_MAGIC)
        return lowlat_fail(EPROTO, "lowlatd hung up without an answer; see: journalctl -u lowlatd");
    if (reply.error)
        return lowlat_fail((int)reply.error, "%.*s", (int)sizeof(reply.message), reply.message);
    for (int i = 0; i < LOWLAT_FD_COUNT; i++)
        if (channel->fds[i] < 0)
            return lowlat_fail(EMFILE, "the channel's descriptors did not arrive; see: ulimit -n");
    return 0;
}

static int request_attach(struct lowlat_channel *channel, unsigned flags) {
    struct lowlat_attach_request request = {
        .magic = LOWLAT_ATTACH_MAGIC,
        .abi_version = LOWLAT_ABI_VERSION,
        .flags = lowlat_attach_flags(flags),
    };
    int socket_fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);

    if (socket_fd < 0)
        return fail_with_errno("cannot make a socket");
    memcpy(request.name, channel->name, sizeof(request.name));

    int result = connect_to_daemon(socket_fd);
    // A lowlatd that turns a client away may have answered, and hung up, before this.
    if (result == 0 &&
        TEMP_FAILURE_RETRY(send(socket_fd, &request, sizeof(request), MSG_NOSIGNAL)) < 0 &&
        errno != EPIPE)
        result = fail_with_errno("cannot write to lowlatd");
    if (result == 0)
        result = read_reply(channel, socket_fd);
    close(socket_fd);
    return result;
}

// What the ring itself has no use for.
static void find_other_parts(struct lowlat_channel *channel) {
    const struct lowlat_ring_pair *pair = lowlat_ring_pair_of(channel->memory);
    uint8_t *base = channel->memory;

    channel->listed_until = pair->tx_first;
    channel->failure_marks = (const uint32_t *)(base + pair->tx_marks_offset);
    channel->metadata_offset = pair->metadata_offset;
    if (pair->rx_envelopes_offset != 0) {
        channel->envelopes = (const struct lowlat_rx_envelope *)(base + pair->rx_envelopes_offset);
        channel->addresses = (struct lowlat_address *)(base + pair->tx_addresses_offset);
    }
}

static int map_rings(struct lowlat_channel *channel) {
    int fd = channel->fds[LOWLAT_FD_MEMORY];
    struct stat status;

    if (fstat(fd, &status) != 0)
        return fail_with_errno("cannot size the channel's memory");
    // Populated, so that no message pays for a page fault.
    void *memory = mmap(NULL, (size_t)status.st_size, PROT_READ | PROT_WRITE,
                        MAP_SHARED | MAP_POPULATE, fd, 0);
    if (memory == MAP_FAILED)
        return fail_with_errno("cannot map the channel's memory");
    channel->memory = memory;
    channel->memory_size = (size_t)status.st_size;
    // A mapping cannot be revoked, so a child must not carry it past our lease.
    if (madvise(memory, channel->memory_size, MADV_DONTFORK) != 0)
        return fail_with_errno("cannot keep the channel's memory from child processes");

    const struct lowlat_header *header = memory;
    if (!lowlat_ring_understands(memory))
        return lowlat_fail(EPROTONOSUPPORT,
                           "channel '%s' needs a newer libclient (ABI %u, descriptor format %u, "
                           "required features %#x)",
                           channel->name, header->abi_version, header->descriptor_format,
                           header->required_features);

    size_t scratch_size = lowlat_ring_scratch_words(memory) * sizeof(uint32_t);
    channel->scratch = malloc(scratch_size);
    if (!channel->scratch)
        return lowlat_fail(ENOMEM, "out of memory");
    explicit_bzero(channel->scratch, scratch_size); // unlike calloc(), it faults the pages in
    channel->wire = header->wire;
    channel->mortal_engine = (header->optional_features & LOWLAT_OPTIONAL_MORTAL) != 0;
    lowlat_ring_init(&channel->ring, memory, channel->scratch);
    channel->slots_in_turn = header->wire == LOWLAT_WIRE_HSB && channel->ring.slot_size > 32;
    find_other_parts(channel);
    return 0;
}

static int copy_descriptors(struct lowlat_channel *channel, const int *fds) {
    for (int i = 0; i < LOWLAT_FD_COUNT; i++) {
        channel->fds[i] = copy_above_standard_streams(fds[i]);
        if (channel->fds[i] < 0)
            return fail_with_errno("cannot copy the channel's descriptors");
    }
    return 0;
}

// With no `fds`, it asks lowlatd for them.
int lowlat_adopt(const char *name, unsigned flags, const int fds[LOWLAT_FD_COUNT],
                 struct lowlat_channel **channel) {
    *channel = NULL;
    if (flags & ~(LOWLAT_SLEEP | LOWLAT_KEEP_HOT | LOWLAT_DEVICE))
        return lowlat_fail(EINVAL, "unknown flags %#x for lowlat_open()", flags);
    if (!name || !*name || strlen(name) >= LOWLAT_NAME_SIZE)
        return lowlat_fail(EINVAL, "a channel's name has 1 to %d characters", LOWLAT_NAME_SIZE - 1);

    struct lowlat_channel *opened = calloc(1, sizeof(*opened));
    if (!opened)
        return lowlat_fail(ENOMEM, "out of memory");
    for (int i = 0; i < LOWLAT_FD_COUNT; i++)
        opened->fds[i] = -1;
    memcpy(opened->name, name, strlen(name) + 1);
    opened->sleeps = (flags & LOWLAT_SLEEP) != 0;
    lock_channels();
    LIST_INSERT_HEAD(&open_channels, opened, open_channels);
    unlock_channels();

    int result = fds ? 0 : request_attach(opened, flags);
    // A child would keep the mapping if it were forked before that is marked as ours alone.
    lock_channels();
    if (fds)
        result = copy_descriptors(opened, fds);
    if (result == 0)
        result = map_rings(opened);
    unlock_channels();
    if (result == 0)
        *channel = opened;
    else
        lowlat_close(opened);
    return result;
}

int lowlat_open(const char *name, unsigned flags, struct lowlat_channel **channel) {
    return lowlat_adopt(name, flags, NULL, channel);
}

void lowlat_close(struct lowlat_channel *channel) {
    if (!channel)
        return;
    if (channel->memory)
        munmap(channel->memory, channel->memory_size);
    // Together, or a child that was forked between the two would keep the lease.
    lock_channels();
    close_descriptors(channel);
    LIST_REMOVE(channel, open_channels);
    unlock_channels();
    free(channel->scratch);
    free(channel);
}

void *lowlat_memory(const struct lowlat_channel *channel, size_t *size) {
    *size = channel->memory_size;
    return channel->memory;
}

void lowlat_get_info(const struct lowlat_channel *channel, struct lowlat_info *info) {
    memset(info, 0, sizeof(*info));
    info->state = lowlat_shared_load(&channel->ring.status->state);
    info->generation = lowlat_shared_load(&channel->ring.status->generation);
    info->metadata = channel->metadata_offset != 0;
    info->wire = channel->wire;
    info->slots = channel->ring.slots;
    info->slot_size = channel->ring.slot_size;
    info->largest_send = lowlat_shared_load(&channel->ring.status->largest_send);
}
