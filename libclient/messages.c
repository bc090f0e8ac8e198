// SPDX-License-Identifier: MIT
// The ring's operations, with waiting, kicks and checks of their arguments.
#include "channel.h"

#include <errno.h>
#include <poll.h>
#include <time.h>
#include <unistd.h>

// Keeps a call's usual path free of saved registers and a stack frame.
#define APART static __attribute__((noinline))

enum {
    NS_PER_SECOND = 1000000000,
    LOOKS_PER_SPIN = 64,
    LOOKS_PER_OWN_TURN = 128,
    MOST_TRIES_TO_PARK = 1024,
    SPINS_PER_CLOCK_READ = 4,
    NS_BEFORE_DOUBT = NS_PER_SECOND / 5
};

// The clock is read only once a wait has begun, and never for LOWLAT_FOREVER.
struct wait {
    int64_t timeout_ns;
    int64_t started_at;
    unsigned spins;
};

static int64_t remaining_ns(struct wait *wait) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    int64_t now = time.tv_sec * NS_PER_SECOND + time.tv_nsec;
    if (wait->started_at == 0)
        wait->started_at = now;
    return wait->timeout_ns - (now - wait->started_at);
}

static bool is_removed(const struct lowlat_channel *channel) {
    return lowlat_shared_load(&channel->ring.status->state) == LOWLAT_STATE_REMOVED;
}

static int fail_removed(const struct lowlat_channel *channel) {
    return lowlat_fail(ENODEV, "channel '%s' was removed", channel->name);
}

// If this fails the engine is gone, which the next wait reports.
APART int kick(const struct lowlat_channel *channel) {
    static const uint64_t one = 1;
    (void)!write(channel->fds[LOWLAT_FD_KICK], &one, sizeof(one));
    return 0;
}

// Returns 0, so that a call can end with it.
static inline int kick_if_wanted(const struct lowlat_channel *channel, uint32_t done) {
    return lowlat_ring_must_kick(&channel->ring, done) ? kick(channel) : 0;
}

// Returns 0 too.
static inline int start_sends(const struct lowlat_channel *channel, uint32_t done) {
    return channel->engine ? channel->engine->send(channel->engine) : kick_if_wanted(channel, done);
}

static inline void take_own_turn(const struct lowlat_channel *channel) {
    if (channel->engine)
        channel->engine->turn(channel->engine, 0);
}

static void kick_if_forwards_ended(const struct lowlat_channel *channel, uint32_t before) {
    if (channel->ring.forwarding != before)
        kick_if_wanted(channel, LOWLAT_KICK_ON_RELEASE);
}

// This releases a forwarded message whose send is done, which a sleeping poller may be waiting for.
APART void reclaim(struct lowlat_channel *channel) {
    uint32_t before = channel->ring.forwarding;
    take_own_turn(channel);
    lowlat_ring_reclaim(&channel->ring);
    kick_if_forwards_ended(channel, before);
}

static inline void finish_forwards(struct lowlat_channel *channel) {
    if (channel->ring.forwarding != 0)
        reclaim(channel);
}

// Under a flood an engine never parks. Each of its turns may bring one of the events.
static bool park_own_engine(struct lowlat_channel *channel, uint32_t events) {
    for (unsigned tries = 0; tries < MOST_TRIES_TO_PARK; tries++) {
        bool parked = channel->engine->park(channel->engine);
        if (!lowlat_ring_arm(&channel->ring, events))
            return false;
        if (parked)
            return true;
    }
    return false;
}

// Returns 1 if there is no need to sleep.
static int arm(struct lowlat_channel *channel, uint32_t events) {
    uint64_t notifications = 0;

    if (!channel->engine &&
        read(channel->fds[LOWLAT_FD_NOTIFY], &notifications, sizeof(notifications)) == 0)
        return fail_removed(channel);
    if (channel->ring.forwarding)
        events |= LOWLAT_WAIT_TX;
    if (channel->engine ? !park_own_engine(channel, events)
                        : !lowlat_ring_arm(&channel->ring, events))
        return 1;
    return is_removed(channel) ? fail_removed(channel) : 0;
}

