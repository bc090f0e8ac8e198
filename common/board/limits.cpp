// SPDX-License-Identifier: MIT
#include "common/board/limits.hpp"

#include <algorithm>

namespace lowlat::board {
namespace {

// What hololink allows for the headers of a frame's packet, and what those of a reply take.
constexpr uint32_t frame_headers = 74;
constexpr uint32_t reply_headers = 44;

constexpr uint32_t usual_mtu = 1500;
constexpr uint32_t bus_width = 64;
constexpr uint32_t half_word_frame = 32; // the one size that is sent exactly all the same
constexpr uint32_t reply_word = 4;

std::string rounded_frames(uint32_t size) {
    if (size % bus_width == 0 || size == half_word_frame)
        return "";
    const uint32_t sent = size / bus_width * bus_width;
    return fmt::format("An FPGA with a {}-byte bus, such as the RFSoC, would send {} bytes of a "
                       "{}-byte frame; use a slot size of {} or {}.",
                       bus_width, sent, size, std::max(sent, half_word_frame), sent + bus_width);
}

std::string padded_replies(uint32_t size) {
    if (size % reply_word == 0)
        return "";
    return fmt::format("An FPGA would pad a reply of {} bytes to {}.", size,
                       (size / reply_word + 1) * reply_word);
}

std::string long_replies(const Settings &settings, uint32_t link_mtu) {
    const uint32_t packet = std::min<uint32_t>(settings.slot_size, LOWLAT_MAX_PACKET_SIZE);
    if (link_mtu > reply_headers && packet + reply_headers > link_mtu)
        return fmt::format("A reply of more than {} bytes does not fit the link's MTU of {}, and "
                           "is lost.",
                           link_mtu - reply_headers, link_mtu);
    if (settings.slot_size > packet)
        return fmt::format("An FPGA takes each {} bytes of a longer reply as a message of its own.",
                           packet);
    if (settings.board && packet + reply_headers > usual_mtu)
        return fmt::format("A board that was built for an MTU of {} takes replies of at most {} "
                           "bytes.",
                           usual_mtu, usual_mtu - reply_headers);
    return "";
}

} // namespace

uint32_t packet_size_for(uint32_t link_mtu) {
    const uint32_t room = link_mtu - std::min(link_mtu, frame_headers);
    return std::min<uint32_t>(room / hsb_alignment * hsb_alignment, LOWLAT_MAX_PACKET_SIZE);
}

std::optional<std::string> warn_of_sizes(const Settings &settings, uint32_t link_mtu) {
    if (settings.wire != LOWLAT_WIRE_HSB)
        return std::nullopt;
    std::vector sentences = {rounded_frames(settings.slot_size), padded_replies(settings.slot_size),
                             long_replies(settings, link_mtu)};
    std::erase(sentences, "");
    if (sentences.empty())
        return std::nullopt;
    return fmt::format("{}", fmt::join(sentences, " "));
}

} // namespace lowlat::board
