// SPDX-License-Identifier: MIT
// Descriptors with tagged words, between the engine and the client's ring.
#include "libclient/adopt.h"
#include "tests/catch.hpp"
#include "tests/fake/poller_thread.hpp"
#include "tests/fake/random.hpp"

#include <lowlat/client.hpp>

#include <cstring>
#include <deque>
#include <numeric>

namespace lowlat::test {
namespace {

constexpr uint32_t tagged = LOWLAT_ATTACH_TAGGED_WORDS | LOWLAT_ATTACH_KEEP_HOT;

using Words = std::vector<uint64_t>;

std::string random_bytes(Random &random, size_t size) {
    std::string bytes(size, '\0');
    for (char &byte : bytes)
        byte = static_cast<char>(random.word());
    return bytes;
}

std::span<uint64_t> cell(const Rig &rig, uint8_t *cells, uint32_t sequence) {
    const size_t size = rig.ring.cell_size;
    return {reinterpret_cast<uint64_t *>(cells + (sequence & rig.ring.mask) * size), size / 8};
}

Words copy_of(std::span<uint64_t> words) { return {words.begin(), words.end()}; }

// Undoes what `write` does to a cell, and does it again a word at a time, in any order.
void trickle(Random &random, std::span<uint64_t> words, const std::function<void()> &write,
             const std::function<bool()> &arrived) {
    const Words before = copy_of(words);
    write();
    const Words after = copy_of(words);
    std::ranges::copy(before, words.begin());
    std::vector<size_t> missing(words.size());
    std::iota(missing.begin(), missing.end(), 0);
    while (!missing.empty()) {
        if (arrived())
            FAIL("taken with " << missing.size() << " words missing");
        const size_t index = random.take_from(missing);
        words[index] = after[index];
    }
    REQUIRE(arrived());
}

TEST_CASE("tagged: the words of a descriptor are as the ABI says") {
    Rig rig(loop(4, 32));
    rig.attach(tagged);
    for (const uint64_t tag : {0ULL, LOWLAT_WORD_TAG}) {
        const uint32_t sequence = rig.ring.tx_next;
        REQUIRE(rig.send(std::string(8, '\x01') + std::string(8, '\xff')));
        const Words words = copy_of(cell(rig, rig.ring.tx_cells, sequence));
        CHECK(words == Words{0x10'0000'0000U | sequence, 0x0002'0001'0000'0000U | tag, tag, tag,
                             0x0101'0101'0101'0101U | tag, 0x7fff'ffff'ffff'ffffU | tag, tag, tag});
        for (int i = 0; i < 4; i++) {
            REQUIRE((i == 0 || rig.send("")));
            rig.drain();
            rig.release(rig.receive());
        }
    }
}

TEST_CASE("tagged: every length arrives only once its last word has") {
    const uint32_t slot_size = GENERATE(1U, 32U, 33U, 64U, 96U, 97U, 200U);
    const uint32_t slots = GENERATE(1U, 3U, 8U);
    Random random(static_cast<int>(slot_size * slots));
    Rig rig(loop(slots, slot_size));
    rig.attach(tagged);
    const uint32_t room = slot_size > 32 && slot_size <= 96 ? 96 : 32;

    // Numbers wrap after 128 messages.
    for (uint32_t count = 0; count < 210; count++) {
        const std::string payload = random_bytes(random, count % (slot_size + 1));
        trickle(
            random, cell(rig, rig.ring.tx_cells, rig.ring.tx_next), [&] { rig.send(payload); },
            [&] {
                const auto words = cell(rig, rig.ring.rx_cells, rig.ring.rx_next);
                const Words before = copy_of(words);
                if (!rig.poll())
                    return false;
                const Words after = copy_of(words);
                std::ranges::copy(before, words.begin());
                lowlat_message message{};
                trickle(
                    random, words, [&] { std::ranges::copy(after, words.begin()); },
                    [&] {
                        const bool can = lowlat_ring_can_receive(&rig.ring);
                        REQUIRE(lowlat_ring_receive(&rig.ring, &message) == can);
                        return can;
                    });
                REQUIRE(bytes_of(message) == payload);
                REQUIRE(message.flags == (payload.size() <= room ? LOWLAT_RX_INLINE : 0));
                REQUIRE((message.sender == 0 && message.arrival_ns == rig.os.now));
                rig.release(message);
                return true;
            });
    }
    CHECK(rig.count(LOWLAT_C_TX_FAILED) == 0);
}

TEST_CASE("tagged: frames are answered and forwarded in any order") {
    const int seed = GENERATE(range(0, 24));
    Random random(seed);
    const uint32_t slots = random.one_of({1, 2, 5, 16});
    const uint32_t size = random.one_of({8, 31, 32, 40, 96, 97, 300});
    Rig rig(hsb(slots, size));
    rig.limit_inline(random.one_of({0, FAKE_INLINE}));
    rig.attach(tagged);

    while (rig.number < 200) {
        const uint64_t first = rig.number;
        const uint32_t first_sequence = rig.ring.rx_next;
        rig.frames(1 + random.below(slots));
        rig.drain();
        auto held = rig.receive_all();
        REQUIRE(held.size() == rig.number - first);

        std::vector<std::string> expected;
        while (!held.empty()) {
            const lowlat_message message = random.take_from(held);
            REQUIRE(bytes_of(message) ==
                    pattern(first + (message.sequence - first_sequence), size));
            if (random.below(2) == 0) {
                expected.push_back(bytes_of(message));
                REQUIRE(lowlat_ring_forward(&rig.ring, &message));
            } else {
                expected.push_back(random_bytes(random, random.below(size + 1)));
                REQUIRE(rig.send(expected.back(), &message));
                rig.release(message);
            }
        }
        rig.drain();
        REQUIRE(rig.transmit() == expected);
        rig.drain();
        lowlat_ring_reclaim(&rig.ring);
        REQUIRE(rig.ring.free_count == slots);
    }
    CHECK(rig.count(LOWLAT_C_TX_FAILED) + rig.count(LOWLAT_C_RX_DROPPED) == 0);
}

TEST_CASE("tagged: a small frame outlives its slot, and says what was lost") {
    Rig rig(hsb(8, 96));
    rig.attach(tagged);
    rig.frames();
    rig.drain();
    rig.release(rig.receive());
    rig.skip(2);
    rig.frames();
    rig.drain();
    const lowlat_message message = rig.receive();
    CHECK(message.lost_before == 2);
    std::memset(rig.ring.rx_slots, 0, size_t{8} * rig.ring.stride);
    CHECK(bytes_of(message) == pattern(3, 96));
    REQUIRE(lowlat_ring_forward(&rig.ring, &message));
    rig.drain();
    CHECK(rig.transmit() == std::vector{pattern(3, 96)});
}

TEST_CASE("tagged: kept messages pass between clients of either form") {
    const int seed = GENERATE(range(0, 24));
    Random random(seed);
    const uint32_t slots = random.one_of({1, 3, 8});
    const uint32_t size = random.one_of({32, 50, 96, 130});
    Rig rig(loop(slots, size));
    std::deque<std::string> coming;

    for (int client = 0; client < 60; client++) {
        rig.attach(random.one_of({0, tagged, tagged}));
        for (uint32_t sends = random.below(slots + 1); sends != 0; sends--)
            if (const auto payload = random_bytes(random, random.below(size + 1));
                rig.send(payload))
                coming.push_back(payload);
        rig.drain();

        const auto messages = rig.receive_all();
        REQUIRE(messages.size() == coming.size());
        std::deque<std::string> kept, forwarded;
        for (size_t i = 0; i < messages.size(); i++) {
            REQUIRE(bytes_of(messages[i]) == coming[i]);
            const uint32_t fate = random.below(3);
            if (fate == 0)
                kept.push_back(coming[i]);
            else if (fate == 1 && lowlat_ring_forward(&rig.ring, &messages[i]))
                forwarded.push_back(coming[i]);
            else
                rig.release(messages[i]);
        }
        coming = kept;
        coming.insert(coming.end(), forwarded.begin(), forwarded.end());
        rig.detach();
    }
}

TEST_CASE("tagged: a send that was half written at a crash never leaves") {
    Rig rig(loop(4, 32));
    rig.attach(tagged);
    REQUIRE(rig.send("torn"));
    cell(rig, rig.ring.tx_cells, rig.ring.tx_next - 1).back() ^= LOWLAT_WORD_TAG;
    rig.detach();
    rig.attach(tagged);
    rig.drain();
    CHECK(rig.receive_all().empty());
    REQUIRE(rig.send("whole"));
    rig.drain();
    CHECK(bytes_of(rig.receive()) == "whole");
}

TEST_CASE("tagged: hostile descriptors are counted, and touch nothing but TX slots") {
    const int seed = GENERATE(range(0, 12));
    Random random(seed);
    const uint32_t size = random.one_of({8, 32, 40, 96, 200});
    const bool on_loop = seed % 2 == 0;
    Rig rig(on_loop ? loop(5, size) : hsb(5, size));
    rig.attach(tagged);

    uint64_t invalid = 0;
    for (int count = 0; count < 300; count++) {
        lowlat_buffer buffer{};
        buffer.length = random.one_of({0, size, size, size + 1, 33, 97, UINT32_MAX});
        buffer.slot = random.one_of({0, 4, 4, 5, UINT32_MAX});
        buffer.answers = random.word();
        const uint32_t flags = random.below(8) | random.one_of({0, 0, 0, 1U << 15U});
        lowlat_words words{{}, lowlat_ring_is_wide(&rig.ring)};
        for (uint64_t &word : words.at)
            word = uint64_t{random.word()} << 32U | random.word();
        lowlat_words_pack(&words, rig.ring.tx_next, rig.ring.mask, &buffer, flags);
        lowlat_words_store(&words, lowlat_ring_tx_cell(&rig.ring, rig.ring.tx_next++));

        const bool is_inline = (flags & LOWLAT_TX_INLINE) != 0;
        invalid += buffer.length > size || buffer.slot >= 5 || flags >= 8 ||
                   (is_inline && buffer.length > rig.ring.inline_room) ||
                   (is_inline && (flags & LOWLAT_TX_RX_SLOT) != 0 && !on_loop);
        rig.drain();
        rig.transmit();
        rig.ring.shared_slots = false; // the ring's own books know nothing of these sends
        for (const lowlat_message &message : rig.receive_all())
            rig.release(message);
        REQUIRE(rig.count(LOWLAT_C_TX_FAILED) == invalid);
    }
    CHECK(rig.count(LOWLAT_C_TX_MESSAGES) == 300 - invalid);
    CHECK((on_loop || std::all_of(rig.ring.rx_slots, std::to_address(rig.memory.end()),
                                  [](uint8_t byte) { return byte == 0; })));
}

TEST_CASE("tagged: a descriptor of another shape is refused") {
    Rig rig(loop(4, 32));
    rig.attach(tagged);
    rig.worker().control->header.descriptor_size = 256;
    rig.worker().control->header.inline_room = 224;
    CHECK(!lowlat_ring_understands(rig.memory.data()));
}

TEST_CASE("tagged: libclient works on a LOWLAT_DEVICE channel, beside a running poller") {
    const uint32_t size = GENERATE(32U, 96U, 200U);
    Rig rig(loop(64, size));
    rig.attach(lowlat_attach_flags(LOWLAT_DEVICE));
    const std::array fds{rig.memfd.get(), rig.notify.get(), rig.notify.get(), rig.notify.get()};
    lowlat_channel *handle = nullptr;
    REQUIRE(lowlat_adopt("c", LOWLAT_DEVICE, fds.data(), nullptr, nullptr, &handle) == 0);
    Channel channel(handle);
    const PollerThread poller(rig);

    Random random(1);
    for (int round = 0; round < 10; round++) {
        std::vector<std::string> payloads;
        std::vector<Buffer> buffers;
        while (buffers.size() < 50) {
            const auto &payload =
                payloads.emplace_back(random_bytes(random, random.below(size + 1)));
            Buffer &buffer = buffers.emplace_back(channel.claim());
            std::memcpy(buffer.bytes().data(), payload.data(), payload.size());
            buffer.set_length(payload.size());
        }
        channel.send(buffers);
        for (const std::string &payload : payloads) {
            const Message message = channel.receive(std::chrono::seconds(30));
            REQUIRE(std::ranges::equal(message.bytes(), std::as_bytes(std::span(payload))));
        }
    }
}

} // namespace
} // namespace lowlat::test
