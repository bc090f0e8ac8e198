// SPDX-License-Identifier: MIT
// Opening and closing a channel.
#include "adopt.h"
#include "channel.h"

#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

// NOLINTBEGIN(*-non-const-global-variables): fork() is global
static LIST_HEAD(, lowlat_channel) open_channels;
static pthread_mutex_t open_channels_lock = PTHREAD_MUTEX_INITIALIZER;
static int holder_cancel_state;
// NOLINTEND(*-non-const-global-variables)

// The holder calls close(), where a cancelled thread would die with the lock.
void lowlat_lock_channels(void) {
    pthread_mutex_lock(&open_channels_lock);
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &holder_cancel_state);
}

void lowlat_unlock_channels(void) {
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
        if (channel->asking_fd >= 0)
            close(channel->asking_fd);
        channel->asking_fd = -1;
        channel->memory = NULL;
        channel->engine = NULL; // whose queue pair is the parent's to destroy
    }
    lowlat_unlock_channels();
}

__attribute__((constructor)) static void follow_forks(void) {
    pthread_atfork(lowlat_lock_channels, lowlat_unlock_channels, disown_in_child);
}

// What the ring itself has no use for.
static void find_other_parts(struct lowlat_channel *channel) {
    const struct lowlat_ring_pair *pair = lowlat_ring_pair_of(channel->memory);
    uint8_t *base = channel->memory;

    channel->slots = channel->wire == LOWLAT_WIRE_HSB ? pair->rx_slots : pair->slots;
    channel->listed_until = pair->tx_first;
    channel->failure_marks = (const uint32_t *)(base + pair->tx_marks_offset);
    channel->metadata_offset = pair->metadata_offset;
    if (pair->rx_envelopes_offset != 0) {
        channel->envelopes = (const struct lowlat_rx_envelope *)(base + pair->rx_envelopes_offset);
        channel->addresses = (struct lowlat_address *)(base + pair->tx_addresses_offset);
    }
}

static int map_memory(struct lowlat_channel *channel) {
    int fd = channel->fds[LOWLAT_FD_MEMORY];
    struct stat status;

    if (fstat(fd, &status) != 0)
        return lowlat_fail_with_errno("cannot size the channel's memory");
    // Populated, so that no message pays for a page fault.
    void *memory = mmap(NULL, (size_t)status.st_size, PROT_READ | PROT_WRITE,
                        MAP_SHARED | MAP_POPULATE, fd, 0);
    if (memory == MAP_FAILED)
        return lowlat_fail_with_errno("cannot map the channel's memory");
    // A file on huge pages cannot be mapped from just any page.
    channel->memory = (uint8_t *)memory + channel->seat.header_offset;
    channel->memory_size = (size_t)status.st_size - channel->seat.header_offset;
    // A mapping cannot be revoked, so a child must not carry it past our lease.
    if (madvise(memory, (size_t)status.st_size, MADV_DONTFORK) != 0)
        return lowlat_fail_with_errno("cannot keep the channel's memory from child processes");
    return 0;
}

static int open_rings(struct lowlat_channel *channel) {
    void *memory = channel->memory;
    const struct lowlat_header *header = memory;

    if (!lowlat_ring_understands_with(memory, channel->engine ? LOWLAT_REQUIRED_OWN_ENGINE : 0))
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
    if (channel->engine) {
        channel->ring.release = channel->engine->release;
        channel->mortal_engine = false;
    }
    return 0;
}

static int copy_descriptors(struct lowlat_channel *channel, const int *fds) {
    for (int i = 0; i < LOWLAT_FD_COUNT; i++) {
        channel->fds[i] = lowlat_copy_above_standard_streams(fds[i]);
        if (channel->fds[i] < 0)
            return lowlat_fail_with_errno("cannot copy the channel's descriptors");
    }
    return 0;
}

static int use_engine(struct lowlat_channel *channel, struct lowlat_own_engine *engine) {
    lowlat_lock_channels();
    channel->engine = engine;
    channel->memory = engine->memory;
    channel->memory_size = engine->memory_size;
    lowlat_unlock_channels();
    return open_rings(channel);
}

