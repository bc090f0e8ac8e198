// SPDX-License-Identifier: MIT
// The hsb wire with each kind of sender: short frames, joined metadata, and the page alone.
#include "tests/catch.hpp"
#include "tests/fake/random.hpp"
#include "tests/fake/rig.hpp"

#include <cstring>
#include <endian.h>

namespace lowlat::test {
namespace {

// Cuts frames into packets, and reports what the channel made of each.
struct Sender {
    explicit Sender(const lowlat_settings &settings, lowlat_packet_sizes sizes = {0, 4096})
        : rig(settings) {
        lowlat_hsb_set_packet_sizes(&rig.engine.hsb, sizes);
        rig.attach();
        rig.psn = 0x23456;
    }

    void lose(uint32_t bytes) {
        rig.psn += (bytes + rig.packet_size - 1) / rig.packet_size;
        rig.page = (rig.page + 1) % rig.engine.settings.slots;
    }

    lowlat_message send(uint32_t bytes) {
        const uint32_t page = rig.page;
        lose(bytes);
        return arrive((rig.psn - 1) << 12U | page, (bytes - 1) % rig.packet_size + 1);
    }

    lowlat_message arrive(uint32_t immediate, uint32_t tail) {
        rig.arrive({1, immediate, tail});
        rig.drain();
        const auto message = rig.receive();
        rig.release(message);
        return message;
    }

    void expect_nothing_odd(uint64_t lost = 0) const {
        CHECK(rig.count(LOWLAT_C_RX_LOST) == lost);
        CHECK(rig.count(LOWLAT_C_RX_RESYNCS) == 0);
        CHECK(rig.count(LOWLAT_C_RX_INVALID) == 0);
    }

