// SPDX-License-Identifier: MIT
#include "common/board/announcement.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace lowlat::board {
namespace {

// Offsets in a BOOTP message.
constexpr size_t seconds_at = 8;
constexpr size_t own_address_at = 12;
constexpr size_t mac_at = 28;
constexpr size_t vendor_at = 236;

// Offsets in its vendor area.
constexpr size_t name_at = 2;
constexpr size_t port_at = 6;
constexpr size_t format_at = 7;
constexpr size_t type_at = 10;
constexpr size_t serial_at = 30;
constexpr size_t version_at = 37;
constexpr size_t sequence_at = 55;

constexpr uint8_t boot_request = 1;
constexpr uint8_t vendor_tag = 0xe0;
constexpr std::string_view vendor_name = "NVDA";
constexpr uint8_t first_format_with_type = 2;

constexpr std::array<std::string_view, 3> types_with_one_stream_per_sensor = {
    "ed6a9292-debf-40ac-b603-a24e025309c1", // Microchip PolarFire
    "f1627640-b4dc-48af-a360-c55b09b3d230", // Leopard Eagle
    "9957a9ac-36b5-4518-83ec-5d514aecb750", // TauroTech DA326
};

std::string hex(std::span<const uint8_t> bytes, std::string_view between = "") {
    return fmt::format("{:02x}", fmt::join(bytes, between));
}

std::string uuid(std::span<const uint8_t> bytes) {
    return fmt::format("{}-{}-{}-{}-{}", hex(bytes.first(4)), hex(bytes.subspan(4, 2)),
                       hex(bytes.subspan(6, 2)), hex(bytes.subspan(8, 2)),
                       hex(bytes.subspan(10, 6)));
}

uint16_t join_bytes(uint8_t high, uint8_t low) { return static_cast<uint16_t>(high << 8U | low); }

} // namespace

std::optional<Announcement> Announcement::parse(std::span<const uint8_t> datagram,
                                                const Address &sender) {
    if (datagram.size() < vendor_at + version_at + 2 || datagram[0] != boot_request)
        return std::nullopt;
    const auto vendor = datagram.subspan(vendor_at);
    if (vendor[0] != vendor_tag ||
        !std::ranges::equal(vendor.subspan(name_at, vendor_name.size()), vendor_name))
        return std::nullopt;

    Announcement heard;
    heard.address =
        sender.is_unicast() ? sender : Address::from_bytes(datagram.subspan(own_address_at, 4));
    heard.mac = hex(datagram.subspan(mac_at, 6), ":");
    heard.serial = hex(vendor.subspan(serial_at, version_at - serial_at));
    if (vendor[format_at] >= first_format_with_type)
        heard.type = uuid(vendor.subspan(type_at));
    heard.version = join_bytes(vendor[version_at + 1], vendor[version_at]);
    heard.port = vendor[port_at];
    if (vendor.size() >= sequence_at + 2)
        heard.sequence = join_bytes(vendor[sequence_at], vendor[sequence_at + 1]);
    // Little-endian, as NVIDIA's emulator has it. An FPGA puts its clock there.
    heard.seconds = join_bytes(datagram[seconds_at + 1], datagram[seconds_at]);
    return heard;
}

uint32_t Announcement::streams_per_sensor() const {
    return std::ranges::count(types_with_one_stream_per_sensor, type) != 0 ? 1 : 2;
}

} // namespace lowlat::board
