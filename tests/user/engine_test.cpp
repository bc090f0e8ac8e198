// SPDX-License-Identifier: MIT
// The user engine's threads and leases, on the loop wire and the virtual NIC.
#include "libclient/adopt.h"
#include "tests/catch.hpp"
#include "user/channel.hpp"
#include "user/engine.hpp"

#include <lowlat/device_channel.hpp>

#include <algorithm>
#include <cstring>
#include <filesystem>
#include <sched.h>
#include <thread>

namespace lowlat::test {
namespace {

using namespace std::chrono_literals;

lowlat_settings loop(uint64_t idle_ns, uint32_t count = 8) {
    static const auto cpu = static_cast<uint32_t>(sched_getcpu());
    return {LOWLAT_WIRE_LOOP, 0, count, 64, 16, cpu, idle_ns, 0, {}};
}

void send(Channel &channel, uint64_t number) {
    auto buffer = channel.claim();
    std::memcpy(buffer.bytes().data(), &number, sizeof(number));
    buffer.send(sizeof(number));
}

std::optional<uint64_t> receive(Channel &channel) {
    const auto message = channel.receive(20s);
    uint64_t number = 0;
    if (!message)
        return std::nullopt;
    std::memcpy(&number, message.bytes().data(), sizeof(number));
    return number;
}

int error_of(const auto &action) {
    try {
        action();
    } catch (const std::system_error &error) {
        return error.code().value();
    } catch (const Error &error) {
        return error.code().value();
    }
    return 0;
}

auto entries_of(const char *folder) {
    return std::distance(std::filesystem::directory_iterator(folder), {});
}

TEST_CASE("a client that only polls learns of a dead engine by the time, not by its calls") {
    std::array<int, 2> ends{};
    REQUIRE(pipe(ends.data()) == 0);
    const Fd notify(ends[0]);
    Fd engine_end(ends[1]);
    user::Engine engine;
    auto attachment = engine.add("c", loop(0)).attach({}, 0, 0);
    const std::array fds = {attachment[0].get(), notify.get(), attachment[2].get(),
                            attachment[3].get()};
    lowlat_channel *handle = nullptr;
    detail::check(lowlat_adopt("c", 0, fds.data(), nullptr, nullptr, &handle));
    Channel channel(handle);

    CHECK(error_of([&] { (void)channel.receive(0s); }) == 0);
    engine_end = Fd();
    std::this_thread::sleep_for(300ms);
    CHECK(error_of([&] { (void)channel.receive(0s); }) == ENODEV);
}

TEST_CASE("no wake-up is lost while both sides sleep and a neighbour comes and goes") {
    user::Engine engine;
    engine.add("c", loop(0));
    auto channel = engine.open("c", LOWLAT_SLEEP);

    uint64_t echoed = 0;
    std::atomic<bool> done = false;
    std::thread client([&] {
        for (; echoed < 2000; echoed++) {
            send(channel, echoed);
            if (receive(channel) != echoed)
                break;
        }
        done = true;
    });
    while (!done) {
        engine.add("neighbour", loop(0));
        engine.open("neighbour");
        engine.observe("c");
        engine.remove("neighbour");
    }
    client.join();
    CHECK(echoed == 2000);
}

TEST_CASE("frames on the virtual NIC are answered, though the poller parks after each") {
    lowlat_settings settings = loop(0);
    settings.wire = LOWLAT_WIRE_HSB;
    settings.slot_size = GENERATE(32U, 236U, 1000U);
    user::Engine engine;
    user::VirtualBoard &board = engine.add_virtual("c", settings);
    auto channel = engine.open("c", LOWLAT_SLEEP);

    constexpr uint32_t frames = 300;
    const std::jthread client([&] {
        for (uint32_t number = 0; number < frames; number++) {
            const auto frame = channel.receive(20s);
            auto reply = channel.claim();
            std::ranges::copy(frame.bytes(), reply.bytes().begin());
            reply.send(frame.bytes().size());
        }
    });
    uint32_t answered = 0;
    for (uint32_t number = 0; number < frames; number++) {
        const std::vector frame(settings.slot_size, static_cast<uint8_t>(number));
        REQUIRE(board.send_frame(frame));
        std::optional<std::span<const uint8_t>> reply;
        while (!(reply = board.take_reply()))
            std::this_thread::yield();
        answered += std::ranges::equal(*reply, frame) ? 1 : 0;
    }
    CHECK(answered == frames);
}

TEST_CASE("a lease is exclusive, and its end keeps what was not released") {
    user::Engine engine;
    engine.add("c", loop(0));
    {
        auto first = engine.open("c", LOWLAT_SLEEP);
        CHECK(error_of([&] { engine.open("c"); }) == EBUSY);
        CHECK(engine.observe("c").holder.value().pid == static_cast<uint32_t>(getpid()));
        send(first, 1);
        send(first, 2);
        CHECK(receive(first) == 1U);
    }
    CHECK(!engine.observe("c").holder);
    auto second = engine.open("c", LOWLAT_SLEEP);
    CHECK(receive(second) == 2U);
    CHECK(engine.observe("c").counters[LOWLAT_C_RX_MESSAGES] == 2U);
}

TEST_CASE("a client learns that its channel has gone") {
    const unsigned flags = GENERATE(0U, LOWLAT_SLEEP);
    user::Engine engine;
    engine.add("c", loop(0));
    auto channel = engine.open("c", flags);
    engine.remove("c");
    CHECK(error_of([&] { channel.receive(); }) == ENODEV);
}

TEST_CASE("a refused or removed channel leaves nothing behind") {
    user::Engine engine;
    engine.add("first", loop(0));
    const auto descriptors = entries_of("/proc/self/fd");

    auto settings = loop(0);
    settings.cpu = 8000;
    CHECK(error_of([&] { engine.add("c", settings); }) == ERANGE);
    CHECK(error_of([&] { engine.add("c", loop(0, 0)); }) == EINVAL);
    CHECK(error_of([&] { engine.add("first", loop(0)); }) == EEXIST);
    CHECK(error_of([&] { engine.open("c"); }) == ENOENT);
    for (int i = 0; i < 20; i++) {
        engine.add("c", loop(0));
        engine.open("c");
        engine.remove("c");
    }
    CHECK(entries_of("/proc/self/fd") == descriptors);
}

TEST_CASE("each open is a worker, to which the memory looks like a channel of its own") {
    lowlat_settings settings = loop(GENERATE(uint64_t{0}, LOWLAT_IDLE_NEVER));
    settings.wire = LOWLAT_WIRE_HSB;
    settings.workers = 3;
    settings.steer_length = 1;
    user::Engine engine;
    auto &board = engine.add_virtual("c", settings);
    auto first = engine.open("c", LOWLAT_SLEEP);
    const auto third = [&] {
        const auto second = engine.open("c");
        auto opened = engine.open("c", settings.idle_ns == 0 ? 0 : LOWLAT_DEVICE);
        CHECK(error_of([&] { engine.open("c"); }) == EBUSY);
        return opened;
    }();
    const lowlat_info info = third.info();
    CHECK(std::array{info.worker, info.workers, info.slots, info.tx_slots} ==
          std::array{2U, 3U, 8U, 3U});
    size_t size = 0;
    const void *memory = lowlat_memory(third.get(), &size);
    CHECK(static_cast<const lowlat_header *>(memory)->memory_size <= size);
    CHECK((device::why_unfit(memory) == nullptr) == (settings.idle_ns != 0));

    // Workers come and go while another thread is answered.
    constexpr int frames = 50;
    const std::jthread echo([&] {
        for (int left = frames; left != 0; left--)
            if (auto frame = first.receive(20s))
                first.forward(frame);
    });
    for (int left = frames; left != 0; left--) {
        REQUIRE(board.send_frame(std::array<uint8_t, 8>{}));
        CHECK(engine.open("c").info().worker == 1);
        while (!board.take_reply())
            std::this_thread::yield();
    }
    CHECK(engine.observe("c").workers.at(0).counters.rx_messages == frames);
}

} // namespace
} // namespace lowlat::test
