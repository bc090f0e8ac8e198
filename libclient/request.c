// SPDX-License-Identifier: MIT
// Asking lowlatd for a channel.
#include "adopt.h"
#include "channel.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

enum { REPLY_TIMEOUT_SECONDS = 30, STANDBY_RETRY_MS = 50 };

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
        return lowlat_fail_with_errno(path);
    return lowlat_fail(ECONNREFUSED,
                       "lowlatd is not running (nothing listens on %s); "
                       "start it with: sudo systemctl start lowlatd",
                       path);
}

int lowlat_copy_above_standard_streams(int fd) {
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
            channel->fds[i] = fd > STDERR_FILENO ? fd : lowlat_copy_above_standard_streams(fd);
        if (i >= LOWLAT_FD_COUNT || fd <= STDERR_FILENO)
            close(fd);
    }
}

static int read_reply(struct lowlat_channel *channel, uint32_t *features) {
    int socket_fd = channel->asking_fd;
    struct lowlat_worker_reply whole = {0};
    struct iovec vector = {.iov_base = &whole, .iov_len = sizeof(whole)};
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
        return lowlat_fail_with_errno("lowlatd did not answer");
    lowlat_lock_channels();
    do
        size = recvmsg(socket_fd, &message, MSG_CMSG_CLOEXEC | MSG_DONTWAIT);
    while (size < 0 && errno == ECONNRESET);
    if (size >= 0)
        take_descriptors(channel, &message);
    lowlat_unlock_channels();
    if (size < 0)
        return lowlat_fail_with_errno("lowlatd did not answer");
    const struct lowlat_attach_reply reply = whole.attach;
    if ((size_t)size < sizeof(reply) || reply.magic != LOWLAT_ATTACH_MAGIC)
        return lowlat_fail(EPROTO, "lowlatd hung up without an answer; see: journalctl -u lowlatd");
    if (reply.error)
        return lowlat_fail((int)reply.error, "%.*s", (int)sizeof(reply.message), reply.message);
    for (int i = 0; i < LOWLAT_FD_COUNT; i++)
        if (channel->fds[i] < 0)
            return lowlat_fail(EMFILE, "the channel's descriptors did not arrive; see: ulimit -n");
    *features = reply.features;
    if (reply.features & LOWLAT_FEATURE_WORKERS)
        channel->seat = whole.seat;
    return 0;
}

// With no `fd`, it only pauses.
static int stand_by(const struct lowlat_channel *channel, int fd) {
    struct pollfd answer = {.fd = fd, .events = POLLIN};

    if (poll(&answer, 1, fd < 0 ? STANDBY_RETRY_MS : -1) >= 0)
        return 0;
    int number = errno;
    return lowlat_fail(number, "standing by for channel '%s': %m", channel->name);
}

static int ask(struct lowlat_channel *channel, struct lowlat_tap_request *request,
               uint32_t *features) {
    size_t size =
        request->attach.flags & LOWLAT_ATTACH_TAP ? sizeof(*request) : sizeof(request->attach);
    int socket_fd = channel->asking_fd;
    int result = connect_to_daemon(socket_fd);

    // A lowlatd that turns a client away may have answered, and hung up, before this.
    if (result == 0 && TEMP_FAILURE_RETRY(send(socket_fd, request, size, MSG_NOSIGNAL)) < 0 &&
        errno != EPIPE)
        result = lowlat_fail_with_errno("cannot write to lowlatd");
    if (result == 0 && request->attach.flags & LOWLAT_ATTACH_STANDBY)
        result = stand_by(channel, socket_fd);
    return result == 0 ? read_reply(channel, features) : result;
}

// A child that kept a standby's connection would be sent the channel, and never take it.
static int connect_and_ask(struct lowlat_channel *channel, struct lowlat_tap_request *request,
                           uint32_t *features) {
    lowlat_lock_channels();
    channel->asking_fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
    int result = channel->asking_fd < 0 ? lowlat_fail_with_errno("cannot make a socket") : 0;
    lowlat_unlock_channels();
    if (result != 0)
        return result;

    result = ask(channel, request, features);
    lowlat_lock_channels();
    close(channel->asking_fd);
    channel->asking_fd = -1;
    lowlat_unlock_channels();
    return result;
}

// lowlatd is absent, has just gone or is crowded, or it has no such channel yet.
static bool may_pass(int result) {
    return result == -ECONNREFUSED || result == -EPROTO || result == -EAGAIN || result == -ENOENT;
}

int lowlat_request_attach(struct lowlat_channel *channel, struct lowlat_tap_request *request,
                          uint32_t *features) {
    request->attach.magic = LOWLAT_ATTACH_MAGIC;
    request->attach.abi_version = LOWLAT_ABI_VERSION;
    request->attach.features = LOWLAT_FEATURE_OWN_ENGINE | LOWLAT_FEATURE_WORKERS;
    memcpy(request->attach.name, channel->name, sizeof(channel->name));
    for (;;) {
        int result = connect_and_ask(channel, request, features);
        if (!(request->attach.flags & LOWLAT_ATTACH_STANDBY) || !may_pass(result))
            return result;
        result = stand_by(channel, -1);
        if (result != 0)
            return result;
    }
}

int lowlat_request_feeds(const char *name, struct lowlat_tap_request *request,
                         int fds[LOWLAT_FD_COUNT]) {
    struct lowlat_channel channel = {.asking_fd = -1};
    uint32_t features = 0;

    (void)snprintf(channel.name, sizeof(channel.name), "%s", name);
    memset(channel.fds, -1, sizeof(channel.fds));
    int result = lowlat_request_attach(&channel, request, &features);
    memcpy(fds, channel.fds, sizeof(channel.fds));
    return result;
}
