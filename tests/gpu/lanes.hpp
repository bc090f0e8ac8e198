// SPDX-License-Identifier: MIT
// Teams for a kernel's logic on a CPU. Each steps the rest of the world while the kernel waits.
#pragma once

#include "tests/fake/random.hpp"

#include <lowlat/device_channel.hpp>

#include <array>
#include <cstdio>
#include <functional>
#include <numeric>
#include <ucontext.h>

namespace lowlat::test {

// NOLINTBEGIN(*-non-const-global-variables): a team's functions are static, as on a GPU
struct OneLane : device::Thread {
    static void run(const std::function<void()> &kernel, std::function<void()> step_world) {
        world = std::move(step_world);
        kernel();
    }
    static void after_vain_look() { world(); }

    static inline std::function<void()> world;
};

// A warp that is as divergent as CUDA allows: between the points where lanes meet, each runs
// alone, in a random order. It aborts where a real warp might hang.
struct Lanes : device::Thread {
    static constexpr uint32_t size = 32;

    static uint32_t rank() { return current; }
    static void sync() { meet(syncing); }

    static uint64_t broadcast(uint64_t value, uint32_t from) {
        offered.at(current) = value;
        meet(from);
        return taken;
    }

    static void after_vain_look() {
        if (current == 0)
            OneLane::world();
    }

    static void run(const std::function<void()> &kernel, std::function<void()> step_world) {
        constexpr size_t stack_size = 256 << 10;
        std::vector<char> stacks(size * stack_size);
        OneLane::world = std::move(step_world);
        body = &kernel;
        for (uint32_t lane = 0; lane < size; lane++)
            start(contexts.at(lane), &stacks[lane * stack_size], stack_size);

        Random random(1);
        do {
            std::vector<uint32_t> waiting(size);
            std::iota(waiting.begin(), waiting.end(), 0);
            while (!waiting.empty()) {
                current = random.take_from(waiting);
                swapcontext(&scheduler, &contexts.at(current));
            }
            if (std::ranges::count(reasons, reasons[0]) != size) {
                std::fputs("a warp's lanes did not all come to the same point\n", stderr);
                std::abort();
            }
            taken = offered.at(reasons[0] % size);
        } while (reasons[0] != ended);
    }

private:
    // A lower reason is the lane that broadcasts.
    static constexpr uint32_t syncing = size;
    static constexpr uint32_t ended = size + 1;

    [[gnu::noinline]] static void start(ucontext_t &context, char *stack, size_t stack_size) {
        getcontext(&context);
        context.uc_stack = {.ss_sp = stack, .ss_flags = 0, .ss_size = stack_size};
        makecontext(&context, run_lane, 0);
    }

    static void run_lane() {
        (*body)();
        meet(ended);
    }

    static void meet(uint32_t reason) {
        reasons.at(current) = reason;
        swapcontext(&contexts.at(current), &scheduler);
    }

    static inline const std::function<void()> *body;
    static inline ucontext_t scheduler;
    static inline std::array<ucontext_t, size> contexts;
    static inline std::array<uint32_t, size> reasons;
    static inline std::array<uint64_t, size> offered;
    static inline uint64_t taken;
    static inline uint32_t current;
};
// NOLINTEND(*-non-const-global-variables)

} // namespace lowlat::test
