// SPDX-License-Identifier: MIT
// ./dev demo where no guest can be had: the sensor loopback on the virtual NIC, in one process.
// A poller has one CPU, and this thread plays the FPGA, the card and the application.
#include "common/util/failure.hpp"
#include "common/util/units.hpp"
#include "user/engine.hpp"

#include <algorithm>
#include <chrono>
#include <cstring>
#include <sched.h>

namespace lowlat {
namespace {

using Clock = std::chrono::steady_clock;
using Frame = std::array<uint8_t, 32>;

constexpr uint64_t frames = 10'000;
constexpr auto patience = std::chrono::seconds(10);

std::vector<uint32_t> allowed_cpus() {
    cpu_set_t set{};
    sched_getaffinity(0, sizeof(set), &set);
    std::vector<uint32_t> cpus;
    for (uint32_t cpu = 0; cpu < CPU_SETSIZE; cpu++)
        if (CPU_ISSET(cpu, &set))
            cpus.push_back(cpu);
    return cpus;
}

void stay_on(uint32_t cpu) {
    cpu_set_t set{};
    CPU_SET(cpu, &set);
    sched_setaffinity(0, sizeof(set), &set);
}

// The application's part. It never waits, since this thread must also play the card.
void echo_if_any(lowlat_channel *channel) {
    lowlat_message request{};
    if (detail::check(lowlat_receive(channel, &request, 1, 0)) == 0)
        return;
    lowlat_buffer reply{};
    detail::check(lowlat_claim(channel, &request, &reply, 0));
    std::memcpy(reply.data, request.data, request.length);
    reply.length = request.length;
    detail::check(lowlat_send(channel, &reply, 1));
    detail::check(lowlat_release(channel, &request, 1));
}

uint64_t round_trip_ns(user::VirtualBoard &board, lowlat_channel *channel, uint64_t number,
                       bool shares_cpu) {
    Frame frame{};
    std::memcpy(frame.data(), &number, sizeof(number));
    const auto sent_at = Clock::now();
    if (!board.send_frame(frame))
        throw Failure(Cause::failed, "frame {} was lost", number);

    std::optional<std::span<const uint8_t>> reply;
    while (!(reply = board.take_reply())) {
        if (Clock::now() - sent_at > patience)
            throw Failure(Cause::failed, "frame {} got no reply", number);
        echo_if_any(channel);
        if (shares_cpu)
            std::this_thread::yield();
    }
    const std::chrono::nanoseconds taken = Clock::now() - sent_at;
    if (!std::ranges::equal(*reply, frame))
        throw Failure(Cause::failed, "the reply to frame {} was wrong", number);
    return static_cast<uint64_t>(taken.count());
}

int run_demo(int /*argc*/, char ** /*argv*/) {
    const std::vector<uint32_t> cpus = allowed_cpus();
    const bool shares_cpu = cpus.size() == 1;
    lowlat_settings settings{};
    settings.wire = LOWLAT_WIRE_HSB;
    settings.slots = 1024;
    settings.slot_size = sizeof(Frame);
    settings.batch = 16;
    settings.cpu = cpus.back();
    settings.idle_ns = shares_cpu ? 0 : LOWLAT_IDLE_NEVER;

    user::Engine engine;
    user::VirtualBoard &board = engine.add_virtual("syndromes", settings);
    const Channel channel = engine.open("syndromes");
    stay_on(cpus.front());

    std::vector<uint64_t> times(frames);
    for (uint64_t number = 0; number < frames; number++)
        times[number] = round_trip_ns(board, channel.get(), number, shares_cpu);
    std::ranges::sort(times);

    fmt::print("All {} frames were answered, and none was lost.\n", frames);
    fmt::print("Round trip: median {}, 99th percentile {}, worst {}.\n",
               show_duration(times[frames / 2]), show_duration(times[frames * 99 / 100]),
               show_duration(times.back()));
    fmt::print("These times leave out PCIe, the NIC and the wire: they say nothing about a real "
               "NIC.\n");
    return 0;
}

} // namespace
} // namespace lowlat

int main(int argc, char **argv) {
    return lowlat::run_main("virtual-demo", lowlat::run_demo, argc, argv);
}
