// SPDX-License-Identifier: MIT
#include "daemon/board/control.hpp"

namespace lowlat::board {
namespace {

constexpr uint8_t write_command = 0x04;
constexpr uint8_t read_command = 0x14;

// The other flag would have the board check the sequence, which hololink moves too.
constexpr uint8_t wants_reply = 1;

constexpr size_t sequence_at = 2;
constexpr size_t status_at = 4;
constexpr size_t value_at = 10;

void append(std::vector<uint8_t> &bytes, uint32_t value, size_t size) {
    while (size-- != 0)
        bytes.push_back(static_cast<uint8_t>(value >> (8 * size)));
}

uint32_t value_of(const Reply &reply, const Request &request) {
    if (reply.status != Reply::fine)
        throw BoardFailure(BoardFailure::Kind::confused, "it refused {} with error {}",
                           request.text(), reply.status_text());
    return reply.value;
}

} // namespace

uint32_t big_endian(std::span<const uint8_t> bytes) {
    uint32_t value = 0;
    for (const uint8_t byte : bytes)
        value = value << 8U | byte;
    return value;
}

std::vector<uint8_t> Request::encode() const {
    std::vector<uint8_t> bytes = {value ? write_command : read_command, wants_reply};
    append(bytes, sequence, 2);
    append(bytes, 0, 2);
    append(bytes, address, 4);
    if (value)
        append(bytes, *value, 4);
    return bytes;
}

std::string Request::text() const {
    return fmt::format("a {} register {:#x}", value ? "write to" : "read of", address);
}

std::optional<Reply> Reply::parse(std::span<const uint8_t> datagram, const Request &request) {
    if (datagram.size() <= status_at ||
        big_endian(datagram.subspan(sequence_at, 2)) != request.sequence)
        return std::nullopt;
    if (datagram[status_at] != fine || request.value)
        return Reply{datagram[status_at], 0};
    if (datagram.size() < value_at + 4)
        return std::nullopt;
    return Reply{fine, big_endian(datagram.subspan(value_at, 4))};
}

std::string Reply::status_text() const {
    const char *meaning = status == bad_address    ? " (a bad address)"
                          : status == timed_out    ? " (a timeout inside the board)"
                          : status == bad_sequence ? " (a bad sequence)"
                                                   : "";
    return fmt::format("{:#04x}{}", status, meaning);
}

uint32_t Registers::read(uint32_t address) {
    const Request request{0, address, std::nullopt};
    return value_of(ask(request), request);
}

void Registers::write(uint32_t address, uint32_t value) {
    const Request request{0, address, value};
    value_of(ask(request), request);
}

bool Registers::write_if_present(uint32_t address, uint32_t value) {
    const Request request{0, address, value};
    const Reply reply = ask(request);
    if (reply.status == Reply::bad_address || reply.status == Reply::timed_out)
        return false;
    value_of(reply, request);
    return true;
}

} // namespace lowlat::board
