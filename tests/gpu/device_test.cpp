// SPDX-License-Identifier: MIT
// device::Channel, by a thread and by a warp, against the engine on the fake NIC.
#include "tests/catch.hpp"
#include "tests/gpu/device_rig.hpp"
#include "tests/gpu/numbered.hpp"

#include <cstring>

#if __has_include(<catch2/catch_template_test_macros.hpp>)
#include <catch2/catch_template_test_macros.hpp>
#endif

// An exception must not leave a lane, so kernels use CHECK and never REQUIRE.
namespace lowlat::test {
namespace {

using device::Status;

template <typename Team, Lengths lengths = Lengths::mixed>
Findings send_numbered(DeviceRig &rig, const Plan &plan, const std::function<void()> &world) {
    Findings found;
    Team::run([&] { found = Numbered<Team, lengths>(rig.handle.get(), plan).run(); }, world);
    return found;
}

TEMPLATE_TEST_CASE("on ud, a send longer than the path MTU is refused", "", OneLane, Lanes) {
    DeviceRig rig(settings_for(LOWLAT_WIRE_UD, 4, 4096));
    rig.path.mtu = 1024;
    rig.reset_nic(true);
    TestType::run(
        [&] {
            device::Channel<TestType> channel(rig.handle.get());
            lowlat_buffer buffer{};
            CHECK(channel.claim(nullptr, buffer) == Status::ok);
            CHECK(channel.send(buffer, 1025) == Status::too_long);
            CHECK(channel.send(buffer, 1024) == Status::ok);
        },
        [] {});
}

TEMPLATE_TEST_CASE("numbered messages come back, across kernels", "", OneLane, Lanes) {
    const uint32_t slot_size = GENERATE(32U, 96U, 400U);
    const uint32_t slots = GENERATE(2U, 7U);
    DeviceRig rig(loop(slots, slot_size));
    const auto world = [&] { rig.step(); };

    Plan plan{.count = 100, .window = slots - 1};
    CHECK(send_numbered<TestType>(rig, plan, world).is_clean(plan));
    plan.first = plan.count;
    CHECK(send_numbered<TestType, Lengths::of_32_bytes>(rig, plan, world).is_clean(plan));
    CHECK(rig.count(LOWLAT_C_RX_MESSAGES) == 200);
    CHECK(rig.count(LOWLAT_C_BACKLOG) == 0);
}

TEMPLATE_TEST_CASE("the numbered messages' checks can fail", "", OneLane, Lanes) {
    const uint32_t slot_size = GENERATE(32U, 4000U);
    const auto found_after = [&](uint32_t index, int change) {
        DeviceRig rig(loop(4, slot_size));
        return send_numbered<TestType>(rig, {.first = 8, .count = 1}, [&] {
            if (!rig.poll())
                return;
            const lowlat_message message = rig.receive();
            REQUIRE((message.length > 8 && (message.length > 32) == (slot_size > 32)));
            uint8_t *payload = slot_size > 32
                                   ? rig.ring.rx_slots + size_t{message.slot} * rig.ring.stride
                                   : rig.ring.rx_cells + rig.ring.inline_offset;
            uint8_t &byte = payload[std::min(index, message.length - 1)];
            byte = static_cast<uint8_t>(byte + change);
        });
    };
    CHECK(found_after(0, 0).is_clean({.count = 1}));
    CHECK(found_after(0, -1).stale == 1);
    CHECK(found_after(0, 1).out_of_order == 1);
    CHECK(found_after(UINT32_MAX, 1).torn == 1);
}

// Answers with the message's own bytes, in one of the ways that there are.
template <typename Team>
void answer(device::Channel<Team> &channel, device::Message &message, uint32_t way) {
    const uint32_t length = message.head.length;
    lowlat_buffer buffer{};
    if (way == 0) {
        CHECK(channel.forward(message) == Status::ok);
    } else if (way == 1 && message.is_small()) {
        CHECK(channel.reply(message, message.payload, length) == Status::ok);
    } else {
        CHECK(channel.claim(nullptr, buffer) == Status::ok);
        channel.discard(buffer);
        CHECK(channel.claim(&message, buffer) == Status::ok);
        const uint8_t *bytes = channel.bytes(message);
        for (uint32_t at = Team::rank(); at < length; at += Team::size)
            static_cast<uint8_t *>(buffer.data)[at] = bytes[at];
        CHECK(channel.send(buffer, length) == Status::ok);
    }
    channel.release(message);
}

TEMPLATE_TEST_CASE("frames are answered and released in any order", "", OneLane, Lanes) {
    const int seed = GENERATE(range(0, 12));
    Random setup(seed);
    const uint32_t slots = setup.one_of({1, 2, 5, 8});
    const uint32_t size = setup.one_of({8, 32, 90, 200});
    DeviceRig rig(hsb(slots, size));
    rig.limit_inline(setup.one_of({0, FAKE_INLINE}));

    // The FPGA sends a burst only once the last is released, so a lost release is a time-out.
    constexpr uint32_t frames = 160;
    const uint32_t first = rig.ring.rx_next;
    std::vector<std::string> expected;
    const auto kernel = [&] {
        Random random(seed);
        device::Channel<TestType> channel(rig.handle.get());
        for (uint32_t burst = 0; burst < frames / slots; burst++) {
            std::vector<device::Message> held(slots);
            for (device::Message &message : held)
                CHECK(channel.receive(message, 2'000'000'000) == Status::ok);
            while (!held.empty()) {
                device::Message message = random.take_from(held);
                if (TestType::rank() == 0)
                    expected.push_back(pattern(message.head.sequence - first, size));
                answer(channel, message, random.below(3));
            }
        }
    };
    TestType::run(kernel, [&] {
        if (rig.count(LOWLAT_C_BACKLOG) == 0 && rig.verbs.polled == rig.verbs.arrived &&
            rig.number < frames)
            rig.frames(slots);
        rig.step();
    });
    rig.step();
    CHECK(expected.size() == frames);
    CHECK(rig.sent == expected);
    CHECK(rig.count(LOWLAT_C_TX_FAILED) + rig.count(LOWLAT_C_RX_DROPPED) == 0);
}

TEMPLATE_TEST_CASE("every wait has a way out", "", OneLane, Lanes) {
    const Status way = GENERATE(Status::stopped, Status::removed, Status::timed_out);
    const int wait = GENERATE(0, 1, 2, 3);
    const uint64_t timeout = way == Status::timed_out ? 1 : device::no_timeout;
    DeviceRig rig(hsb(2, 200));
    rig.frames();
    rig.drain();

    // The poller never takes another turn.
    const auto kernel = [&] {
        device::Channel<TestType> channel(rig.handle.get());
        device::Message message;
        device::Message another;
        lowlat_buffer buffer{};
        CHECK(channel.receive(message, 0) == Status::ok);
        CHECK(channel.send({}, 1, 0) == Status::ok);
        CHECK(channel.send({}, 1, 0) == Status::ok);
        CHECK(way == (wait == 0   ? channel.receive(another, timeout)
                      : wait == 1 ? channel.reply(message, {}, 1, timeout)
                      : wait == 2 ? channel.claim(nullptr, buffer, timeout)
                                  : channel.forward(message, timeout)));
    };
    TestType::run(kernel, [&] {
        rig.handle.stop = way == Status::stopped ? 1 : 0;
        if (way == Status::removed)
            lowlat_engine_set_state(&rig.engine, LOWLAT_STATE_REMOVED, 1);
    });
}

TEMPLATE_TEST_CASE("a kernel that never has to wait still stops", "", OneLane, Lanes) {
    DeviceRig rig(hsb(512, 8));
    rig.frames(500);
    rig.drain();
    rig.handle.stop = 1;
    const auto kernel = [&] {
        device::Channel<TestType> channel(rig.handle.get());
        for (device::Message message; channel.receive(message) == Status::ok;)
            channel.release(message);
    };
    TestType::run(kernel, [] {});
    CHECK(rig.count(LOWLAT_C_BACKLOG) == 500 - 128);
}

TEMPLATE_TEST_CASE("a kernel's mistakes are refused", "", OneLane, Lanes) {
    DeviceRig rig(loop(1, 200));
    const auto kernel = [&] {
        device::Channel<TestType> channel(rig.handle.get());
        device::Message message;
        lowlat_buffer buffer{};
        CHECK(channel.send({}, 33) == Status::too_long);
        CHECK(channel.claim(nullptr, buffer) == Status::ok);
        CHECK(channel.send({}, 1) == Status::no_room);
        CHECK(channel.send(buffer, 201) == Status::too_long);
        CHECK(channel.send(buffer, 8) == Status::ok);
        CHECK(channel.send(buffer, 8) == Status::not_held);

        CHECK(channel.receive(message) == Status::ok);
        CHECK(channel.reply(message, {}, 1) == Status::no_room);
        CHECK(channel.forward(message) == Status::ok);
        CHECK(channel.forward(message) == Status::not_held);
        CHECK(channel.receive(message) == Status::ok);
        CHECK(!channel.overrun(message));
        channel.release(message);
        channel.release(message);
    };
    TestType::run(kernel, [&] { rig.step(); });
    CHECK(rig.handle.state.ring.free_count == 1);
    CHECK(rig.count(LOWLAT_C_TX_MESSAGES) == 2);
}

TEST_CASE("a kernel gets only a fresh channel that was opened for it") {
    Rig rig(loop(4, 32));
    const uint32_t for_device = LOWLAT_ATTACH_TAGGED_WORDS | LOWLAT_ATTACH_KEEP_HOT;
    const auto attach_fits = [&](uint32_t flags) {
        rig.attach(flags);
        return device::why_unfit(rig.memory.data()) == nullptr;
    };
    for (const uint32_t flags : {LOWLAT_ATTACH_TAGGED_WORDS, LOWLAT_ATTACH_KEEP_HOT}) {
        CHECK(!attach_fits(flags));
        rig.detach();
    }
    CHECK(attach_fits(for_device));
    rig.send("kept");
    CHECK(device::why_unfit(rig.memory.data()) != nullptr);
    rig.detach();
    CHECK(attach_fits(for_device));
    rig.release(rig.receive());
    CHECK(device::why_unfit(rig.memory.data()) != nullptr);
}

} // namespace
} // namespace lowlat::test
