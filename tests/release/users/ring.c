// SPDX-License-Identifier: MIT
// Uses the headers alone: it speaks the attach protocol itself, and drives <lowlat/ring.h>.
#include "user.h"

#include <lowlat/abi/attach.h>
#include <lowlat/ring.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/un.h>

struct user {
    int fds[LOWLAT_FD_COUNT];
    struct lowlat_ring ring;
};

static void attach(struct user *user, const char *name, uint32_t flags) {
    const char *folder = secure_getenv("LOWLAT_RUN_DIR");
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    struct lowlat_attach_request request = {
        .magic = LOWLAT_ATTACH_MAGIC, .abi_version = LOWLAT_ABI_VERSION, .flags = flags};
    struct lowlat_attach_reply reply;
    struct iovec vector = {&reply, sizeof(reply)};
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(user->fds))];
    struct msghdr message = {.msg_iov = &vector,
                             .msg_iovlen = 1,
                             .msg_control = control,
                             .msg_controllen = sizeof(control)};
    const int daemon = socket(AF_UNIX, SOCK_SEQPACKET, 0);

    snprintf(address.sun_path, sizeof(address.sun_path), "%s/%s",
             folder ? folder : LOWLAT_RUN_DIRECTORY, LOWLAT_ATTACH_SOCKET);
    snprintf(request.name, sizeof(request.name), "%s", name);
    EXPECT(connect(daemon, (struct sockaddr *)&address, sizeof(address)) == 0);
    EXPECT(send(daemon, &request, sizeof(request), 0) == sizeof(request));
    EXPECT(recvmsg(daemon, &message, 0) == sizeof(reply) && reply.magic == LOWLAT_ATTACH_MAGIC);
    expect(reply.error == 0, reply.message, __LINE__);
    EXPECT(message.msg_controllen >= CMSG_LEN(sizeof(user->fds)));
    memcpy(user->fds, CMSG_DATA((struct cmsghdr *)control), sizeof(user->fds));
    close(daemon);
}

static void kick_if_wanted(const struct user *user) {
    const uint64_t one = 1;

    if (lowlat_ring_must_kick(&user->ring, LOWLAT_KICK_ON_SEND | LOWLAT_KICK_ON_RELEASE))
        EXPECT(write(user->fds[LOWLAT_FD_KICK], &one, sizeof(one)) == sizeof(one));
}

static void wait_for(struct user *user, uint32_t events) {
    uint64_t count = 0;

    if (!lowlat_ring_arm(&user->ring, events))
        return;
    wait_until_readable(user->fds[LOWLAT_FD_NOTIFY]);
    EXPECT(read(user->fds[LOWLAT_FD_NOTIFY], &count, sizeof(count)) == sizeof(count));
}

static struct lowlat_message receive(struct user *user) {
    struct lowlat_message message;

    // Until it is reclaimed, a forwarded message may hold the place that the next one needs.
    for (;;) {
        lowlat_ring_reclaim(&user->ring);
        kick_if_wanted(user);
        if (lowlat_ring_receive(&user->ring, &message))
            break;
        wait_for(user, LOWLAT_WAIT_RX | (user->ring.forwarding != 0 ? LOWLAT_WAIT_TX : 0));
    }
    EXPECT(lowlat_ring_holds(&user->ring, message.sequence));
    EXPECT(!lowlat_ring_overrun(&user->ring, message.sequence));
    return message;
}

static void forward(struct user *user, const struct lowlat_message *message) {
    while (!lowlat_ring_forward(&user->ring, message))
        wait_for(user, LOWLAT_WAIT_TX);
    kick_if_wanted(user);
}

static void round_trip(struct user *user, uint32_t number) {
    struct lowlat_buffer buffer;

    while (!lowlat_ring_claim(&user->ring, NULL, &buffer))
        wait_for(user, LOWLAT_WAIT_TX);
    buffer.length = length_of(number, buffer.capacity);
    fill(buffer.data, number, buffer.length);
    lowlat_ring_send(&user->ring, &buffer);
    kick_if_wanted(user);

    for (int pass = 0; pass < 2; pass++) {
        const struct lowlat_message message = receive(user);
        EXPECT(message.length == buffer.length);
        expect_filled(message.data, number, message.length);
        if (pass == 0)
            forward(user, &message);
        else
            lowlat_ring_release(&user->ring, message.sequence);
    }
    kick_if_wanted(user);
}

int main(int argc, char **argv) {
    const bool tagged = wants_tagged(argc, argv);
    struct user user;

    attach(&user, argv[1], tagged ? LOWLAT_ATTACH_TAGGED_WORDS : 0);
    const int fd = user.fds[LOWLAT_FD_MEMORY];
    struct lowlat_header *memory =
        mmap(NULL, (size_t)lseek(fd, 0, SEEK_END), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    EXPECT(memory != MAP_FAILED && lowlat_ring_understands(memory));
    EXPECT(((memory->required_features & LOWLAT_REQUIRED_TAGGED_WORDS) != 0) == tagged);
    uint32_t *scratch = calloc(lowlat_ring_scratch_words(memory), sizeof(uint32_t));
    lowlat_ring_init(&user.ring, memory, scratch);
    announce_attach();

    for (uint32_t number = 0; number < MESSAGES; number++) {
        if (memory->wire == LOWLAT_WIRE_HSB) {
            const struct lowlat_message request = receive(&user);
            forward(&user, &request);
        } else {
            round_trip(&user, number);
        }
    }
    free(scratch);
    return 0;
}
