/* SPDX-License-Identifier: MIT */
/*
 * What the three users share. Each is run as "USER CHANNEL plain|tagged", and prints a line once it
 * is attached. On hsb it answers MESSAGES frames. Any other channel must return what it is sent,
 * and the user checks that many round trips.
 *
 * They are written against release 0.1.0. If one stops compiling, mend the headers, not the user.
 */
#ifndef RELEASE_USER_H
#define RELEASE_USER_H

#include <poll.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum { MESSAGES = 40, PATIENCE_MS = 60000 };

#define EXPECT(claim) expect((claim), #claim, __LINE__)

static inline void expect(bool holds, const char *claim, int line) {
    if (holds)
        return;
    fprintf(stderr, "line %d: not %s\n", line, claim);
    _exit(1);
}

static inline bool wants_tagged(int argc, char **argv) {
    EXPECT(argc == 3 && (strcmp(argv[2], "plain") == 0 || strcmp(argv[2], "tagged") == 0));
    return strcmp(argv[2], "tagged") == 0;
}

static inline void announce_attach(void) { EXPECT(puts("attached") >= 0 && fflush(stdout) == 0); }

static inline void wait_until_readable(int fd) {
    struct pollfd readable = {fd, POLLIN, 0};
    EXPECT(poll(&readable, 1, PATIENCE_MS) == 1);
}

/* From a whole slot down to one byte, so that some travel in the descriptor and some do not. */
static inline uint32_t length_of(uint32_t number, uint32_t slot_size) {
    return slot_size - (slot_size - 1) * number / (MESSAGES - 1);
}

/* Half of the bytes have their top bit set, which the tagged form has to move. */
static inline uint8_t byte_of(uint32_t number, uint32_t at) {
    return (uint8_t)(number * 101 + at * 37);
}

static inline void fill(void *data, uint32_t number, uint32_t length) {
    for (uint32_t at = 0; at < length; at++)
        ((uint8_t *)data)[at] = byte_of(number, at);
}

static inline void expect_filled(const void *data, uint32_t number, uint32_t length) {
    for (uint32_t at = 0; at < length; at++)
        EXPECT(((const uint8_t *)data)[at] == byte_of(number, at));
}

#endif