// The library stays loaded, as do rdma-core's providers behind it.
static int start_engine(struct lowlat_channel *channel) {
    char message[LOWLAT_ATTACH_MESSAGE_SIZE] = "";
    struct lowlat_own_engine *engine = NULL;
    void *library = dlopen(LOWLAT_ENGINE_LIBRARY, RTLD_NOW | RTLD_LOCAL);
    lowlat_start_engine *start =
        library ? (lowlat_start_engine *)dlsym(library, LOWLAT_ENGINE_ENTRY) : NULL;

    if (!start)
        return lowlat_fail(ELIBACC,
                           "channel '%s' is on the application engine; install liblowlat-engine1 "
                           "and rdma-core: %s",
                           channel->name, dlerror()); // NOLINT(concurrency-mt-unsafe): glibc's is
    int error = start(channel->name, channel->fds, &engine, message);
    return error ? lowlat_fail(error, "%s", message) : use_engine(channel, engine);
}

// With no `fds`, it asks lowlatd for them.
static int connect_rings(struct lowlat_channel *channel, unsigned flags, const int *fds) {
    uint32_t features = 0;
    struct lowlat_tap_request request = {.attach.flags =
                                             lowlat_attach_flags(flags) |
                                             (flags & LOWLAT_STANDBY ? LOWLAT_ATTACH_STANDBY : 0)};
    int result = fds ? 0 : lowlat_request_attach(channel, &request, &features);

    if (result == 0 && features & LOWLAT_FEATURE_OWN_ENGINE)
        return start_engine(channel);
    // A child would keep the mapping if it were forked before that is marked as ours alone.
    lowlat_lock_channels();
    if (fds)
        result = copy_descriptors(channel, fds);
    if (result == 0)
        result = map_memory(channel);
    lowlat_unlock_channels();
    return result == 0 ? open_rings(channel) : result;
}

int lowlat_adopt(const char *name, unsigned flags, const int fds[LOWLAT_FD_COUNT],
                 const struct lowlat_seat *seat, struct lowlat_own_engine *engine,
                 struct lowlat_channel **channel) {
    *channel = NULL;
    if (flags & ~(LOWLAT_SLEEP | LOWLAT_KEEP_HOT | LOWLAT_DEVICE | LOWLAT_STANDBY))
        return lowlat_fail(EINVAL, "unknown flags %#x for lowlat_open()", flags);
    if (!name || !*name || strlen(name) >= LOWLAT_NAME_SIZE)
        return lowlat_fail(EINVAL, "a channel's name has 1 to %d characters", LOWLAT_NAME_SIZE - 1);

    struct lowlat_channel *opened = calloc(1, sizeof(*opened));
    if (!opened)
        return lowlat_fail(ENOMEM, "out of memory");
    for (int i = 0; i < LOWLAT_FD_COUNT; i++)
        opened->fds[i] = -1;
    opened->asking_fd = -1;
    opened->seat = seat ? *seat : (struct lowlat_seat){.workers = 1};
    memcpy(opened->name, name, strlen(name) + 1);
    opened->sleeps = (flags & LOWLAT_SLEEP) != 0;
    lowlat_lock_channels();
    LIST_INSERT_HEAD(&open_channels, opened, open_channels);
    lowlat_unlock_channels();

    int result = engine ? use_engine(opened, engine) : connect_rings(opened, flags, fds);
    if (result == 0)
        *channel = opened;
    else
        lowlat_close(opened);
    return result;
}

int lowlat_open(const char *name, unsigned flags, struct lowlat_channel **channel) {
    return lowlat_adopt(name, flags, NULL, NULL, NULL, channel);
}

void lowlat_close(struct lowlat_channel *channel) {
    if (!channel)
        return;
    if (channel->engine)
        channel->engine->close(channel->engine);
    else if (channel->memory)
        munmap((uint8_t *)channel->memory - channel->seat.header_offset,
               channel->memory_size + channel->seat.header_offset);
    // Together, or a child that was forked between the two would keep the lease.
    lowlat_lock_channels();
    close_descriptors(channel);
    LIST_REMOVE(channel, open_channels);
    lowlat_unlock_channels();
    free(channel->scratch);
    free(channel);
}

void *lowlat_memory(const struct lowlat_channel *channel, size_t *size) {
    *size = channel->memory_size;
    return channel->memory;
}

void lowlat_get_info(const struct lowlat_channel *channel, struct lowlat_info *info) {
    if (channel->engine)
        channel->engine->turn(channel->engine, 0);
    memset(info, 0, sizeof(*info));
    info->state = lowlat_shared_load(&channel->ring.status->state);
    info->generation = lowlat_shared_load(&channel->ring.status->generation);
    info->metadata = channel->metadata_offset != 0;
    info->wire = channel->wire;
    info->slots = channel->slots;
    info->worker = channel->seat.worker;
    info->workers = channel->seat.workers;
    info->tx_slots = channel->ring.slots;
    info->slot_size = channel->ring.slot_size;
    info->largest_send = lowlat_shared_load(&channel->ring.status->largest_send);
}
