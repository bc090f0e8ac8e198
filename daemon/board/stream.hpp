// SPDX-License-Identifier: MIT
// Points one stream of a Sensor Bridge at a channel, and stops it. A stream is a sensor's frames.
#pragma once

#include "common/config/address.hpp"
#include "daemon/board/control.hpp"

namespace lowlat::board {

// Where a stream's registers are.
struct Place {
    uint32_t port = 0;
    uint32_t sensor = 0;
    uint32_t streams_per_sensor = 2;

    bool operator==(const Place &) const = default;
};

// What a board must know of a channel.
struct Destination {
    Address address;
    std::array<uint8_t, 6> mac{};
    uint32_t qpn = 0;
    uint32_t rkey = 0;
    uint64_t base = 0;
    uint32_t stride = 0;
    uint32_t pages = 0;
    uint32_t frame_size = 0;
    bool metadata = false;
    uint32_t largest_packet = 0; // that the host's link carries
    uint32_t generation = 0;

    bool operator==(const Destination &) const = default;
};

struct Survey {
    bool is_programmed = false; // the stream is on, and has this destination
    uint32_t packet_size = 0;   // that it has, or will have
};

// It only reads.
Survey survey_stream(Registers &board, const Place &place, const Destination &destination);

// Returns whether the board can take replies for this sensor.
bool start_stream(Registers &board, const Place &place, const Destination &destination,
                  const Survey &survey);

// A stream that somebody has pointed elsewhere since is left alone.
void stop_stream(Registers &board, const Place &place, const Destination &destination);

} // namespace lowlat::board
