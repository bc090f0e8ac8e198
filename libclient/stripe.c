// SPDX-License-Identifier: MIT
// Opening and closing a stripe, and waiting on one.
#include "stripe_marker.h"
#include "stripe_state.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <unistd.h>

_Static_assert(sizeof(struct lowlat_marker) == LOWLAT_STRIPE_MIN_SLOT_SIZE,
               "a slot holds a marker");

enum { NS_PER_SECOND = 1000000000, SLICE_NS = NS_PER_SECOND / 10 };

const char lowlat_was_removed[] = "was removed";
const char lowlat_was_reconnected[] = "lost its connection, and has a new one";

struct names {
    uint32_t count;
    char at[LOWLAT_STRIPE_MAX_MEMBERS][LOWLAT_NAME_SIZE];
};

static int read_names(const char *list, struct names *names) {
    for (const char *name = list ? list : "";; name++) {
        size_t length = strcspn(name, ",");

        if (length == 0 || length >= LOWLAT_NAME_SIZE)
            return lowlat_fail(EINVAL,
                               "a stripe is a list such as a,b of names that have 1 to %d "
                               "characters",
                               LOWLAT_NAME_SIZE - 1);
        if (names->count == LOWLAT_STRIPE_MAX_MEMBERS)
            return lowlat_fail(EINVAL, "a stripe has at most %d members",
                               LOWLAT_STRIPE_MAX_MEMBERS);
        char *copy = memcpy(names->at[names->count], name, length);
        for (uint32_t earlier = 0; earlier < names->count; earlier++)
            if (strcmp(names->at[earlier], copy) == 0)
                return lowlat_fail(EINVAL, "channel '%s' is in the stripe twice", copy);
        names->count++;
        name += length;
        if (*name == '\0')
            return 0;
    }
}

static int check_member(const struct lowlat_channel *channel, const struct lowlat_channel *first) {
    const struct lowlat_ring *ring = &channel->ring;

    if (channel->wire != LOWLAT_WIRE_RC)
        return lowlat_fail(EOPNOTSUPP,
                           "channel '%s' is not on the rc wire, as a stripe's members must be",
                           channel->name);
    if (ring->slot_size != first->ring.slot_size)
        return lowlat_fail(EINVAL,
                           "the members differ in slot size: channel '%s' has %u bytes, and '%s' "
                           "has %u",
                           first->name, first->ring.slot_size, channel->name, ring->slot_size);
    if (ring->slots < 2 || ring->slot_size < LOWLAT_STRIPE_MIN_SLOT_SIZE)
        return lowlat_fail(EINVAL,
                           "channel '%s' has slots = %u and slot_size = %u; a stripe's members "
                           "need at least 2 and %d",
                           channel->name, ring->slots, ring->slot_size,
                           LOWLAT_STRIPE_MIN_SLOT_SIZE);
    return 0;
}

static int add_member(struct lowlat_stripe *stripe, const char *name, unsigned flags) {
    struct lowlat_channel **channel = &stripe->members[stripe->count].channel;
    struct epoll_event readable = {.events = EPOLLIN};
    int result = lowlat_open(name, flags, channel);

    if (result != 0)
        return result;
    stripe->count++;
    if (epoll_ctl(stripe->events_fd, EPOLL_CTL_ADD, lowlat_fd(*channel), &readable) != 0)
        return lowlat_fail_with_errno("cannot watch the stripe's members");
    return check_member(*channel, stripe->members[0].channel);
}

int lowlat_stripe_open(const char *names, unsigned flags, struct lowlat_stripe **stripe) {
    struct names listed = {0};

    *stripe = NULL;
    if (flags & LOWLAT_DEVICE)
        return lowlat_fail(EINVAL, "a GPU cannot use a stripe's rings; leave out LOWLAT_DEVICE");
    int result = read_names(names, &listed);
    if (result != 0)
        return result;

    struct lowlat_stripe *opened = calloc(1, sizeof(*opened));
    if (!opened)
        return lowlat_fail(ENOMEM, "out of memory");
    opened->events_fd = epoll_create1(EPOLL_CLOEXEC);
    if (opened->events_fd < 0)
        result = lowlat_fail_with_errno("cannot make the stripe's descriptor");
    for (uint32_t place = 0; result == 0 && place < listed.count; place++)
        result = add_member(opened, listed.at[place], flags);
    if (result == 0)
        result = lowlat_prepare_to_receive(opened);
    if (result == 0)
        *stripe = opened;
    else
        lowlat_stripe_close(opened);
    return result;
}

