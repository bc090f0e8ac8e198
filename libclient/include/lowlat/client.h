/* SPDX-License-Identifier: MIT */
/*
 * The stable C interface to a lowlat channel. One thread at a time may use a channel.
 *
 * A function that fails returns a negative errno value and leaves a message for lowlat_error().
 * One that waits may return -ENODEV (the channel was removed) or, with LOWLAT_SLEEP, -EINTR.
 * Time-outs are in nanoseconds: 0 never waits, and LOWLAT_FOREVER never gives up.
 */
#ifndef LOWLAT_CLIENT_H
#define LOWLAT_CLIENT_H

#include <lowlat/abi/memory.h>
#include <lowlat/message.h>
#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

#define LOWLAT_API __attribute__((visibility("default")))

#define LOWLAT_FOREVER (-1)

/* Flags for lowlat_open(). */
#define LOWLAT_SLEEP (1U << 0)    /* wait in the kernel, rather than spin */
#define LOWLAT_KEEP_HOT (1U << 1) /* the poller does not sleep while the channel is open */
#define LOWLAT_DEVICE (1U << 2)   /* the same, and the rings are for <lowlat/device.cuh> */
/*
 * Wait for as long as the channel is held or does not exist, or lowlatd is not running; then take
 * over what the holder left unfinished. A signal handler ends the wait with -EINTR.
 */
#define LOWLAT_STANDBY (1U << 3)

struct lowlat_channel;

struct lowlat_info {
    uint32_t state;      /* enum lowlat_state */
    uint32_t generation; /* rises with a new QP number, rkey, or connection */
    uint32_t wire;       /* enum lowlat_wire */
    uint32_t slots;
    uint32_t slot_size;
    uint32_t largest_send; /* the slot's size or, on ud, a smaller MTU */
    uint32_t metadata;     /* 1 if frames have it */
    uint32_t worker;       /* this client's number, from 0 */
    uint32_t workers;      /* how many the channel has */
    uint32_t tx_slots;     /* how many buffers this client can claim: its share of the slots */
    uint32_t reserved[6];
};

/* This thread's latest failure, in words for people. */
LOWLAT_API const char *lowlat_error(void);

/*
 * Attaches through /run/lowlat, or $LOWLAT_RUN_DIR. On a channel with several workers, each call
 * takes a free one. A child of fork() may only close it.
 */
LOWLAT_API int lowlat_open(const char *name, unsigned flags, struct lowlat_channel **channel);

/* Detaches. What was sent still leaves; messages and buffers become invalid. Null is ignored. */
LOWLAT_API void lowlat_close(struct lowlat_channel *channel);

LOWLAT_API void lowlat_get_info(const struct lowlat_channel *channel, struct lowlat_info *info);

/* All the memory that this client uses, from its header on, to register with a device. */
LOWLAT_API void *lowlat_memory(const struct lowlat_channel *channel, size_t *size);

/* Waits for one message, then takes up to `most`. Returns how many: 0 after a time-out. */
LOWLAT_API int lowlat_receive(struct lowlat_channel *channel, struct lowlat_message *messages,
                              size_t most, int64_t timeout_ns);

/* Ask after reading a held message. Returns 1 if the peer may have overwritten it, else 0. */
LOWLAT_API int lowlat_overrun(const struct lowlat_channel *channel,
                              const struct lowlat_message *message);

/* In any order. Returns -EINVAL if one was not held, having released the others. */
LOWLAT_API int lowlat_release(struct lowlat_channel *channel, const struct lowlat_message *messages,
                              size_t count);

/*
 * Claims a buffer for a reply to `request` or, if that is null, for a message of its own. Returns
 * -ETIMEDOUT, or -ENOBUFS if only the caller can make room, by releasing, sending or discarding.
 */
LOWLAT_API int lowlat_claim(struct lowlat_channel *channel, const struct lowlat_message *request,
                            struct lowlat_buffer *buffer, int64_t timeout_ns);

/* Sends claimed buffers in this order, without waiting. On -EMSGSIZE or -EINVAL it sends none. */
LOWLAT_API int lowlat_send(struct lowlat_channel *channel, struct lowlat_buffer *buffers,
                           size_t count);

/* Gives a claimed buffer back. One that was already sent or discarded is ignored. */
LOWLAT_API void lowlat_discard(struct lowlat_channel *channel, struct lowlat_buffer *buffer);

/* Sends a held message back as its own reply, with no copy, and releases it. Fails as claim does.
 */
LOWLAT_API int lowlat_forward(struct lowlat_channel *channel, const struct lowlat_message *message,
                              int64_t timeout_ns);

/*
 * Waits until every send has left or, on rc, is confirmed. Returns -ETIMEDOUT, or -EIO if any
 * failed since last asked. A reply that missed the channel's deadline has failed.
 */
LOWLAT_API int lowlat_flush(struct lowlat_channel *channel, int64_t timeout_ns);

/*
 * Gives the numbers of up to `most` failed sends that it has not given before, oldest first, and
 * returns how many. Each may have arrived or not, and is never sent again.
 */
LOWLAT_API int lowlat_unconfirmed(struct lowlat_channel *channel, uint32_t *numbers, size_t most);

/* On ud: who sent a held message, and where a claimed buffer is to go instead. */
LOWLAT_API int lowlat_sender(const struct lowlat_channel *channel,
                             const struct lowlat_message *message, struct lowlat_address *address);
LOWLAT_API int lowlat_address_to(struct lowlat_channel *channel, struct lowlat_buffer *buffer,
                                 const struct lowlat_address *address);

/* From IPv4 or IPv6 text. For a multicast group, `qpn` is ignored. */
LOWLAT_API int lowlat_parse_address(const char *ip, uint32_t qpn, struct lowlat_address *address);

/* For a held frame, on hsb with metadata; otherwise -ENODATA. A wrong CRC is -EBADMSG. */
LOWLAT_API int lowlat_get_metadata(const struct lowlat_channel *channel,
                                   const struct lowlat_message *message,
                                   struct lowlat_metadata *metadata);
LOWLAT_API int lowlat_check_crc(const struct lowlat_channel *channel,
                                const struct lowlat_message *message);

/*
 * For an event loop. Call lowlat_arm() with LOWLAT_WAIT_RX (a message) or LOWLAT_WAIT_TX (room to
 * claim). On 1 the event has already happened; on 0, wait until lowlat_fd() is readable. It also
 * becomes readable when the channel's state changes, and now and then for nothing. Arming clears
 * it, so read the state afterwards. With LOWLAT_SLEEP, arm again after any call that may wait.
 */
LOWLAT_API int lowlat_fd(const struct lowlat_channel *channel);
LOWLAT_API int lowlat_arm(struct lowlat_channel *channel, unsigned events);

#ifdef __cplusplus
}
#endif

#endif