    Rig rig;
};

TEST_CASE("a short frame of one packet has its own length from the first on") {
    const uint32_t slot = GENERATE(384U, 4096U);
    const uint32_t size = GENERATE(32U, 128U, 256U, 384U);
    const uint32_t slots = GENERATE(1U, 2U, 16U);
    CAPTURE(slot, size, slots);
    Sender sender(hsb(slots, slot));
    for (int frame = 0; frame < 5; frame++)
        CHECK(sender.send(size).length == size);

    // A whole lap is lost, so the page alone would make it one frame of many packets.
    for (uint32_t lost = 0; lost < slots; lost++)
        sender.lose(size);
    CHECK(sender.send(size).length == size);
    sender.expect_nothing_odd(slots);
}

TEST_CASE("the first frame is whole only if a likely packet size would leave its tail") {
    const auto [tail, programmed, link, length] = GENERATE(table<int, int, int, int>({
        {1280, 0, 0, 4096},
        {128, 0, 3968, 4096},
        {128, 0, 4096, 128},
        {512, 896, 1408, 4096},
        {512, 0, 1408, 512},
        {4096, 0, 1408, 4096},
    }));
    CAPTURE(tail, programmed, link);
    Sender sender(hsb(16, 4096), {static_cast<uint32_t>(programmed), static_cast<uint32_t>(link)});
    CHECK(sender.arrive(0x1000, static_cast<uint32_t>(tail)).length ==
          static_cast<uint32_t>(length));
}

TEST_CASE("a step of the PSN gives a frame its own length") {
    const auto [slot, size, packet] = GENERATE(table<int, int, int>({
        {4096, 1280, 1408}, // it would pass for whole
        {4096, 1664, 1408},
        {4096, 4096, 3968},
        {4096, 2048, 1408},
        {4096, 3072, 1408},
        {4096, 4096, 896},
        {4096, 4096, 2048},
        {16384, 7000, 4096},
        {1'000'000, 500'000, 1408},
        {1'000'000, 1'000'000, 2048},
    }));
    CAPTURE(slot, size, packet);
    const auto bytes = static_cast<uint32_t>(size);
    Sender sender(hsb(4, static_cast<uint32_t>(slot)));
    sender.rig.packet_size = static_cast<uint32_t>(packet);
    sender.send(bytes);
    CHECK(sender.send(bytes).length == bytes);
    CHECK(sender.send(bytes).length == bytes);
    sender.lose(bytes);
    sender.lose(bytes);
    CHECK(sender.send(bytes).length == bytes);
    sender.expect_nothing_odd(2);
}

TEST_CASE("a frame whose length cannot be worked out is still no loss") {
    Sender sender(hsb(16, 4096));
    sender.rig.packet_size = 896;
    for (int frame = 0; frame < 40; frame++)
        CHECK(sender.send(3072).length == 384);
    sender.expect_nothing_odd();
}

TEST_CASE("the loss of long frames of differing lengths is no resync") {
    Sender sender(hsb(64, 1'000'000));
    sender.send(500'000);
    for (uint32_t frame = 0; frame < 12; frame++)
        sender.lose(500'000 + 1000 * frame);
    sender.send(400'000);
    sender.expect_nothing_odd(12);
}

TEST_CASE("frames of any lengths keep them, and their loss is counted in frames") {
    const int seed = GENERATE(range(0, 20));
    CAPTURE(seed);
    Random random(seed);
    const uint32_t packet = random.one_of({1408, 512, 4096});
    const uint32_t slot = random.one_of({384, 4096, 10'000});
    Sender sender(hsb(64, slot), {packet, 4096});
    sender.rig.packet_size = packet;
    const auto any_size = [&] { return std::min(slot, 64 * (1 + random.below(slot / 64 + 8))); };

    sender.send(any_size());
    uint64_t all_lost = 0;
    for (int frame = 0; frame < 300; frame++) {
        const uint32_t lost = random.below(8) == 0 ? 1 + random.below(5) : 0;
        for (uint32_t count = 0; count < lost; count++)
            sender.lose(any_size());
        all_lost += lost;
        const uint32_t size = any_size();
        const auto message = sender.send(size);
        CAPTURE(frame, size, lost);
        REQUIRE(message.lost_before == lost);
        // After a loss the wire does not tell which frames had how many of the packets.
        if (lost == 0)
            REQUIRE(message.length == size);
    }
    sender.expect_nothing_odd(all_lost);
}

TEST_CASE("metadata may come alone or in the last data packet, and gives the frame's length") {
    const uint32_t slot = GENERATE(32U, 1000U, 1600U, 5000U);
    const bool joined = GENERATE(false, true);
    CAPTURE(slot, joined);
    auto settings = hsb(4, slot);
    settings.flags = LOWLAT_SETTING_METADATA;
    settings.stride = GENERATE(0U, 8192U);
    Sender sender(settings);
    Rig &rig = sender.rig;
    const uint32_t padded = (slot + 127) / 128 * 128;
    CHECK(rig.engine.layout.pair.metadata_offset == padded);
    CHECK(rig.ring.stride == (settings.stride != 0 ? settings.stride : padded + 128));
    // So many bytes make as many packets, and the same tail.
    const uint32_t bytes = (joined ? padded : (slot + 1407) / 1408 * 1408) + 128;

    const auto length_if_written = [&](uint64_t written) {
        written = htobe64(written);
        std::memcpy(rig.ring.rx_slots + size_t{rig.page} * rig.ring.stride + padded + 24, &written,
                    sizeof(written));
        return sender.send(bytes).length;
    };
    CHECK(length_if_written(slot) == slot);
    sender.lose(bytes);
    CHECK(length_if_written(slot) == slot);
    CHECK(length_if_written(24) == 24);
    CHECK(length_if_written(0) == slot);
    CHECK(length_if_written((1ULL << 32U) + 8) == slot);
    sender.expect_nothing_odd(1);
}

TEST_CASE("with the page alone in the immediate, the page counts the loss") {
    auto settings = hsb(8, 384);
    settings.flags = LOWLAT_SETTING_PAGE_NUMBERING;
    Sender sender(settings);
    for (uint32_t frame = 3; frame < 1003; frame++)
        REQUIRE(sender.arrive(frame % 8, 128).length == 128);
    CHECK(sender.arrive(6, 256).lost_before == 3);
    CHECK(sender.arrive(6, 384).lost_before == 7);
    sender.expect_nothing_odd(10);
}

TEST_CASE("an engine refuses a stride that would not hold its slot") {
    auto settings = hsb(4, 4096);
    const auto valid_with = [&](uint32_t stride) {
        settings.stride = stride;
        return lowlat_settings_valid(&settings);
    };
    CHECK((valid_with(4096) && valid_with(4224) && valid_with(LOWLAT_MAX_STRIDE)));
    CHECK(!(valid_with(3968) || valid_with(4100) || valid_with(LOWLAT_MAX_STRIDE + 128)));
    settings.flags = LOWLAT_SETTING_METADATA;
    CHECK((valid_with(4224) && !valid_with(4096)));
    settings = loop(4, 4096);
    CHECK(!valid_with(4096));
}

} // namespace
} // namespace lowlat::test
