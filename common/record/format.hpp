// SPDX-License-Identifier: MIT
// A record is pcapng. Each frame and each reply is one RoCEv2 packet, whose headers are made up
// from the channel's settings. docs/experiment.md has the format.
#pragma once

#include <lowlat/abi/feed.h>

#include <cstdint>
#include <span>
#include <string_view>

namespace lowlat::record {

inline constexpr uint32_t version = 1;

struct Packet {
    lowlat_packet_kind kind = LOWLAT_PACKET_FRAME;
    uint64_t time_ns = 0; // since 1970
    uint32_t frame = 0;   // its own number, or that of the frame that it answers
    uint32_t immediate = 0;
    uint32_t length = 0;
    std::span<const std::byte> payload; // shorter than `length` if the snap length cut it
    uint64_t lost_before = 0;           // packets that the recorder was too slow for

    [[nodiscard]] bool is_frame() const { return kind <= LOWLAT_PACKET_DROPPED_FRAME; }
};

namespace pcapng {

enum Block : uint32_t { interface = 1, statistics = 5, packet = 6, section = 0x0a0d0d0a };

// The codes of options. Past the first two, they depend on the block.
enum Option : uint16_t {
    end_of_options = 0,
    comment = 1,
    section_application = 4,
    interface_name = 2,
    interface_description = 3,
    interface_resolution = 9,
    packet_flags = 2,
    packet_drop_count = 4,
    packet_id = 5,
    statistics_dropped = 5,
};

inline constexpr uint32_t byte_order = 0x1a2b3c4d;
inline constexpr char nanoseconds = 9;

constexpr size_t padded(size_t size) { return (size + 3) / 4 * 4; }

} // namespace pcapng

// The interface's description, with the version and the slot size.
inline constexpr const char *description = "lowlat record %u, slot size %u";
inline constexpr std::string_view dropped_comment = "dropped";
inline constexpr std::string_view fallback_comment = "fallback";

inline constexpr size_t ethernet_size = 14, ipv4_size = 20, ipv6_size = 40, udp_size = 8;
inline constexpr size_t bth_size = 12, reth_and_immediate_size = 20, icrc_size = 4;
inline constexpr uint8_t uc_send_only = 0x24, uc_write_only_with_immediate = 0x2b;

} // namespace lowlat::record
