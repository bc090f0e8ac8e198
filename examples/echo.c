// SPDX-License-Identifier: MIT
// The echo server in C. It takes messages in batches and, with --sleep, waits without spinning.
#include <lowlat/client.h>

#include <stdio.h>
#include <string.h>

enum { BATCH = 16 };

static int echo_batch(struct lowlat_channel *channel) {
    struct lowlat_message requests[BATCH];
    int count = lowlat_receive(channel, requests, BATCH, LOWLAT_FOREVER);

    if (count < 0)
        return count;
    for (int i = 0; i < count; i++) {
        struct lowlat_buffer reply;
        int result = lowlat_claim(channel, &requests[i], &reply, LOWLAT_FOREVER);
        if (result < 0)
            return result;

        memcpy(reply.data, requests[i].data, requests[i].length);
        reply.length = requests[i].length;
        // No answer is better than one made from a frame that the peer has overwritten.
        if (lowlat_overrun(channel, &requests[i]))
            lowlat_discard(channel, &reply);
        else if ((result = lowlat_send(channel, &reply, 1)) < 0)
            return result;
    }
    return lowlat_release(channel, requests, (size_t)count);
}

int main(int argc, char **argv) {
    int sleeps = argc == 3 && strcmp(argv[1], "--sleep") == 0;
    struct lowlat_channel *channel = NULL;

    if (argc != 2 + sleeps || argv[argc - 1][0] == '-') {
        fputs("usage: lowlat-echo-c [--sleep] CHANNEL\n", stderr);
        return 2;
    }
    int result = lowlat_open(argv[argc - 1], sleeps ? LOWLAT_SLEEP : 0, &channel);
    while (result == 0)
        result = echo_batch(channel);

    fprintf(stderr, "lowlat-echo-c: %s\n", lowlat_error());
    lowlat_close(channel);
    return 1;
}