void lowlat_stripe_close(struct lowlat_stripe *stripe) {
    if (!stripe)
        return;
    // A child of fork() has none of the members' memory.
    if (stripe->count != 0 && stripe->members[0].channel->memory) {
        lowlat_finish_sending(stripe);
        lowlat_finish_receiving(stripe);
    }
    if (stripe->events_fd >= 0)
        close(stripe->events_fd);
    // The first goes last, so that a standby that gets it finds the others free.
    while (stripe->count != 0)
        lowlat_close(stripe->members[--stripe->count].channel);
    free(stripe->held);
    free(stripe);
}

void lowlat_stripe_get_info(struct lowlat_stripe *stripe, struct lowlat_stripe_info *info) {
    *info = (struct lowlat_stripe_info){.state = LOWLAT_STATE_UP,
                                        .members = stripe->count,
                                        .slots = UINT32_MAX,
                                        .sent = stripe->out.messages,
                                        .confirmed = lowlat_count_confirmed(stripe),
                                        .received = stripe->in.messages};
    LOWLAT_EACH_MEMBER(stripe, member) {
        const struct lowlat_info own = lowlat_info_of(member);

        if (info->state == LOWLAT_STATE_UP)
            info->state = own.state;
        if (own.slots < info->slots)
            info->slots = own.slots;
        info->slot_size = own.slot_size;
    }
}

const struct lowlat_channel *lowlat_stripe_member(const struct lowlat_stripe *stripe,
                                                  size_t place) {
    return place < stripe->count ? stripe->members[place].channel : NULL;
}

const char *lowlat_connection_fault(const struct lowlat_info *info, uint32_t generation) {
    if (info->state == LOWLAT_STATE_REMOVED)
        return lowlat_was_removed;
    if (info->state == LOWLAT_STATE_DOWN)
        return "lost its device or its link";
    if (info->state != LOWLAT_STATE_UP)
        return "lost its connection";
    return info->generation != generation ? lowlat_was_reconnected : NULL;
}

int64_t lowlat_clock_ns(clockid_t clock) {
    struct timespec time;
    clock_gettime(clock, &time);
    return time.tv_sec * NS_PER_SECOND + time.tv_nsec;
}

int lowlat_wait_in_slices(struct lowlat_stripe *stripe, lowlat_attempt *attempt,
                          int64_t timeout_ns) {
    int64_t started_at = timeout_ns > 0 ? lowlat_clock_ns(CLOCK_MONOTONIC) : 0;
    int64_t left = timeout_ns < 0 ? SLICE_NS : timeout_ns;
    int result = 0;

    do {
        result = attempt(stripe, left < SLICE_NS ? left : SLICE_NS);
        if (result == -ETIMEDOUT && timeout_ns > 0)
            left = timeout_ns - (lowlat_clock_ns(CLOCK_MONOTONIC) - started_at);
    } while (result == -ETIMEDOUT && left > 0);
    return result;
}

int lowlat_stripe_fd(const struct lowlat_stripe *stripe) { return stripe->events_fd; }

// Returns 1 if one of the events has happened.
static int look_for(struct lowlat_stripe *stripe, unsigned events) {
    int result = -ETIMEDOUT;

    stripe->in.awaited = stripe->out.awaited = 0;
    if (events & LOWLAT_WAIT_RX)
        result = lowlat_find_message(stripe, 0);
    if (events & LOWLAT_WAIT_TX && result == -ETIMEDOUT)
        result = lowlat_find_room(stripe, 0);
    if (result == -ETIMEDOUT)
        return 0;
    return result == 0 ? 1 : result;
}

// The others are only cleared: a message that waits there for its turn would wake the loop at once.
static int arm_awaited_members(struct lowlat_stripe *stripe) {
    LOWLAT_EACH_MEMBER(stripe, member) {
        uint32_t bit = 1U << lowlat_place_of(stripe, member);
        unsigned events = (stripe->in.awaited & bit ? LOWLAT_WAIT_RX : 0) |
                          (stripe->out.awaited & bit ? LOWLAT_WAIT_TX : 0);
        uint64_t notifications = 0;
        int result = events ? lowlat_arm(member->channel, events) : 0;

        if (result != 0)
            return result;
        if (!events)
            (void)!read(lowlat_fd(member->channel), &notifications, sizeof(notifications));
    }
    return 0;
}

int lowlat_stripe_arm(struct lowlat_stripe *stripe, unsigned events) {
    if (events == 0 || events & ~(LOWLAT_WAIT_RX | LOWLAT_WAIT_TX))
        return lowlat_fail(EINVAL, "unknown events %#x for lowlat_stripe_arm()", events);

    int result = look_for(stripe, events);
    for (int armed = 1; result == 0 && armed == 1;) {
        armed = arm_awaited_members(stripe);
        // Arming may have cleared the notification of a failure, or of a member that came up.
        result = look_for(stripe, events);
        if (result == 0 && armed < 0)
            result = armed;
    }
    return result;
}
