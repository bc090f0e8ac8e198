// SPDX-License-Identifier: MIT
// ring-image CHANNEL plain|tagged: prints a channel's memory as a client finds it on attaching.
// ring-image FILE: prints the messages that wait in such an image, one a line.
#include "users/user.h"

#include <fcntl.h>
#include <lowlat/client.h>
#include <lowlat/ring.h>
#include <stdlib.h>
#include <sys/mman.h>

static void save(const char *name, bool tagged) {
    struct lowlat_channel *channel = NULL;
    size_t size = 0;

    EXPECT(lowlat_open(name, tagged ? LOWLAT_DEVICE : 0, &channel) == 0);
    const void *memory = lowlat_memory(channel, &size);
    EXPECT(fwrite(memory, size, 1, stdout) == 1);
    lowlat_close(channel);
}

static void print_messages(const char *path) {
    const int fd = open(path, O_RDONLY);
    void *memory =
        mmap(NULL, (size_t)lseek(fd, 0, SEEK_END), PROT_READ | PROT_WRITE, MAP_PRIVATE, fd, 0);
    struct lowlat_message message;
    struct lowlat_ring ring;

    EXPECT(memory != MAP_FAILED && lowlat_ring_understands(memory));
    uint32_t *scratch = calloc(lowlat_ring_scratch_words(memory), sizeof(uint32_t));
    lowlat_ring_init(&ring, memory, scratch);
    while (lowlat_ring_receive(&ring, &message))
        printf("%.*s\n", (int)message.length, (const char *)message.data);
    free(scratch);
}

int main(int argc, char **argv) {
    if (argc == 2)
        print_messages(argv[1]);
    else
        save(argv[1], wants_tagged(argc, argv));
    return 0;
}
