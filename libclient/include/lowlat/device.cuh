// SPDX-License-Identifier: MIT
// Receiving and replying from a persistent CUDA kernel. It needs C++20, and sm_70 or later.
#pragma once

#include <lowlat/client.hpp>
#include <lowlat/device_channel.hpp>

#include <cuda_runtime.h>

#include <poll.h>
#include <thread>
#include <vector>

namespace lowlat::device {

#ifdef __CUDACC__
// All 32 lanes of one warp.
struct Warp : Thread {
    static constexpr uint32_t size = 32;
    static constexpr unsigned all_lanes = 0xffffffff;

    static LOWLAT_ON_DEVICE uint32_t rank() {
        uint32_t lane;
        asm("mov.u32 %0, %%laneid;" : "=r"(lane));
        return lane;
    }
    static LOWLAT_ON_DEVICE uint64_t broadcast(uint64_t value, uint32_t from) {
        return __shfl_sync(all_lanes, value, static_cast<int>(from));
    }
    static LOWLAT_ON_DEVICE void sync() { __syncwarp(all_lanes); }
};
#endif

// Throws lowlat::Error unless `result` is success.
inline void check(cudaError_t result, const char *action) {
    if (result != cudaSuccess)
        throw Error(EIO, std::string(action) + ": " + cudaGetErrorString(result));
}

// CUDA loads a kernel at its first launch, and may wait for running kernels to end first. So load
// every kernel that will be launched beside a persistent one before that one starts.
template <typename... Kernels> void preload(Kernels *...kernels) {
    cudaFuncAttributes attributes{};
    (check(cudaFuncGetAttributes(&attributes, kernels), "loading a kernel"), ...);
}

namespace detail {

template <auto release> struct Releaser {
    template <typename T> void operator()(T *resource) const { release(resource); }
};

template <typename T, auto release> using Owned = std::unique_ptr<T, Releaser<release>>;

} // namespace detail

// A zeroed value in the host's memory, which kernels can reach too.
template <typename T> class Mapped {
public:
    Mapped() {
        void *memory = nullptr;
        check(cudaHostAlloc(&memory, sizeof(T), cudaHostAllocMapped), "allocating mapped memory");
        host_.reset(static_cast<T *>(memset(memory, 0, sizeof(T))));
        check(cudaHostGetDevicePointer(&device_, memory, 0), "mapping memory into the GPU");
    }

    T &operator*() const { return *host_; }
    T *operator->() const { return host_.get(); }
    [[nodiscard]] T *on_device() const { return static_cast<T *>(device_); }

private:
    detail::Owned<T, cudaFreeHost> host_;
    void *device_ = nullptr;
};

// A channel, registered with the current GPU, and a stream for the kernels that use it.
//
// Making or destroying one may wait for every kernel on the GPU. With several, make them all before
// the first launch, and stop them all before the first is destroyed.
class Registration {
public:
    // Takes a channel that was opened with LOWLAT_DEVICE, and has not been used since.
    explicit Registration(lowlat::Channel channel) : channel_(unused(std::move(channel))) {
        size_t size = 0;
        void *memory = lowlat_memory(channel_.get(), &size);
        check(cudaHostRegister(memory, size, cudaHostRegisterMapped),
              "registering the channel's memory with CUDA");
        registered_.reset(memory);

        // The default stream neither waits for this one nor holds it up.
        cudaStream_t stream = nullptr;
        check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), "making a stream");
        stream_.reset(stream);
        upload_state(memory);
    }
    Registration(const Registration &) = delete;
    Registration &operator=(const Registration &) = delete;
    ~Registration() {
        request_stop();
        cudaStreamSynchronize(stream());
    }

    [[nodiscard]] Handle handle() const {
        return {static_cast<State *>(state_.get()), stop_.on_device()};
    }
    [[nodiscard]] cudaStream_t stream() const { return stream_.get(); }
    [[nodiscard]] lowlat_info info() const { return channel_.info(); }

    // Starts kernel(handle(), arguments...) on one team. It carries on where the last one ended.
    template <typename Team, typename... Parameters, typename... Arguments>
    void launch(void (*kernel)(Handle, Parameters...), const Arguments &...arguments) {
        if (is_running())
            throw Error(EBUSY, "a kernel is using the channel; stop it and wait for it first");
        lowlat_word_store(&*stop_, 0);
        cudaLaunchConfig_t config{};
        config.gridDim = dim3(1);
        config.blockDim = dim3(Team::size);
        config.stream = stream();
        check(cudaLaunchKernelEx(&config, kernel, handle(), arguments...), "launching a kernel");
    }

    // Makes the kernel's waits return Status::stopped. Any thread or signal handler may call it.
    void request_stop() const noexcept { lowlat_word_store(&*stop_, 1); }

    // Sleeps until the kernel has ended. Returns false after a time-out, and throws if it faulted.
    // A kernel cannot see its engine die, so this stops it then.
    bool wait(Timeout timeout = forever) const {
        const auto began = std::chrono::steady_clock::now();
        while (is_running()) {
            if (std::chrono::steady_clock::now() - began >= timeout)
                return false;
            if (engine_has_died())
                request_stop();
            std::this_thread::sleep_for(std::chrono::milliseconds(5));
        }
        return true;
    }

private:
    static lowlat::Channel unused(lowlat::Channel channel) {
        size_t size = 0;
        if (const char *reason = why_unfit(lowlat_memory(channel.get(), &size)))
            throw Error(EINVAL, reason);
        return channel;
    }

    [[nodiscard]] bool engine_has_died() const {
        const auto *header = static_cast<const lowlat_header *>(registered_.get());
        pollfd notify{channel_.fd(), 0, 0};
        return (header->optional_features & LOWLAT_OPTIONAL_MORTAL) != 0 && poll(&notify, 1, 0) > 0;
    }

    [[nodiscard]] bool is_running() const {
        const cudaError_t result = cudaStreamQuery(stream());
        if (result != cudaErrorNotReady)
            check(result, "running a kernel");
        return result == cudaErrorNotReady;
    }

    // The ring's private arrays follow the state.
    void upload_state(void *memory) {
        std::vector<uint32_t> scratch(lowlat_ring_scratch_words(memory));
        const size_t scratch_size = scratch.size() * sizeof(uint32_t);
        void *mapped = nullptr;
        void *allocated = nullptr;
        check(cudaHostGetDevicePointer(&mapped, memory, 0), "mapping the channel into the GPU");
        check(cudaMalloc(&allocated, sizeof(State) + scratch_size), "allocating on the GPU");
        state_.reset(allocated);
        auto *arrays = reinterpret_cast<uint32_t *>(handle().state + 1);

        State state{};
        lowlat_ring_init(&state.ring, memory, scratch.data());
        lowlat_ring_place(&state.ring, memory, static_cast<uint8_t *>(mapped), arrays);
        const char *action = "copying the ring's state to the GPU";
        check(cudaMemcpyAsync(allocated, &state, sizeof(state), cudaMemcpyHostToDevice, stream()),
              action);
        check(
            cudaMemcpyAsync(arrays, scratch.data(), scratch_size, cudaMemcpyHostToDevice, stream()),
            action);
        check(cudaStreamSynchronize(stream()), action);
    }

    lowlat::Channel channel_;
    Mapped<uint64_t> stop_;
    detail::Owned<void, cudaHostUnregister> registered_;
    detail::Owned<void, cudaFree> state_;
    detail::Owned<CUstream_st, cudaStreamDestroy> stream_;
};

} // namespace lowlat::device