static int sleep_once(struct lowlat_channel *channel, struct wait *wait, uint32_t events) {
    struct pollfd notify = {.fd = lowlat_fd(channel), .events = POLLIN};
    int64_t left = wait->timeout_ns < 0 ? 1 : remaining_ns(wait);
    const struct timespec limit = {.tv_sec = left / NS_PER_SECOND, .tv_nsec = left % NS_PER_SECOND};

    if (left <= 0)
        return -ETIMEDOUT;
    int result = arm(channel, events);
    if (result == 0 && ppoll(&notify, 1, wait->timeout_ns < 0 ? NULL : &limit, NULL) < 0) {
        int number = errno;
        return lowlat_fail(number, "waiting on channel '%s': %m", channel->name);
    }
    return result < 0 ? result : 0;
}

// Only the descriptor shows it, so that is asked only after a long silence. The coarse clock costs
// a few nanoseconds.
static bool engine_has_died(struct lowlat_channel *channel) {
    struct pollfd notify = {.fd = channel->fds[LOWLAT_FD_NOTIFY]};
    struct timespec time;

    clock_gettime(CLOCK_MONOTONIC_COARSE, &time);
    int64_t now = time.tv_sec * NS_PER_SECOND + time.tv_nsec;
    if (channel->silent_since == 0)
        channel->silent_since = now;
    if (now - channel->silent_since < NS_BEFORE_DOUBT)
        return false;
    if (poll(&notify, 1, 0) > 0)
        return true;
    channel->silent_since = now;
    return false;
}

// Returns 0 to try again. The spin has no pause instruction, which would add to every latency.
static inline int keep_waiting(struct lowlat_channel *channel, struct wait *wait, uint32_t events) {
    if (is_removed(channel) || (channel->mortal_engine && engine_has_died(channel)))
        return fail_removed(channel);
    if (wait->timeout_ns == 0)
        return -ETIMEDOUT;
    if (channel->sleeps)
        return sleep_once(channel, wait, events);
    if (wait->timeout_ns < 0 || wait->spins++ % SPINS_PER_CLOCK_READ != 0)
        return 0;
    return remaining_ns(wait) > 0 ? 0 : -ETIMEDOUT;
}

static int wait_for_sends(struct lowlat_channel *channel, struct wait *wait) {
    if (channel->ring.tx_done == channel->ring.tx_next)
        return lowlat_fail(
            ENOBUFS, "all %u slots of channel '%s' are %s", channel->ring.slots, channel->name,
            channel->ring.shared_slots ? "claimed or hold an unreleased message" : "claimed");
    int result = keep_waiting(channel, wait, LOWLAT_WAIT_TX);
    if (result == -ETIMEDOUT)
        return lowlat_fail(ETIMEDOUT, "timed out with %u sends waiting on channel '%s'",
                           channel->ring.tx_next - channel->ring.tx_done, channel->name);
    return result;
}

// A copy that no store can alias, and from which the compiler can drop the other descriptor form.
static inline struct lowlat_ring untagged_copy(const struct lowlat_channel *channel) {
    struct lowlat_ring ring = channel->ring;
    ring.tagged = false;
    return ring;
}

APART int take_tagged(struct lowlat_channel *channel, struct lowlat_message *messages,
                      size_t most) {
    size_t count = 0;

    while (count < most && lowlat_ring_receive(&channel->ring, &messages[count]))
        count++;
    return (int)count;
}

static inline int take(struct lowlat_channel *channel, struct lowlat_message *messages,
                       size_t most) {
    struct lowlat_ring ring = untagged_copy(channel);
    size_t count = 0;

    while (count < most && lowlat_ring_receive(&ring, &messages[count]))
        count++;
    channel->ring.rx_next = ring.rx_next;
    return (int)count;
}

