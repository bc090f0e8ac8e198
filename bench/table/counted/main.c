// SPDX-License-Identifier: MIT
// counted SIZE COUNT: COUNT frames and their replies, two turns each, for callgrind to count. No
// turn is empty, so work that core/ puts off is counted too.
#include "core/engine.h"

#include <lowlat/ring.h>
#include <stdio.h>
#include <stdlib.h>

enum { SLOTS = 1024, PAGE = 4096, PACKET = 1408, TURN_NS = 40, TICK_NS = 20000 };

static void require(bool condition) {
    if (!condition)
        abort();
}

static void turn(struct lowlat_engine *engine) {
    engine->port->now += TURN_NS;
    require(lowlat_engine_poll(engine, engine->port->now));
}

static void answer(struct lowlat_ring *ring, __u32 size) {
    struct lowlat_message request;
    struct lowlat_buffer reply;

    require(lowlat_ring_receive(ring, &request) && request.length == size);
    require(lowlat_ring_claim(ring, &request, &reply));
    reply.length = size;
    lowlat_ring_send(ring, &reply);
    lowlat_ring_release(ring, request.sequence);
}

static void exchange(struct lowlat_engine *engine, struct lowlat_ring *ring, __u32 count) {
    struct lowlat_port *port = engine->port;
    __u32 size = engine->settings.slot_size;
    __u32 packets = (size + PACKET - 1) / PACKET;

    for (__u32 number = 0; number < count; number++) {
        port->arrived = 1;
        port->kind = 1;
        port->immediate = ((number + 1) * packets - 1) << LOWLAT_HSB_PAGE_BITS | number % SLOTS;
        port->length = size - (packets - 1) * PACKET;
        port->sent_length = 0;
        turn(engine);
        answer(ring, size);
        turn(engine);
        require(port->sent_length == size);
    }
    __u64 timed_ns = 0;
    lowlat_engine_read_counter(engine, LOWLAT_C_TURNAROUND_SUM_NS, &timed_ns);
    require(timed_ns >= (__u64)count * TURN_NS && port->reposts >= count / LOWLAT_PORT_REPOST - 8);
}

int main(int argc, char **argv) {
    static struct lowlat_engine engine;
    static struct lowlat_delivery deliveries[SLOTS];
    static struct lowlat_port port = {.now = 1};
    struct lowlat_layout layout;
    struct lowlat_ring ring;

    require(argc == 3);
    const struct lowlat_settings settings = {.wire = LOWLAT_WIRE_HSB,
                                             .slots = SLOTS,
                                             .slot_size = (__u32)strtoul(argv[1], NULL, 10),
                                             .batch = 1,
                                             .idle_ns = LOWLAT_IDLE_NEVER,
                                             .budget_ns = 4000};
    lowlat_layout_plan(&layout, &settings, PAGE);
    void *memory = aligned_alloc(PAGE, layout.size);
    require(memory);
    lowlat_engine_init(&engine, &settings, &layout, &port, deliveries);
    lowlat_engine_set_memory(&engine, memory);
    lowlat_engine_port_reset(&engine, &(struct lowlat_path){0});
    lowlat_engine_attach(&engine, LOWLAT_ATTACH_KEEP_HOT);
    uint32_t *scratch = calloc(lowlat_ring_scratch_words(memory), sizeof(*scratch));
    require(scratch);
    lowlat_ring_init(&ring, memory, scratch);

    // A stall, as the first timer tick gives any poller. Until then every gap is a record.
    lowlat_engine_take_over(&engine, port.now);
    port.now += TICK_NS;
    for (int i = 0; i < 2; i++)
        lowlat_engine_poll(&engine, port.now);

    exchange(&engine, &ring, (__u32)strtoul(argv[2], NULL, 10));
    free(scratch);
    free(memory);
    return 0;
}
