/* SPDX-License-Identifier: MIT */
/* Calls every entry point of the ring header, so that a compiler must generate code for each. */
#include <lowlat/ring.h>

LOWLAT_INLINE int use_ring(void *memory, uint32_t *scratch) {
    struct lowlat_ring ring;
    struct lowlat_message message;
    struct lowlat_buffer reply;

    if (!lowlat_ring_understands(memory) || lowlat_ring_scratch_words(memory) == 0)
        return 0;
    lowlat_ring_init(&ring, memory, scratch);
    while (lowlat_ring_receive(&ring, &message) && lowlat_ring_holds(&ring, message.sequence)) {
        if (!lowlat_ring_claim(&ring, &message, &reply)) {
            lowlat_ring_forward(&ring, &message);
            continue;
        }
        reply.length = message.length;
        if (lowlat_ring_overrun(&ring, message.sequence))
            lowlat_ring_discard(&ring, &reply);
        else
            lowlat_ring_send(&ring, &reply);
        lowlat_ring_release(&ring, message.sequence);
    }
    return lowlat_ring_must_kick(&ring, LOWLAT_KICK_ON_SEND) +
           lowlat_ring_arm(&ring, LOWLAT_WAIT_RX);
}
