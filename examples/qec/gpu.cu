// SPDX-License-Identifier: MIT
// The error-correction loop on a GPU: one warp, with the table in its shared memory.
#include "../gpu_server.cuh"
#include "decoder.hpp"

namespace device = lowlat::device;

struct Table {
    uint16_t corrections[qec::histories];
};

__global__ void decode(device::Handle handle, device::Status *ending, const Table *source) {
    __shared__ Table table;
    for (uint32_t i = threadIdx.x; i < qec::histories; i += blockDim.x)
        table.corrections[i] = source->corrections[i];
    __syncthreads();

    const device::Status status = qec::serve<device::Warp>(handle, table.corrections);
    if (threadIdx.x == 0)
        *ending = status;
}

static void run(const char *name) {
    // The slow steps come before the attach, at which frames start to queue.
    const device::Mapped<Table> table;
    std::ranges::copy(qec::build_table(), table->corrections);
    device::preload(decode);

    device::Registration channel(lowlat::Channel::open(name, LOWLAT_DEVICE));
    if (channel.info().slot_size < qec::message_size)
        throw lowlat::Error(EMSGSIZE, "the channel's slots are too small; use --slot-size 8");
    example::serve<device::Warp>(channel, decode, table.on_device());
}

int main(int argc, char **argv) { return example::run_main("lowlat-qec-gpu", run, argc, argv); }
