// SPDX-License-Identifier: MIT
// Kernels whose PTX ptx.sh reads. Whatever is private is in shared memory or in registers, so that
// every other access is to the channel.
#include <lowlat/device.cuh>

using namespace lowlat::device;

namespace {

__shared__ uint32_t scratch[3][64];

__device__ __forceinline__ void keep_private(State &state) {
    state.ring.free_slots = scratch[0];
    state.ring.slot_users = scratch[1];
    state.ring.tx_holds = scratch[2];
}

// The usual case: one small message waits, and there is room to answer it.
template <typename Team> __device__ __forceinline__ void answer(State state, uint32_t cell_size) {
    keep_private(state);
    state.ring.cell_size = cell_size;
    state.ring.forwarding = 0;
    state.has_spare = true;

    Channel<Team> channel({&state, nullptr});
    Message request;
    if (channel.receive(request, 0) != Status::ok)
        return;
    channel.reply(request, request.payload, request.head.length, 0);
}

// The usual case: the oldest of two held messages.
template <typename Team> __device__ __forceinline__ void release(State state, uint32_t slot) {
    keep_private(state);
    state.held = 2;
    state.ring.forwarding = 0;
    state.ring.rx_next = state.ring.rx_released + state.held;

    Message message;
    message.head.sequence = state.ring.rx_released;
    message.head.slot = slot;
    message.held = true;
    Channel<Team>({&state, nullptr}).release(message);
}

template <typename Team>
__device__ __forceinline__ void use_everything(State state, const uint64_t *stop) {
    keep_private(state);
    Channel<Team> channel({&state, stop});
    Message first, second;
    lowlat_buffer buffer{};
    while (channel.receive(first) == Status::ok && channel.receive(second, 1000) == Status::ok &&
           channel.claim(&first, buffer) == Status::ok) {
        if (channel.bytes(first) == nullptr || channel.overrun(first))
            channel.discard(buffer);
        channel.send(buffer, first.head.length);
        channel.send(first.payload, second.head.length);
        channel.forward(second);
        channel.release(first);
    }
}

} // namespace

extern "C" {
__global__ void thread_narrow(State state) { answer<Thread>(state, 64); }
__global__ void thread_wide(State state) { answer<Thread>(state, 128); }
__global__ void warp_narrow(State state) { answer<Warp>(state, 64); }
__global__ void warp_wide(State state) { answer<Warp>(state, 128); }
__global__ void thread_release(State state, uint32_t slot) { release<Thread>(state, slot); }
__global__ void warp_release(State state, uint32_t slot) { release<Warp>(state, slot); }
__global__ void thread_all(State state, uint64_t *stop) { use_everything<Thread>(state, stop); }
__global__ void warp_all(State state, uint64_t *stop) { use_everything<Warp>(state, stop); }
}
