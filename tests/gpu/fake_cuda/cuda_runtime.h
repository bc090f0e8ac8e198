// SPDX-License-Identifier: MIT
// As much of CUDA's runtime as lowlat uses, on a CPU. It takes the harsher choice where CUDA has
// one: the device sees mapped memory at another address, and a launch or any change to memory waits
// for the running kernel. A kernel is one thread; lanes.hpp is what tests a warp.
#pragma once

#include <lowlat/device_channel.hpp>

#include <cstdlib>
#include <future>
#include <map>
#include <sys/mman.h>

#define __global__
#define __shared__ static

namespace lowlat::device {
struct Warp : Thread {};
} // namespace lowlat::device

enum cudaError_t {
    cudaSuccess,
    cudaErrorInvalidValue,
    cudaErrorNotReady,
    cudaErrorNoDevice,
    cudaErrorStubLibrary
};
enum { cudaHostAllocMapped, cudaHostRegisterMapped, cudaStreamNonBlocking, cudaMemcpyHostToDevice };

struct CUstream_st {};
using cudaStream_t = CUstream_st *;
struct cudaFuncAttributes {};

struct dim3 {
    dim3(unsigned count = 1) : x(count) {}
    unsigned x;
};

struct cudaLaunchConfig_t {
    dim3 gridDim;
    dim3 blockDim;
    cudaStream_t stream;
};

struct cudaDeviceProp {
    const char *name = "no GPU, but a CPU in its place";
    int major = 0;
    int minor = 0;
};

inline const dim3 threadIdx(0);
inline const dim3 blockDim(1);
inline void __syncthreads() {}

namespace fake_cuda {

struct Alias {
    void *address;
    size_t size;
};

inline std::map<void *, Alias> aliases;
inline std::future<void> kernel;

} // namespace fake_cuda

inline const char *cudaGetErrorString(cudaError_t /*error*/) { return "refused by the fake CUDA"; }
inline cudaError_t cudaDriverGetVersion(int *version) { return *version = 1, cudaSuccess; }
inline cudaError_t cudaGetDeviceCount(int *count) { return *count = 1, cudaSuccess; }
inline cudaError_t cudaGetDeviceProperties(cudaDeviceProp *, int) { return cudaSuccess; }

inline cudaError_t cudaDeviceSynchronize() {
    if (fake_cuda::kernel.valid())
        fake_cuda::kernel.get();
    return cudaSuccess;
}

template <typename Kernel> cudaError_t cudaFuncGetAttributes(cudaFuncAttributes *, Kernel *) {
    return cudaDeviceSynchronize();
}

template <typename Kernel, typename... Arguments>
cudaError_t cudaLaunchKernelEx(const cudaLaunchConfig_t *, Kernel *kernel, Arguments... arguments) {
    cudaDeviceSynchronize();
    fake_cuda::kernel = std::async(std::launch::async, kernel, arguments...);
    // Its caller may spin on the same CPU.
    fake_cuda::kernel.wait_for(std::chrono::milliseconds(1));
    return cudaSuccess;
}

inline cudaError_t cudaStreamCreateWithFlags(cudaStream_t *stream, unsigned) {
    return *stream = new CUstream_st, cudaSuccess;
}
inline cudaError_t cudaStreamDestroy(cudaStream_t stream) { return delete stream, cudaSuccess; }
inline cudaError_t cudaStreamSynchronize(cudaStream_t) { return cudaDeviceSynchronize(); }

inline cudaError_t cudaStreamQuery(cudaStream_t) {
    const bool runs =
        fake_cuda::kernel.valid() &&
        fake_cuda::kernel.wait_for(std::chrono::seconds(0)) != std::future_status::ready;
    return runs ? cudaErrorNotReady : cudaSuccess;
}

inline cudaError_t cudaHostRegister(void *memory, size_t size, unsigned) {
    cudaDeviceSynchronize();
    void *alias = mremap(memory, 0, size, MREMAP_MAYMOVE);
    return alias != MAP_FAILED && fake_cuda::aliases.insert({memory, {alias, size}}).second
               ? cudaSuccess
               : cudaErrorInvalidValue;
}

inline cudaError_t cudaHostUnregister(void *memory) {
    cudaDeviceSynchronize();
    munmap(fake_cuda::aliases.at(memory).address, fake_cuda::aliases.at(memory).size);
    fake_cuda::aliases.erase(memory);
    return cudaSuccess;
}

inline cudaError_t cudaHostGetDevicePointer(void **device, void *memory, unsigned) {
    return *device = fake_cuda::aliases.at(memory).address, cudaSuccess;
}

inline cudaError_t cudaHostAlloc(void **memory, size_t size, unsigned flags) {
    *memory = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    return cudaHostRegister(memset(*memory, 0xa5, size), size, flags);
}

inline cudaError_t cudaFreeHost(void *memory) {
    const size_t size = fake_cuda::aliases.at(memory).size;
    cudaHostUnregister(memory);
    return munmap(memory, size), cudaSuccess;
}

inline cudaError_t cudaMalloc(void **memory, size_t size) {
    *memory = memset(std::malloc(size), 0xa5, size);
    return cudaDeviceSynchronize();
}

inline cudaError_t cudaFree(void *memory) {
    cudaDeviceSynchronize();
    return std::free(memory), cudaSuccess;
}

inline cudaError_t cudaMemcpyAsync(void *to, const void *from, size_t size, int, cudaStream_t) {
    return memcpy(to, from, size), cudaSuccess;
}
