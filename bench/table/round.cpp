// SPDX-License-Identifier: MIT
// One short round of one native contender in ./dev bench. It prints one number.
#include "user/local.hpp"

#include <algorithm>
#include <atomic>
#include <cstdio>
#include <cstring>
#include <numeric>
#include <sched.h>
#include <thread>
#include <vector>

namespace {

using Clock = std::chrono::steady_clock;

constexpr size_t warm_up = 5'000;
constexpr size_t round_trips = 50'000;
constexpr uint64_t streamed = 2'000'000;
constexpr uint32_t slots = 1024;
constexpr uint32_t slot_size = 256;

void pin(pthread_t thread, uint32_t cpu) {
    cpu_set_t set;
    CPU_ZERO(&set);
    CPU_SET(cpu, &set);
    if (const int error = pthread_setaffinity_np(thread, sizeof(set), &set))
        throw std::system_error(error, std::generic_category(), "CPU " + std::to_string(cpu));
}

void require(bool condition) {
    if (!condition)
        throw std::runtime_error("a message was wrong or missing");
}

// The clock is read while each message is away, so its cost pads neither side of a ratio.
template <typename Send, typename Await> double median_round_trip_ns(Send send, Await await) {
    std::vector<Clock::time_point> sent_at(warm_up + round_trips + 1);
    for (uint64_t number = 0; number < sent_at.size(); number++) {
        send(number);
        sent_at[number] = Clock::now();
        await(number);
    }
    std::vector<Clock::duration> times(round_trips);
    for (size_t i = 0; i < round_trips; i++)
        times[i] = sent_at[warm_up + i + 1] - sent_at[warm_up + i];
    // The mean of the middle fifth: a clock may step by a tenth of a round trip.
    std::ranges::sort(times);
    const auto middle = std::span(times).subspan(round_trips * 2 / 5, round_trips / 5);
    return static_cast<double>(std::reduce(middle.begin(), middle.end()).count()) /
           static_cast<double>(middle.size());
}

double ping_pong(uint32_t far_cpu) {
    constexpr uint64_t end = UINT64_MAX;
    struct alignas(LOWLAT_LINE_SIZE) Line {
        std::atomic<uint64_t> value = end - 1;
    } ping, pong;

    std::jthread far([&ping, &pong] {
        for (uint64_t seen = end - 1; seen != end;) {
            const uint64_t value = ping.value.load(std::memory_order_acquire);
            if (value != seen)
                pong.value.store(seen = value, std::memory_order_release);
        }
    });
    pin(far.native_handle(), far_cpu);
    const double ns = median_round_trip_ns(
        [&](uint64_t number) { ping.value.store(number, std::memory_order_release); },
        [&](uint64_t number) {
            while (pong.value.load(std::memory_order_acquire) != number) {
            }
        });
    ping.value = end;
    return ns;
}

lowlat_settings loop_on(uint32_t cpu, uint64_t idle_ns, uint32_t batch = 16) {
    return {LOWLAT_WIRE_LOOP, 0, slots, slot_size, batch, cpu, idle_ns, 0, {}};
}

// Every byte is written and every byte is read, as an application would.
template <size_t size> class Payload {
public:
    static void write(lowlat_buffer &buffer, uint64_t number) {
        std::fill_n(static_cast<uint64_t *>(buffer.data), words, number);
        buffer.length = size;
    }

    static void check(const lowlat_message &message, uint64_t number) {
        uint64_t difference = message.length ^ size;
        for (const uint64_t word : std::span(static_cast<const uint64_t *>(message.data), words))
            difference |= word ^ number;
        require(difference == 0);
    }

private:
    static constexpr size_t words = size / sizeof(uint64_t);
};

template <size_t size> double latency(uint32_t far_cpu, unsigned idle_channels) {
    lowlat::user::Local local;
    std::vector<lowlat::Channel> idle;
    for (unsigned i = 0; i < idle_channels; i++) {
        local.add(std::to_string(i), loop_on(far_cpu, 0));
        idle.push_back(local.open(std::to_string(i)));
    }
    local.add("busy", loop_on(far_cpu, LOWLAT_IDLE_NEVER));
    const auto owner = local.open("busy");
    lowlat_channel *channel = owner.get();

    lowlat_message message{};
    lowlat_buffer buffer{};
    return median_round_trip_ns(
        [&](uint64_t number) {
            // As a reply, so that the poller times it. The request goes once the reply is out.
            require(lowlat_claim(channel, number != 0 ? &message : nullptr, &buffer, 0) == 0);
            Payload<size>::write(buffer, number);
            require(lowlat_send(channel, &buffer, 1) == 0);
            require(number == 0 || lowlat_release(channel, &message, 1) == 0);
        },
        [&](uint64_t number) {
            require(lowlat_receive(channel, &message, 1, LOWLAT_FOREVER) == 1);
            Payload<size>::check(message, number);
        });
}

// Each message crosses to the poller and back, and counts once. `burst` go in one call.
template <size_t burst> double messages_per_second(uint32_t far_cpu) {
    lowlat::user::Local local;
    local.add("busy", loop_on(far_cpu, LOWLAT_IDLE_NEVER, LOWLAT_MAX_BATCH));
    const auto owner = local.open("busy");
    lowlat_channel *channel = owner.get();

    std::array<lowlat_message, LOWLAT_MAX_BATCH> messages{};
    std::array<lowlat_buffer, burst> buffers{};
    const auto start = Clock::now();
    uint64_t received = 0;
    for (uint64_t sent = 0; received < streamed;) {
        while (sent - received + burst <= slots / 2) {
            for (auto &buffer : buffers) {
                require(lowlat_claim(channel, nullptr, &buffer, LOWLAT_FOREVER) == 0);
                Payload<32>::write(buffer, sent++);
            }
            require(lowlat_send(channel, buffers.data(), burst) == 0);
        }
        const int count = lowlat_receive(channel, messages.data(), messages.size(), LOWLAT_FOREVER);
        require(count > 0);
        for (const auto &message : std::span(messages).first(static_cast<size_t>(count)))
            Payload<32>::check(message, received++);
        require(lowlat_release(channel, messages.data(), static_cast<size_t>(count)) == 0);
    }
    return static_cast<double>(received) /
           std::chrono::duration<double>(Clock::now() - start).count();
}

double run(const std::string &contender, uint32_t far_cpu) {
    if (contender == "ping-pong")
        return ping_pong(far_cpu);
    if (contender == "32")
        return latency<32>(far_cpu, 0);
    if (contender == "64")
        return latency<64>(far_cpu, 0);
    if (contender == "256")
        return latency<256>(far_cpu, 0);
    if (contender == "crowded")
        return latency<32>(far_cpu, 255);
    if (contender == "rate")
        return messages_per_second<LOWLAT_MAX_BATCH>(far_cpu);
    if (contender == "rate-singly")
        return messages_per_second<1>(far_cpu);
    throw std::invalid_argument("no contender " + contender);
}

} // namespace

int main(int argc, char **argv) try {
    if (argc != 4)
        throw std::invalid_argument("usage: CONTENDER NEAR_CPU FAR_CPU");
    pin(pthread_self(), static_cast<uint32_t>(std::stoul(argv[2])));
    std::printf("%.1f\n", run(argv[1], static_cast<uint32_t>(std::stoul(argv[3]))));
    return 0;
} catch (const std::exception &error) {
    std::fprintf(stderr, "%s: %s\n", argv[0], error.what());
    return 2;
}