APART int take_many(struct lowlat_channel *channel, struct lowlat_message *messages, size_t most) {
    return take(channel, messages, most);
}

// Where the next message's payload will probably be, if that is not in its descriptor's first line.
static inline const void *next_payload(const struct lowlat_channel *channel) {
    const struct lowlat_ring *ring = &channel->ring;
    const uint8_t *cell = (const uint8_t *)lowlat_ring_rx_cell(ring, ring->rx_next);

    if (ring->tagged && ring->slot_size <= ring->inline_room)
        return cell + ring->cell_size - 1;
    return channel->slots_in_turn ? ring->rx_slots + (size_t)channel->next_slot * ring->stride
                                  : cell;
}

// Most of a wait is spent here. Asking for the payload too lets the two misses overlap.
static inline bool look_for_message(const struct lowlat_ring *ring, const void *payload,
                                    unsigned looks) {
    const uint32_t *published = &lowlat_ring_rx_cell(ring, ring->rx_next)->sequence;
    uint32_t wanted = ring->rx_next;

    while (lowlat_shared_load(published) != wanted) { // (A)
        __builtin_prefetch(payload);
        if (--looks == 0)
            return false;
    }
    return true;
}

static inline bool turn_for_message(const struct lowlat_channel *channel, bool spins) {
    if (lowlat_ring_is_published(&channel->ring))
        return true;
    channel->engine->turn(channel->engine, spins ? LOOKS_PER_OWN_TURN : 0);
    return lowlat_ring_is_published(&channel->ring);
}

int lowlat_receive(struct lowlat_channel *channel, struct lowlat_message *messages, size_t most,
                   int64_t timeout_ns) {
    unsigned looks = timeout_ns == 0 || channel->sleeps ? 1 : LOOKS_PER_SPIN;
    struct wait wait = {.timeout_ns = timeout_ns};

    if (most == 0)
        return 0;
    finish_forwards(channel);
    while (channel->engine ? !turn_for_message(channel, looks != 1)
                           : !look_for_message(&channel->ring, next_payload(channel), looks)) {
        int result = keep_waiting(channel, &wait, LOWLAT_WAIT_RX);
        // A message may have come just before the channel went.
        if (result != 0 && !lowlat_ring_can_receive(&channel->ring))
            return result == -ETIMEDOUT ? 0 : result;
        finish_forwards(channel);
    }
    channel->silent_since = 0;
    int count = channel->ring.tagged ? take_tagged(channel, messages, most)
                : most == 1          ? take(channel, messages, 1)
                                     : take_many(channel, messages, most);
    if (channel->slots_in_turn && count != 0) {
        uint32_t next = messages[count - 1].slot + 1;
        channel->next_slot = next < channel->slots ? next : 0;
    }
    return count;
}

int lowlat_overrun(const struct lowlat_channel *channel, const struct lowlat_message *message) {
    // Nobody has polled while the caller read the message.
    if (channel->engine) {
        lowlat_acquire_fence(); // those reads come before the look at the CQ
        channel->engine->catch_up(channel->engine);
    }
    return lowlat_ring_overrun(&channel->ring, message->sequence);
}

int lowlat_release(struct lowlat_channel *channel, const struct lowlat_message *messages,
                   size_t count) {
    struct lowlat_ring ring = channel->ring; // which no store can alias
    const struct lowlat_message *stranger = NULL;

    for (size_t i = 0; i < count; i++) {
        if (lowlat_ring_holds(&ring, messages[i].sequence))
            lowlat_ring_release(&ring, messages[i].sequence);
        else
            stranger = &messages[i];
    }
    channel->ring.rx_released = ring.rx_released;
    channel->ring.free_count = ring.free_count;
    kick_if_wanted(channel, LOWLAT_KICK_ON_RELEASE);
    return stranger ? lowlat_fail_not_held(stranger) : 0;
}

