// SPDX-License-Identifier: MIT
// Sends numbered messages round a loop channel and checks every byte, on a GPU or a CPU.
#pragma once

#include <lowlat/device_channel.hpp>

namespace lowlat::test {

struct Plan {
    uint64_t first = 0;
    uint64_t count = 0;
    uint32_t window = 1; // messages on their way; fewer than the channel's slots
    uint64_t patience_ns = 10'000'000'000;
};

struct Findings {
    uint64_t received = 0;
    uint64_t stale = 0;        // an earlier message again
    uint64_t out_of_order = 0; // a later one too soon
    uint64_t torn = 0;         // the right number, with a wrong length or wrong bytes
    uint64_t elapsed_ns = 0;
    device::Status status = device::Status::ok;

    [[nodiscard]] bool is_clean(const Plan &plan) const {
        return status == device::Status::ok && received == plan.count &&
               stale + out_of_order + torn == 0;
    }
};

enum class Lengths { of_32_bytes, mixed };

template <typename Team, Lengths lengths> class Numbered {
public:
    LOWLAT_ON_DEVICE explicit Numbered(const device::Handle &handle, const Plan &plan)
        : channel_(handle), plan_(plan) {}

    // As in a server, the next message leaves first. The checks overlap its trip.
    LOWLAT_ON_DEVICE Findings run() {
        const uint64_t began = Team::now_ns();
        const uint64_t end = plan_.first + plan_.count;
        uint64_t next = plan_.first;
        device::Status &status = found_.status;

        for (; next != end && next - plan_.first < plan_.window && is_ok(); next++)
            status = send(next, payload_of(next));
        for (uint64_t expected = plan_.first; expected != end && is_ok(); expected++) {
            const device::Payload coming = payload_of(next);
            device::Message message;
            status = channel_.receive(message, plan_.patience_ns);
            if (!is_ok())
                break;
            if (next != end)
                status = send(next++, coming);
            check(message, expected);
            channel_.release(message);
        }
        found_.elapsed_ns = Team::now_ns() - began;
        return found_;
    }

private:
    static constexpr uint32_t small_words = lengths == Lengths::mixed ? device::payload_words : 4;

    [[nodiscard]] LOWLAT_ON_DEVICE bool is_ok() const {
        return found_.status == device::Status::ok;
    }

    // The first word is the number. In the others every byte varies, and so does the top bit.
    static LOWLAT_ON_DEVICE uint64_t word_of(uint64_t number, uint32_t index) {
        return index == 0 ? number : number * 0x9e3779b97f4a7c15U + index * 0xd1b54a32d192ed03U;
    }

    [[nodiscard]] LOWLAT_ON_DEVICE uint32_t length_of(uint64_t number) const {
        if (lengths == Lengths::of_32_bytes)
            return 32;
        return 8 + static_cast<uint32_t>(word_of(number, 1) >> 32U) % (channel_.slot_size() - 7);
    }

    [[nodiscard]] LOWLAT_ON_DEVICE bool is_small(uint32_t length) const {
        return lengths == Lengths::of_32_bytes || length <= channel_.small_size();
    }

    static LOWLAT_ON_DEVICE device::Payload payload_of(uint64_t number) {
        device::Payload payload;
        LOWLAT_UNROLL
        for (uint32_t i = 0; i < small_words; i++)
            payload.words[i] = word_of(number, i);
        return payload;
    }

    LOWLAT_ON_DEVICE device::Status send(uint64_t number, const device::Payload &payload) {
        const uint32_t length = length_of(number);
        if (is_small(length))
            return channel_.send(payload, length, plan_.patience_ns);

        lowlat_buffer buffer{};
        const device::Status status = channel_.claim(nullptr, buffer, plan_.patience_ns);
        if (status != device::Status::ok)
            return status;
        for (uint32_t i = Team::rank(); i * 8 < length; i += Team::size)
            static_cast<uint64_t *>(buffer.data)[i] = word_of(number, i);
        return channel_.send(buffer, length);
    }

    static LOWLAT_ON_DEVICE bool differs(uint64_t word, uint64_t number, uint32_t index,
                                         uint32_t length) {
        const uint32_t left = length - index * 8;
        return index * 8 < length &&
               (word ^ word_of(number, index)) << (left < 8 ? 64 - left * 8 : 0) != 0;
    }

    LOWLAT_ON_DEVICE void check(device::Message &message, uint64_t expected) {
        const uint32_t length = length_of(expected);
        uint64_t number = message.payload.words[0];
        bool torn = message.head.length != length;

        if (lengths == Lengths::of_32_bytes || message.is_small()) {
            LOWLAT_UNROLL
            for (uint32_t i = 1; i < small_words; i++)
                torn |= differs(message.payload.words[i], expected, i, length);
        } else {
            // Each lane reads words that another wrote.
            const auto *words = reinterpret_cast<const uint64_t *>(channel_.bytes(message));
            bool own = false;
            for (uint32_t i = Team::size - 1 - Team::rank(); i * 8 < length; i += Team::size)
                own |= differs(words[i], expected, i, length);
            for (uint32_t lane = 0; lane < Team::size; lane++)
                torn |= Team::broadcast(own, lane) != 0;
            number = Team::broadcast(words[0], 0);
        }
        found_.received++;
        found_.stale += number < expected ? 1 : 0;
        found_.out_of_order += number > expected ? 1 : 0;
        found_.torn += number == expected && torn ? 1 : 0;
    }

    device::Channel<Team> channel_;
    Plan plan_;
    Findings found_;
};

} // namespace lowlat::test
