/* SPDX-License-Identifier: MIT */
/*
 * The client's half of the rings, for C, C++ and CUDA. Nothing here waits, allocates or calls the
 * system; most applications want <lowlat/client.h>, which adds that. One thread at a time may use
 * a ring. Letters name the barrier pairs of <lowlat/abi/memory.h>.
 */
#ifndef LOWLAT_RING_H
#define LOWLAT_RING_H

#include <lowlat/ring_rx.h>
#include <lowlat/ring_state.h>
#include <lowlat/ring_tx.h>

/*
 * Ask after a batch of sends or releases, with LOWLAT_KICK_ON_* for what was done. Any call that
 * lowers `forwarding` has released a message.
 */
LOWLAT_INLINE bool lowlat_ring_must_kick(const struct lowlat_ring *ring, uint32_t done) {
    if ((done & ring->kicks) == 0)
        return false;
    lowlat_full_fence(); /* (E) */
    return (lowlat_shared_load(&ring->kick->kick_wanted) & done) != 0;
}

/* Asks for one notification of LOWLAT_WAIT_* events. Returns false if one has already happened. */
LOWLAT_INLINE bool lowlat_ring_arm(struct lowlat_ring *ring, uint32_t events) {
    lowlat_shared_store(&ring->wait->events, events);
    lowlat_shared_store(&ring->wait->rx_next, ring->rx_next);
    lowlat_shared_store(&ring->wait->tx_done, ring->tx_done);
    lowlat_shared_store(&ring->wait->ticket, ++ring->ticket);
    lowlat_full_fence(); /* (F) */
    if (events & LOWLAT_WAIT_RX && lowlat_ring_can_receive(ring))
        return false;
    return (events & LOWLAT_WAIT_TX) == 0 ||
           lowlat_shared_load(&ring->tx_progress->tx_done) == ring->tx_done;
}

#endif
