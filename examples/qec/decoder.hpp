// SPDX-License-Identifier: MIT
// The decoder, for a CPU and a GPU alike.
#pragma once

#include "protocol.hpp"

#include <lowlat/device_channel.hpp>

#include <vector>

namespace qec {

// For each history, the flips left by the fewest faults that explain it; of equals, the lowest.
std::vector<uint16_t> build_table();

class Decoder {
public:
    LOWLAT_ON_DEVICE explicit Decoder(const uint16_t *table) : table_(table) {}

    // Returns whether `reply` is to be sent. A frame that makes no sense is ignored.
    LOWLAT_ON_DEVICE bool take(uint64_t frame, uint64_t &reply) {
        const auto qubit = static_cast<uint8_t>(frame >> qubit_shift);
        // An array stays in a GPU's registers only while every index is a constant.
        Shot shot;
        for (uint32_t i = 0; i < most_logical_qubits; i++)
            shot = i == qubit ? shots_[i] : shot;
        const bool answers = qubit < most_logical_qubits && take(shot, frame, reply);
        for (uint32_t i = 0; i < most_logical_qubits; i++)
            shots_[i] = i == qubit ? shot : shots_[i];
        return answers;
    }

private:
    struct Shot {
        uint32_t number = 0;
        uint32_t rounds_seen = 0; // a bit for each
        uint32_t history = 0;
    };

    LOWLAT_ON_DEVICE bool take(Shot &shot, uint64_t frame, uint64_t &reply) const {
        const auto number = static_cast<uint32_t>(frame);
        const uint32_t round = static_cast<uint8_t>(frame >> round_shift);
        const auto syndrome = static_cast<uint32_t>(frame >> value_shift);
        if (round >= rounds || syndrome >> checks != 0)
            return false;

        if (round == 0 || number != shot.number)
            shot = {number, 0, 0};
        shot.rounds_seen |= 1U << round;
        shot.history |= syndrome << (round * checks);
        if (round != rounds - 1)
            return false;

        const bool complete = shot.rounds_seen == (1U << rounds) - 1;
        reply = (frame & address_mask) |
                (complete ? uint64_t{table_[shot.history]} << value_shift : incomplete);
        shot = {};
        return true;
    }

    const uint16_t *table_;
    Shot shots_[most_logical_qubits]; // NOLINT(*-c-arrays): std::array is not for device code
};

// The persistent kernel's loop. Returns why it ended.
template <typename Team>
LOWLAT_ON_DEVICE lowlat::device::Status serve(const lowlat::device::Handle &handle,
                                              const uint16_t *table) {
    using lowlat::device::Status;
    lowlat::device::Channel<Team> channel(handle);
    Decoder decoder(table);
    for (;;) {
        lowlat::device::Message frame;
        lowlat::device::Payload reply;
        Status status = channel.receive(frame);
        if (status == Status::ok && frame.head.length == message_size &&
            decoder.take(frame.payload.words[0], reply.words[0]))
            status = channel.reply(frame, reply, message_size);
        channel.release(frame);
        if (status != Status::ok)
            return status;
    }
}

} // namespace qec