APART int wait_and_claim(struct lowlat_channel *channel, const struct lowlat_message *request,
                         struct lowlat_buffer *buffer, int64_t timeout_ns) {
    struct wait wait = {.timeout_ns = timeout_ns};

    for (reclaim(channel); !lowlat_ring_has_buffer(&channel->ring); reclaim(channel)) {
        int result = wait_for_sends(channel, &wait);
        if (result != 0)
            return result;
    }
    lowlat_ring_take_buffer(&channel->ring, request, buffer);
    return 0;
}

int lowlat_claim(struct lowlat_channel *channel, const struct lowlat_message *request,
                 struct lowlat_buffer *buffer, int64_t timeout_ns) {
    if (!lowlat_ring_has_buffer(&channel->ring))
        return wait_and_claim(channel, request, buffer, timeout_ns);
    lowlat_ring_take_buffer(&channel->ring, request, buffer);
    return 0;
}

static inline bool may_send(const struct lowlat_channel *channel,
                            const struct lowlat_buffer *buffer) {
    return buffer->data &&
           buffer->length <= lowlat_shared_load(&channel->ring.status->largest_send);
}

static int refuse_send(const struct lowlat_channel *channel, const struct lowlat_buffer *buffer) {
    if (!buffer->data)
        return lowlat_fail_not_claimed();
    if (buffer->length <= channel->ring.slot_size)
        return lowlat_fail(EMSGSIZE,
                           "%u bytes do not fit the %u-byte path MTU of channel '%s'; a link MTU "
                           "of 4200 allows 4096",
                           buffer->length, lowlat_shared_load(&channel->ring.status->largest_send),
                           channel->name);
    return lowlat_fail(EMSGSIZE, "%u bytes do not fit the %u-byte slots of channel '%s'",
                       buffer->length, channel->ring.slot_size, channel->name);
}

APART int send_all(struct lowlat_channel *channel, struct lowlat_buffer *buffers, size_t count) {
    if (count == 0)
        return 0;
    for (size_t i = 0; i < count; i++)
        if (!may_send(channel, &buffers[i]))
            return refuse_send(channel, &buffers[i]);
    lowlat_ring_send_all(&channel->ring, buffers, (uint32_t)count);
    for (size_t i = 0; i < count; i++) {
        buffers[i].data = NULL;
        buffers[i].sequence = channel->ring.tx_next - (uint32_t)(count - i);
    }
    return start_sends(channel, LOWLAT_KICK_ON_SEND);
}

int lowlat_send(struct lowlat_channel *channel, struct lowlat_buffer *buffers, size_t count) {
    if (count != 1 || channel->ring.tagged || !may_send(channel, buffers))
        return send_all(channel, buffers, count);

    struct lowlat_ring ring = untagged_copy(channel);
    lowlat_ring_send(&ring, buffers);
    buffers->data = NULL;
    buffers->sequence = channel->ring.tx_next++;
    channel->ring.claimed--;
    return start_sends(channel, LOWLAT_KICK_ON_SEND);
}

void lowlat_discard(struct lowlat_channel *channel, struct lowlat_buffer *buffer) {
    if (buffer->data)
        lowlat_ring_discard(&channel->ring, buffer);
    buffer->data = NULL;
}

// An event loop may not arm again until it is woken, and only a later call can release the message.
APART void wake_loop_for_forward(struct lowlat_channel *channel) {
    channel->loop_ignores_sends = false;
    // If the send is done already, the poller still sees the ticket: it is hot, or kicked next.
    lowlat_ring_arm(&channel->ring, LOWLAT_WAIT_RX | LOWLAT_WAIT_TX);
}

