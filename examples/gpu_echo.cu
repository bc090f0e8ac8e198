// SPDX-License-Identifier: MIT
// Answers every message on a channel with its own bytes, from one warp of a persistent kernel.
#include "gpu_server.cuh"

namespace device = lowlat::device;
using device::Status;

__global__ void echo(device::Handle handle, Status *ending) {
    device::Channel<device::Warp> channel(handle);
    Status status = Status::ok;
    while (status == Status::ok) {
        device::Message request;
        status = channel.receive(request);
        if (status == Status::ok)
            status = channel.forward(request);
    }
    if (threadIdx.x == 0)
        *ending = status;
}

static void run(const char *name) {
    device::Registration channel(lowlat::Channel::open(name, LOWLAT_DEVICE));
    example::serve<device::Warp>(channel, echo);
}

int main(int argc, char **argv) { return example::run_main("lowlat-echo-gpu", run, argc, argv); }
