// SPDX-License-Identifier: MIT
// A peer at 198.51.100.2 made of raw RoCEv2 packets. It holds no RDMA device open, and can say
// what no verbs library would.
#pragma once

#include "common/util/handle.hpp"

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace lowlat::test {

using Bytes = std::vector<uint8_t>;

constexpr uint64_t fpga_mac = 0x020000000002;

// Big-endian numbers. Each field is a size and a value.
void put(Bytes &bytes, std::initializer_list<std::pair<size_t, uint64_t>> fields);
uint64_t get(const Bytes &bytes, size_t at, size_t size);

enum class Opcode : uint8_t {
    rc_send = 0x04,
    rc_write = 0x0a,
    rc_read = 0x0c,
    rc_flush = 0x1c,
    uc_send = 0x24,
    uc_write = 0x2a,
    uc_write_with_immediate = 0x2b,
    ud_send_with_immediate = 0x65,
};

struct Packet {
    static constexpr uint32_t own_qpn = 2;

    Opcode opcode = Opcode::uc_write_with_immediate;
    uint64_t qpn = 0;
    uint64_t psn = 0;
    uint64_t address = 0;
    uint64_t key = 0; // an rkey or a Q_Key
    uint64_t immediate = 0;
    Bytes payload; // whole words
    uint64_t to_mac = 0x020000000001;
    uint64_t to_address = 0xc6336401;
};

// As a Sensor Bridge writes it, with a payload that tells it from others.
Packet frame(uint64_t qpn, uint64_t rkey, uint64_t psn, uint64_t page);

constexpr uint64_t frame_stride = 128;

class Wire {
public:
    explicit Wire(const std::string &interface, bool listens = false);

    // Returns false while the link is down.
    [[nodiscard]] bool send(const Packet &packet) const;

    // The QP number and the payload of the next RoCE packet, if that is a UC send to us.
    [[nodiscard]] std::optional<Packet> receive_send(int timeout_ms) const;
    // The payload, if it is for Packet::own_qpn.
    [[nodiscard]] std::optional<Bytes> receive() const;

private:
    Fd socket_;
};

} // namespace lowlat::test
