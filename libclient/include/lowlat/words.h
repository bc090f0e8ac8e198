/* SPDX-License-Identifier: MIT */
/* A descriptor in the form of LOWLAT_REQUIRED_TAGGED_WORDS. Private to lowlat's headers. */
#ifndef LOWLAT_WORDS_H
#define LOWLAT_WORDS_H

#include <lowlat/abi/memory.h>
#include <lowlat/message.h>
#include <lowlat/ordering.h>
#include <stdbool.h>

enum { LOWLAT_HEAD_WORDS = 4, LOWLAT_NARROW_WORDS = 8, LOWLAT_WIDE_WORDS = 16 };

/* A private copy. The payload follows the head. */
struct lowlat_words {
    uint64_t at[LOWLAT_WIDE_WORDS];
    bool wide;
};

/* The bound is a constant, so that the loop unrolls. */
#define LOWLAT_EACH_WORD(words, first, step)                                                       \
    LOWLAT_UNROLL                                                                                  \
    for (uint32_t i = (first); i < LOWLAT_WIDE_WORDS; i += (step))                                 \
        if (i < LOWLAT_NARROW_WORDS || (words)->wide)

/* No load depends on another, so together they take one trip. */
LOWLAT_INLINE void lowlat_words_load(struct lowlat_words *words, const void *cell) {
    LOWLAT_EACH_WORD(words, 0, 2) { lowlat_pair_load((const uint64_t *)cell + i, &words->at[i]); }
}

LOWLAT_INLINE void lowlat_words_store(const struct lowlat_words *words, void *cell) {
    LOWLAT_EACH_WORD(words, 0, 2) { lowlat_pair_store((uint64_t *)cell + i, &words->at[i]); }
}

/* `mask` is one less than the number of descriptors. */
LOWLAT_INLINE uint64_t lowlat_words_tag(uint32_t sequence, uint32_t mask) {
    return sequence & (mask + 1) ? LOWLAT_WORD_TAG : 0;
}

LOWLAT_INLINE bool lowlat_words_are_whole(const struct lowlat_words *words, uint32_t sequence,
                                          uint32_t mask) {
    uint64_t tag = lowlat_words_tag(sequence, mask), differences = 0;

    LOWLAT_EACH_WORD(words, 1, 1) { differences |= words->at[i] ^ tag; }
    return (uint32_t)words->at[0] == sequence && !(differences & LOWLAT_WORD_TAG);
}

/* Turns a whole RX descriptor into all of `message` but its data, and restores the payload. */
LOWLAT_INLINE void lowlat_words_unpack(struct lowlat_words *words, struct lowlat_message *message) {
    uint32_t flags = (uint32_t)(words->at[1] >> 32);

    LOWLAT_EACH_WORD(words, LOWLAT_HEAD_WORDS, 1) {
        uint64_t top = flags >> (LOWLAT_DISPLACED_SHIFT + i - LOWLAT_HEAD_WORDS);
        words->at[i] = (words->at[i] & ~LOWLAT_WORD_TAG) | top << 63;
    }
    message->sequence = (uint32_t)words->at[0];
    message->length = (uint32_t)(words->at[0] >> 32);
    message->slot = (uint32_t)words->at[1];
    message->flags = flags & ((1U << LOWLAT_DISPLACED_SHIFT) - 1);
    message->lost_before = (uint32_t)words->at[2];
    message->sender = (uint32_t)((words->at[2] & ~LOWLAT_WORD_TAG) >> 32);
    message->arrival_ns = words->at[3] & ~LOWLAT_WORD_TAG;
}

/* Makes a TX descriptor around the payload that `words` holds. `flags` replace the buffer's. */
LOWLAT_INLINE void lowlat_words_pack(struct lowlat_words *words, uint32_t sequence, uint32_t mask,
                                     const struct lowlat_buffer *buffer, uint32_t flags) {
    uint64_t tag = lowlat_words_tag(sequence, mask);

    LOWLAT_EACH_WORD(words, LOWLAT_HEAD_WORDS, 1) {
        flags |= (uint32_t)(words->at[i] >> 63) << (LOWLAT_DISPLACED_SHIFT + i - LOWLAT_HEAD_WORDS);
    }
    words->at[0] = (uint64_t)buffer->length << 32 | sequence;
    words->at[1] = (uint64_t)flags << 32 | buffer->slot;
    words->at[2] = (uint64_t)buffer->destination << 32 | buffer->answers;
    words->at[3] = 0;
    LOWLAT_EACH_WORD(words, 1, 1) { words->at[i] = (words->at[i] & ~LOWLAT_WORD_TAG) | tag; }
}

#endif