int lowlat_forward(struct lowlat_channel *channel, const struct lowlat_message *message,
                   int64_t timeout_ns) {
    struct wait wait = {.timeout_ns = timeout_ns};

    if (!lowlat_ring_holds(&channel->ring, message->sequence))
        return lowlat_fail_not_held(message);
    for (;;) {
        uint32_t before = channel->ring.forwarding;
        if (lowlat_ring_forward(&channel->ring, message))
            break;
        kick_if_forwards_ended(channel, before);
        take_own_turn(channel);
        int result = wait_for_sends(channel, &wait);
        if (result != 0)
            return result;
    }
    if (channel->loop_ignores_sends && channel->ring.forwarding != 0)
        wake_loop_for_forward(channel);
    return start_sends(channel, LOWLAT_KICK_ON_SEND | LOWLAT_KICK_ON_RELEASE);
}

int lowlat_flush(struct lowlat_channel *channel, int64_t timeout_ns) {
    struct wait wait = {.timeout_ns = timeout_ns};
    struct lowlat_ring *ring = &channel->ring;

    for (reclaim(channel); ring->tx_done != ring->tx_next; reclaim(channel)) {
        int result = wait_for_sends(channel, &wait);
        if (result != 0)
            return result;
    }

    uint32_t failed =
        lowlat_shared_load(&ring->tx_progress->tx_failed) - channel->failures_reported;
    channel->failures_reported += failed;
    if (failed == 0)
        return 0;
    return lowlat_fail(
        EIO, "%u sends on channel '%s' may not have arrived; see: lowlatctl channel show %s",
        failed, channel->name, channel->name);
}

// A mark stays until another send fails at its place or it expires, so it can be laps old.
static bool next_unconfirmed(const struct lowlat_channel *channel, uint32_t *number) {
    const struct lowlat_ring *ring = &channel->ring;
    uint32_t span = ring->tx_done - channel->listed_until;
    uint32_t nearest = span;

    if (span > ring->tx_next - channel->listed_until)
        return false;
    for (uint32_t i = 0; i <= ring->mask && i < nearest; i++) {
        uint32_t place = (channel->listed_until + i) & ring->mask;
        uint32_t mark = lowlat_shared_load(&channel->failure_marks[place]);
        if ((mark & ring->mask) == place && mark - channel->listed_until < nearest)
            nearest = mark - channel->listed_until;
    }
    *number = channel->listed_until + nearest;
    return nearest != span;
}

int lowlat_unconfirmed(struct lowlat_channel *channel, uint32_t *numbers, size_t most) {
    size_t count = 0;

    reclaim(channel);
    for (uint32_t number = channel->listed_until; count < most; count++) {
        if (!next_unconfirmed(channel, &number)) {
            channel->listed_until = number;
            break;
        }
        numbers[count] = number++;
        channel->listed_until = number;
    }
    return (int)count;
}

int lowlat_fd(const struct lowlat_channel *channel) {
    return channel->engine ? channel->engine->fd : channel->fds[LOWLAT_FD_NOTIFY];
}

int lowlat_arm(struct lowlat_channel *channel, unsigned events) {
    if (events == 0 || events & ~(LOWLAT_WAIT_RX | LOWLAT_WAIT_TX))
        return lowlat_fail(EINVAL, "unknown events %#x for lowlat_arm()", events);

    struct lowlat_ring *ring = &channel->ring;
    finish_forwards(channel);
    if (events & LOWLAT_WAIT_TX && !lowlat_ring_has_buffer(ring))
        reclaim(channel);
    while (!(events & LOWLAT_WAIT_TX && lowlat_ring_has_buffer(ring))) {
        uint32_t done = ring->tx_done;
        int result = arm(channel, events);

        channel->loop_ignores_sends = !(events & LOWLAT_WAIT_TX) && ring->forwarding == 0;
        if (result != 1 || (events & LOWLAT_WAIT_RX && lowlat_ring_can_receive(ring)))
            return result;
        // A send has finished meanwhile, which need not be what the caller asked for.
        reclaim(channel);
        if (ring->tx_done == done)
            break; // the shared cursor makes no sense
    }
    return 1;
}
