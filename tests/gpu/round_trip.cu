// SPDX-License-Identifier: MIT
// gpu-round-trip [COUNT]: a kernel sends numbered messages through the user engine's loop wire. A
// round trip is a write by the GPU, a turn of a spinning CPU thread and a read by the GPU, just as
// in the bare flag ping-pong beside it.
//
// Only one kernel runs at a time, every kernel ends by itself, and no thread that a kernel waits
// for calls CUDA. So neither lazy loading nor an implicit synchronisation can cause a deadlock.
#include "tests/gpu/numbered.hpp"
#include "user/engine.hpp"

#include <lowlat/device.cuh>

#include <charconv>
#include <cinttypes>
#include <csignal>
#include <cstdio>
#include <sched.h>
#include <unistd.h>

namespace lowlat::test {
namespace {

using Clock = std::chrono::steady_clock;
using device::check;

constexpr int skipped = 77;
constexpr uint32_t slots = 256;
constexpr uint64_t rounds = 10;
constexpr double target = 1.2;

struct Flags {
    alignas(LOWLAT_LINE_SIZE) uint64_t ping; // from the GPU
    alignas(LOWLAT_LINE_SIZE) uint64_t pong;
};

template <typename Team, Lengths lengths>
__global__ void send_numbered(device::Handle handle, Plan plan, Findings *findings) {
    const Findings found = Numbered<Team, lengths>(handle, plan).run();
    if (Team::rank() == 0)
        *findings = found;
}

// Reads the clock only in a long wait, so that doing so is no part of a round trip. A limit on the
// looks alone will not do: a CPU makes millions of them while its partner waits to be scheduled.
LOWLAT_ON_DEVICE bool await_pong(Flags *flags, uint64_t number, uint64_t patience_ns) {
    constexpr uint32_t looks_per_clock_read = 1U << 20U;
    uint64_t deadline = 0;
    for (uint32_t looks = 1; lowlat_word_load(&flags->pong) != number; looks++) {
        if (looks % looks_per_clock_read != 0)
            continue;
        const uint64_t now = device::Thread::now_ns();
        if (deadline == 0)
            deadline = now + patience_ns;
        if (now >= deadline)
            return false;
    }
    return true;
}

// No payload and no fence: the least that a round trip can be.
__global__ void play_ping_pong(Flags *flags, Plan plan, Findings *findings) {
    const uint64_t began = device::Thread::now_ns();
    for (uint64_t number = 1; number <= plan.count; number++) {
        lowlat_word_store(&flags->ping, number);
        if (!await_pong(flags, number, plan.patience_ns)) {
            findings->status = device::Status::timed_out;
            return;
        }
    }
    findings->elapsed_ns = device::Thread::now_ns() - began;
    findings->received = plan.count;
}

__global__ void answer_once(Flags *flags, uint64_t number) {
    lowlat_word_store(&flags->ping, number);
}

// Narrow descriptors, wide ones, and payloads that are mostly in slots.
constexpr std::array<uint32_t, 3> mixed_slot_sizes = {32, 96, 400};

// The one argument, or ten million. Returns 0 after a complaint.
uint64_t count_asked(int argc, char **argv) {
    uint64_t count = 10'000'000;
    const std::string_view text = argc == 2 ? argv[1] : "10000000";
    const auto [end, error] = std::from_chars(text.begin(), text.end(), count);
    if (argc <= 2 && error == std::errc() && end == text.end() && count >= 20'000 &&
        count <= 1'000'000'000)
        return count;
    std::fputs("the only argument is a number of messages, from 20000 to 1000000000\n", stderr);
    return 0;
}

// Takes the last CPU that this thread may use away from it. Returns nothing if it is the only one.
std::optional<uint32_t> set_cpu_aside() {
    cpu_set_t allowed;
    if (sched_getaffinity(0, sizeof(allowed), &allowed) != 0 || CPU_COUNT(&allowed) < 2)
        return std::nullopt;
    uint32_t cpu = CPU_SETSIZE - 1;
    while (!CPU_ISSET(cpu, &allowed))
        cpu--;
    CPU_CLR(cpu, &allowed);
    sched_setaffinity(0, sizeof(allowed), &allowed);
    return cpu;
}

// Its poller spins for as long as `engine` lasts.
Channel open_loop(user::Engine &engine, uint32_t cpu, uint32_t slot_size) {
    engine.add("numbered", {LOWLAT_WIRE_LOOP, 0, slots, slot_size, 16, cpu, 1'000'000, 0, {}});
    return engine.open("numbered", LOWLAT_DEVICE);
}

// Throws unless all is well.
void require_clean(const char *name, const Plan &plan, const Findings &found) {
    if (found.is_clean(plan))
        return;
    std::printf("%s: %" PRIu64 " of %" PRIu64 " received; %" PRIu64 " stale, %" PRIu64
                " torn, %" PRIu64 " out of order; %s\n",
                name, found.received, plan.count, found.stale, found.torn, found.out_of_order,
                describe(found.status));
    throw std::runtime_error("messages did not come back as they were sent");
}

template <typename... Parameters>
void launch_alone(void (*kernel)(Parameters...), std::type_identity_t<Parameters>... arguments) {
    cudaLaunchConfig_t config{};
    config.gridDim = config.blockDim = dim3(1);
    check(cudaLaunchKernelEx(&config, kernel, arguments...), "launching a kernel");
}

// The last way out, should the driver itself hang.
void allow_time_for(uint64_t messages) {
    std::signal(SIGALRM, [](int) {
        constexpr std::string_view words = "failed: a step did not end in time\n";
        (void)!write(STDOUT_FILENO, words.data(), words.size());
        _exit(1);
    });
    alarm(static_cast<unsigned>(120 + messages / 10'000));
}

double mean_ns(const char *name, const Plan &plan, const Findings &found) {
    require_clean(name, plan, found);
    return static_cast<double>(found.elapsed_ns) / static_cast<double>(plan.count);
}

// Keeps the poller's CPU busy with the other half of the ping-pong.
std::jthread echo_flags(Flags &flags, uint32_t cpu) {
    return std::jthread([&flags, cpu](const std::stop_token &stop) {
        cpu_set_t only;
        CPU_ZERO(&only);
        CPU_SET(cpu, &only);
        sched_setaffinity(0, sizeof(only), &only);
        for (uint64_t last = 0; !stop.stop_requested();)
            if (const uint64_t ping = lowlat_word_load(&flags.ping); ping != last)
                lowlat_word_store(&flags.pong, last = ping);
    });
}

class Bench {
public:
    explicit Bench(uint32_t cpu) : cpu_(cpu) {}

    // Each of these returns the mean round trip in nanoseconds.
    template <typename Team, Lengths lengths>
    double rings(uint64_t count, uint32_t slot_size = 32, uint32_t window = 1) {
        allow_time_for(count);
        const Plan plan{.first = checked_, .count = count, .window = window};
        *findings_ = {};
        user::Engine engine;
        device::Registration channel(open_loop(engine, cpu_, slot_size));
        channel.launch<Team>(send_numbered<Team, lengths>, plan, findings_.on_device());
        channel.wait();
        checked_ += findings_->received;
        const std::string name = std::string(Team::size == 1 ? "a thread, " : "a warp, ") +
                                 std::to_string(slot_size) + "-byte slots, window " +
                                 std::to_string(window);
        return mean_ns(name.c_str(), plan, *findings_);
    }

    double flag(uint64_t count) {
        allow_time_for(count);
        const Plan plan{.count = count};
        *findings_ = {};
        *flags_ = {};
        const std::jthread partner = echo_flags(*flags_, cpu_);
        std::this_thread::sleep_for(std::chrono::milliseconds(20));
        launch_alone(play_ping_pong, flags_.on_device(), plan, findings_.on_device());
        check(cudaDeviceSynchronize(), "running the ping-pong");
        return mean_ns("the bare flag", plan, *findings_);
    }

    // At its best: the request is an argument, and the CPU spins on the answer.
    double launches(uint64_t count) {
        allow_time_for(count * 100);
        *flags_ = {};
        const auto began = Clock::now();
        for (uint64_t number = 1; number <= count; number++) {
            launch_alone(answer_once, flags_.on_device(), number);
            for (uint32_t looks = 1; lowlat_word_load(&flags_->ping) != number; looks++)
                if (looks % (1U << 24U) == 0)
                    check(cudaDeviceSynchronize(), "running a kernel");
        }
        const std::chrono::duration<double, std::nano> elapsed = Clock::now() - began;
        check(cudaDeviceSynchronize(), "running a kernel");
        return elapsed.count() / static_cast<double>(count);
    }

    // The ping-pong must outlast a partner that is kept off its CPU, and give up on one that is
    // gone.
    void flag_with_late_partner() {
        allow_time_for(0);
        *findings_ = {};
        *flags_ = {};
        const Plan plan{.count = 1};
        launch_alone(play_ping_pong, flags_.on_device(), plan, findings_.on_device());
        std::this_thread::sleep_for(std::chrono::milliseconds(200));
        lowlat_word_store(&flags_->pong, 1);
        check(cudaDeviceSynchronize(), "running the ping-pong");
        require_clean("the bare flag, answered late", plan, *findings_);

        *flags_ = {};
        launch_alone(play_ping_pong, flags_.on_device(), Plan{.count = 1, .patience_ns = 1'000'000},
                     findings_.on_device());
        check(cudaDeviceSynchronize(), "running the ping-pong");
        if (findings_->status != device::Status::timed_out)
            throw std::runtime_error("the bare flag did not time out with no partner");
    }

    // A second kernel must carry on where the first ended, and a waiting one must stop when asked.
    template <typename Team> void relaunch_and_stop() {
        allow_time_for(0);
        const auto kernel = send_numbered<Team, Lengths::mixed>;
        user::Engine engine;
        device::Registration channel(open_loop(engine, cpu_, 96));
        for (const uint64_t first : {0, 1000}) {
            const Plan plan{.first = first, .count = 1000, .window = 7};
            *findings_ = {};
            channel.launch<Team>(kernel, plan, findings_.on_device());
            channel.wait();
            require_clean("one kernel after another", plan, *findings_);
        }
        // With no window it sends nothing, and so waits.
        channel.launch<Team>(kernel, Plan{.count = 1, .window = 0}, findings_.on_device());
        channel.wait(std::chrono::milliseconds(20));
        channel.request_stop();
        channel.wait();
        if (findings_->status != device::Status::stopped)
            throw std::runtime_error(std::string("a kernel did not stop when asked: ") +
                                     describe(findings_->status));
    }

    [[nodiscard]] uint64_t checked() const { return checked_; }

private:
    uint32_t cpu_;
    uint64_t checked_ = 0;
    device::Mapped<Findings> findings_;
    device::Mapped<Flags> flags_;
};

double median(std::vector<double> values) {
    std::ranges::sort(values);
    return (values[values.size() / 2] + values[(values.size() - 1) / 2]) / 2;
}

void compare(Bench &bench, uint64_t count) {
    const uint64_t share = (count + 2 * rounds - 1) / (2 * rounds);
    std::vector<double> flag, thread, warp, launch;
    bench.flag(share / 10);
    bench.launches(100);

    std::puts("mean round trip in ns    flag   thread     warp   launch");
    for (uint64_t round = 1; round <= rounds; round++) {
        flag.push_back(bench.flag(share / 2));
        thread.push_back(bench.rings<device::Thread, Lengths::of_32_bytes>(share));
        warp.push_back(bench.rings<device::Warp, Lengths::of_32_bytes>(share));
        launch.push_back(bench.launches(share / 100));
        std::printf("round %-14" PRIu64 " %8.0f %8.0f %8.0f %8.0f\n", round, flag.back(),
                    thread.back(), warp.back(), launch.back());
    }
    std::printf("%-20s %8.0f %8.0f %8.0f %8.0f\n", "median", median(flag), median(thread),
                median(warp), median(launch));
    for (const auto &[name, ns] : {std::pair{"thread", median(thread)}, {"warp", median(warp)}})
        std::printf("a %s: %.2f x the bare flag (target %.1f: %s), %.2f x a launch\n", name,
                    ns / median(flag), target, ns <= target * median(flag) ? "met" : "MISSED",
                    ns / median(launch));
}

// A driver that is there but does not work is a failure.
bool has_gpu() {
    int driver = 0;
    int count = 0;
    const cudaError_t result = cudaGetDeviceCount(&count);
    cudaDriverGetVersion(&driver);
    if (driver == 0 || result == cudaErrorNoDevice || result == cudaErrorStubLibrary)
        return false;
    check(result, "looking for a GPU");
    return count != 0;
}

int run_all(uint64_t count) {
    allow_time_for(0);
    unsetenv("CUDA_LAUNCH_BLOCKING"); // or no kernel could be asked to stop
    // Before CUDA starts threads of its own, so that they keep off it.
    const auto cpu = set_cpu_aside();
    if (!cpu || !has_gpu()) {
        std::puts(cpu ? "skipped: there is no GPU" : "skipped: this needs two CPUs");
        return skipped;
    }
    cudaDeviceProp card{};
    check(cudaGetDeviceProperties(&card, 0), "asking about the GPU");
    std::printf("%s (sm_%d%d), with the poller on CPU %u\n", card.name, card.major, card.minor,
                *cpu);

    Bench bench(*cpu);
    compare(bench, count);
    for (const uint32_t slot_size : mixed_slot_sizes) {
        for (const uint32_t window : {1U, slots - 1}) {
            bench.rings<device::Thread, Lengths::mixed>(count / 200, slot_size, window);
            bench.rings<device::Warp, Lengths::mixed>(count / 200, slot_size, window);
        }
    }
    bench.flag_with_late_partner();
    bench.relaunch_and_stop<device::Thread>();
    bench.relaunch_and_stop<device::Warp>();
    std::printf("passed: %" PRIu64 " messages, none stale, torn or out of order\n",
                bench.checked());
    return 0;
}

} // namespace
} // namespace lowlat::test

int main(int argc, char **argv) {
    std::setvbuf(stdout, nullptr, _IOLBF, 0);
    try {
        const uint64_t count = lowlat::test::count_asked(argc, argv);
        return count == 0 ? 2 : lowlat::test::run_all(count);
    } catch (const std::exception &error) {
        std::printf("failed: %s\n", error.what());
        return 1;
    }
}
