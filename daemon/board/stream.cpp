// SPDX-License-Identifier: MIT
#include "daemon/board/stream.hpp"

#include "common/config/settings.hpp"

#include <algorithm>

namespace lowlat::board {
namespace {

constexpr uint32_t version_register = 0x80;
constexpr uint32_t oldest_version = 0x2602; // before it, the registers and the immediate differ

// A port's registers.
enum class OfPort : uint32_t { packet_size = 0x04, source_port = 0x08, streams_on = 0x0c };

// A stream's registers.
enum class OfStream : uint32_t {
    qpn = 0x00,
    rkey = 0x04,
    base_low = 0x08,
    base_high = 0x0c,
    stride = 0x10,
    last_page = 0x14,
    frame_size = 0x18,
    mac_low = 0x20,
    mac_high = 0x24,
    address = 0x28,
    udp_port = 0x2c,
};

constexpr uint32_t source_port = 12288;
constexpr uint32_t roce_port = 4791;
constexpr uint32_t no_metadata = 1U << 16U;

// Without this, the board holds replies until its FIFO is three quarters full.
constexpr uint32_t pass_replies_at_once = 5;

uint32_t index_of(const Place &place) { return place.sensor * place.streams_per_sensor; }
uint32_t bit_of(const Place &place) { return 1U << index_of(place); }

uint32_t at(const Place &place, OfPort which) {
    return 0x02000300 + 0x10000 * place.port + static_cast<uint32_t>(which);
}

uint32_t at(const Place &place, OfStream which) {
    return 0x1000 + 0x40 * index_of(place) + static_cast<uint32_t>(which);
}

uint32_t reply_control(const Place &place) { return 0x01200000 + 0x10000 * place.sensor; }

std::vector<std::pair<OfStream, uint32_t>> values_for(const Destination &to) {
    const std::span mac(to.mac);
    return {{OfStream::qpn, to.qpn},
            {OfStream::rkey, to.rkey},
            {OfStream::base_low, static_cast<uint32_t>(to.base)},
            {OfStream::base_high, static_cast<uint32_t>(to.base >> 32U)},
            {OfStream::stride, to.stride / hsb_alignment},
            {OfStream::last_page, to.pages - 1},
            {OfStream::frame_size, to.frame_size},
            {OfStream::mac_low, big_endian(mac.last(4))},
            {OfStream::mac_high, big_endian(mac.first(2))},
            {OfStream::address, big_endian(to.address.bytes())},
            {OfStream::udp_port, roce_port | (to.metadata ? 0 : no_metadata)}};
}

void check_version(Registers &board) {
    const uint32_t version = board.read(version_register) & 0xffffU;
    if (version < oldest_version)
        throw BoardFailure(BoardFailure::Kind::unfit,
                           "its version {:#06x} is too old; update its FPGA to {:#x} or later",
                           version, oldest_version);
}

// The other bits are read afresh each time, since they are other people's.
uint32_t switch_stream(Registers &board, const Place &place, bool on) {
    const uint32_t others = board.read(at(place, OfPort::streams_on)) & ~bit_of(place);
    board.write(at(place, OfPort::streams_on), on ? others | bit_of(place) : others);
    return others;
}

} // namespace

Survey survey_stream(Registers &board, const Place &place, const Destination &destination) {
    check_version(board);
    const uint32_t streams_on = board.read(at(place, OfPort::streams_on));
    const bool shares_port = (streams_on & ~bit_of(place)) != 0;
    const bool has_destination =
        (streams_on & bit_of(place)) != 0 &&
        std::ranges::all_of(values_for(destination), [&](const auto &each) {
            return board.read(at(place, each.first)) == each.second;
        });

    if (shares_port || has_destination) {
        const uint32_t size = (board.read(at(place, OfPort::packet_size)) & 0xffU) * hsb_alignment;
        if (size != 0 && std::min(size, destination.frame_size) <= destination.largest_packet)
            return {has_destination, std::min<uint32_t>(size, LOWLAT_MAX_PACKET_SIZE)};
        if (shares_port)
            throw BoardFailure(BoardFailure::Kind::confused,
                               "another stream on its port has set packets of {} bytes, and the "
                               "link's MTU allows 128 to {}",
                               size, destination.largest_packet);
    }
    // A board that was built for an MTU of 1500 can send no more, whatever the link allows.
    return {false, std::min<uint32_t>(destination.largest_packet, LOWLAT_USUAL_PACKET_SIZE)};
}

bool start_stream(Registers &board, const Place &place, const Destination &destination,
                  const Survey &survey) {
    if (!survey.is_programmed) {
        if (switch_stream(board, place, false) == 0) {
            board.write(at(place, OfPort::packet_size), survey.packet_size / hsb_alignment);
            board.write(at(place, OfPort::source_port), source_port);
        }
        for (const auto &[which, value] : values_for(destination))
            board.write(at(place, which), value);
    }
    const bool takes_replies = board.write_if_present(reply_control(place), pass_replies_at_once);
    if (!survey.is_programmed)
        switch_stream(board, place, true);
    return takes_replies;
}

void stop_stream(Registers &board, const Place &place, const Destination &destination) {
    if (board.read(at(place, OfStream::qpn)) != destination.qpn ||
        board.read(at(place, OfStream::address)) != big_endian(destination.address.bytes()))
        return;
    switch_stream(board, place, false);
    // NVIDIA's emulator ignores the switch, and stops only when it has no address.
    board.write(at(place, OfStream::address), 0);
}

} // namespace lowlat::board
