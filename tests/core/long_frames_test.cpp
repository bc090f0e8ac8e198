// SPDX-License-Identifier: MIT
// hsb frames of very many packets, and their metadata.
#include "tests/catch.hpp"
#include "tests/fake/message_rig.hpp"
#include "tests/fake/random.hpp"

namespace lowlat::test {
namespace {

TEST_CASE("loss is counted in frames, though it wraps the PSN many times") {
    const int seed = GENERATE(range(0, 60));
    CAPTURE(seed);
    Random random(seed);
    const uint32_t packet = random.one_of({1408, 1408, 4096, 896});
    lowlat_hsb follower{};
    follower.shape.metadata = random.below(2) == 0;
    follower.pages = random.one_of({2, 4, 7});
    follower.shape.frame_size = random.one_of({1U << 20U, 1920 * 1080 * 2, 12'345'679, 64U << 20U});
    const uint32_t full_packets = (follower.shape.frame_size - 1) / packet;
    const uint32_t packets = full_packets + (follower.shape.metadata ? 2 : 1);
    const uint32_t tail =
        follower.shape.metadata ? 128 : follower.shape.frame_size - full_packets * packet;

    uint32_t psn = random.word();
    for (uint32_t frame = 0, lost = 0; frame < 400; frame += 1 + lost) {
        const uint32_t immediate = (psn + frame * packets) << 12U | frame % follower.pages;
        lowlat_hsb_surprise surprise{};
        if (!lowlat_hsb_follows(&follower, immediate, tail))
            surprise = lowlat_hsb_explain(&follower, immediate, tail);
        REQUIRE((!surprise.invalid && !surprise.resync));
        REQUIRE(surprise.lost == lost);
        // Until the PSN has stepped, only the usual packet size shows that a frame is whole.
        if (frame != 0 || packet == 1408)
            REQUIRE(follower.length == follower.shape.frame_size);
        lost = frame == 0 || random.below(3) != 0 ? 0 : random.below(30);
    }
}

TEST_CASE("metadata is decoded, and its CRC shows a hole") {
    auto settings = hsb(4, 9);
    settings.flags = LOWLAT_SETTING_METADATA;
    MessageRig rig(settings);
    auto channel = rig.open();
    REQUIRE(rig.ring.stride == 256);

    // 0x340bc6d9 is CRC-32's check value for "123456789", without the final inversion.
    using namespace std::string_literals;
    const std::string block = "\0\0\0\1\0\x12\x34\x56\x34\x0b\xc6\xd9\0\0\0\1\0\0\0\2\0\0\0\3"
                              "\0\0\0\0\0\0\0\x09\xff\xff\1\2\0\0\0\0\0\0\0\5\0\0\0\6"s;
    char *slot = reinterpret_cast<char *>(rig.ring.rx_slots) + 256;
    "123456789"s.copy(slot, 9);
    block.copy(slot + 128, block.size());
    rig.arrive({1, 1, 128});
    rig.arrive({1, 2U << 12U | 2U, 9});
    rig.drain();

    const auto frame = channel.receive(Timeout(0));
    const lowlat_metadata metadata = frame.metadata();
    CHECK(text_of(frame) == "123456789");
    CHECK((metadata.flags == 1 && metadata.psn == 0x123456 && metadata.frame_number == 0x102));
    CHECK((metadata.frame_seconds == 0x100000002 && metadata.frame_ns == 3));
    CHECK((metadata.metadata_seconds == 5 && metadata.metadata_ns == 6));
    CHECK(frame.crc_matches());
    slot[4] = 0;
    CHECK(!frame.crc_matches());
    slot[128 + 24] = 1;
    CHECK(!frame.crc_matches());
    CHECK(rig.count(LOWLAT_C_RX_INVALID) == 1);
}

} // namespace
} // namespace lowlat::test
