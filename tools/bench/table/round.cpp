// SPDX-License-Identifier: MIT
// One short round of a contender on the loop wire, in ./dev bench. It prints one number.
#include "tools/bench/table/timing.hpp"
#include "user/engine.hpp"

#include <atomic>

namespace {

using namespace lowlat::table;

constexpr uint64_t streamed = 2'000'000;
constexpr uint32_t slot_size = 256;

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

template <size_t size> double latency(uint32_t far_cpu, unsigned idle_channels) {
    lowlat::user::Engine engine;
    std::vector<lowlat::Channel> idle;
    for (unsigned i = 0; i < idle_channels; i++) {
        engine.add(std::to_string(i), loop_on(far_cpu, 0));
        idle.push_back(engine.open(std::to_string(i)));
    }
    engine.add("busy", loop_on(far_cpu, LOWLAT_IDLE_NEVER));
    const auto owner = engine.open("busy");
    lowlat_channel *channel = owner.get();

    lowlat_message message{};
    lowlat_buffer buffer{};
    return median_round_trip_ns(
        [&](uint64_t number) {
            // As a reply, so that the poller times it. The request goes once the reply is out.
            require(lowlat_claim(channel, number != 0 ? &message : nullptr, &buffer, 0) == 0);
            write_payload<size>(buffer.data, number);
            buffer.length = size;
            require(lowlat_send(channel, &buffer, 1) == 0);
            require(number == 0 || lowlat_release(channel, &message, 1) == 0);
        },
        [&](uint64_t number) {
            require(lowlat_receive(channel, &message, 1, LOWLAT_FOREVER) == 1);
            check_payload<size>(message.data, message.length, number);
        });
}

// Each message crosses to the poller and back, and counts once. `burst` go in one call.
template <size_t burst> double messages_per_second(uint32_t far_cpu) {
    lowlat::user::Engine engine;
    engine.add("busy", loop_on(far_cpu, LOWLAT_IDLE_NEVER, LOWLAT_MAX_BATCH));
    const auto owner = engine.open("busy");
    lowlat_channel *channel = owner.get();

    std::array<lowlat_message, LOWLAT_MAX_BATCH> messages{};
    std::array<lowlat_buffer, burst> buffers{};
    const auto start = Clock::now();
    uint64_t received = 0;
    for (uint64_t sent = 0; received < streamed;) {
        while (sent - received + burst <= slots / 2) {
            for (auto &buffer : buffers) {
                require(lowlat_claim(channel, nullptr, &buffer, LOWLAT_FOREVER) == 0);
                write_payload<32>(buffer.data, sent++);
                buffer.length = 32;
            }
            require(lowlat_send(channel, buffers.data(), burst) == 0);
        }
        const int count = lowlat_receive(channel, messages.data(), messages.size(), LOWLAT_FOREVER);
        require(count > 0);
        for (const auto &message : std::span(messages).first(static_cast<size_t>(count)))
            check_payload<32>(message.data, message.length, received++);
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

int main(int argc, char **argv) { return print_round({argv, static_cast<size_t>(argc)}, run); }
