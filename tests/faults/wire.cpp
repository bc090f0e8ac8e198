// SPDX-License-Identifier: MIT
#include "tests/faults/wire.hpp"

#include "tests/faults/program.hpp"

#include <arpa/inet.h>
#include <linux/if_ether.h>
#include <linux/if_packet.h>
#include <net/if.h>
#include <poll.h>
#include <sched.h>
#include <zlib.h>

namespace lowlat::test {
namespace {

constexpr size_t ip_at = 14;
constexpr size_t udp_at = ip_at + 20;
constexpr size_t transport_at = udp_at + 8;
constexpr uint16_t roce_port = 4791;

// CRC-32 from the IP header on, after eight bytes of ones, with what routers change set to ones.
uint32_t invariant_crc(Bytes packet) {
    for (const size_t at :
         {ip_at + 1, ip_at + 8, ip_at + 10, ip_at + 11, udp_at + 6, udp_at + 7, transport_at + 4})
        packet[at] = 0xff;
    std::fill(&packet[ip_at - 8], &packet[ip_at], 0xff);
    return static_cast<uint32_t>(crc32_z(0, &packet[ip_at - 8], packet.size() - (ip_at - 8)));
}

Bytes packet_around(const Bytes &transport, uint64_t to_mac, uint64_t to_address) {
    Bytes packet;
    put(packet, {{6, to_mac}, {6, fpga_mac}, {2, ETH_P_IP}});
    put(packet, {{2, 0x4500}, {2, 32 + transport.size()}, {4, 0x4000}, {1, 64}, {1, IPPROTO_UDP}});
    put(packet, {{2, 0}, {4, 0xc6336402}, {4, to_address}});
    uint64_t sum = 0;
    for (size_t at = ip_at; at < udp_at; at += 2)
        sum += get(packet, at, 2);
    sum = ~(sum % 0xffff);
    packet[ip_at + 10] = static_cast<uint8_t>(sum >> 8U);
    packet[ip_at + 11] = static_cast<uint8_t>(sum);

    put(packet, {{2, 0x3000}, {2, roce_port}, {2, 12 + transport.size()}, {2, 0}});
    packet.insert(packet.end(), transport.begin(), transport.end());
    Bytes covered = packet;
    // Soft-RoCE takes the headers of a FLUSH for its payload too.
    if (Opcode{transport.at(0)} == Opcode::rc_flush)
        covered.insert(covered.end(), transport.begin(), transport.end());
    put(packet, {{4, __builtin_bswap32(invariant_crc(covered))}});
    return packet;
}

Bytes transport_of(const Packet &packet) {
    const auto is = [&](auto... opcodes) { return ((packet.opcode == opcodes) || ...); };
    Bytes bytes;
    put(bytes, {{1, static_cast<uint8_t>(packet.opcode)}, {1, 0}, {2, 0xffff}});
    put(bytes, {{4, packet.qpn}, {4, packet.psn & 0xffffffU}});
    if (is(Opcode::rc_flush))
        put(bytes, {{4, 0x10}}); // to no place, which needs no access, and of the whole region
    if (is(Opcode::rc_write, Opcode::rc_read, Opcode::rc_flush, Opcode::uc_write,
           Opcode::uc_write_with_immediate))
        put(bytes, {{8, packet.address}, {4, packet.key}, {4, packet.payload.size()}});
    if (is(Opcode::ud_send_with_immediate))
        put(bytes, {{4, packet.key}, {4, Packet::own_qpn}});
    if (is(Opcode::uc_write_with_immediate, Opcode::ud_send_with_immediate))
        put(bytes, {{4, packet.immediate}});
    if (!is(Opcode::rc_read, Opcode::rc_flush))
        bytes.insert(bytes.end(), packet.payload.begin(), packet.payload.end());
    return bytes;
}

} // namespace

void put(Bytes &bytes, std::initializer_list<std::pair<size_t, uint64_t>> fields) {
    for (auto [size, value] : fields)
        while (size-- != 0)
            bytes.push_back(static_cast<uint8_t>(value >> (8 * size)));
}

uint64_t get(const Bytes &bytes, size_t at, size_t size) {
    uint64_t value = 0;
    for (size_t i = 0; i < size; i++)
        value = value << 8U | bytes.at(at + i);
    return value;
}

Packet frame(uint64_t qpn, uint64_t rkey, uint64_t psn, uint64_t page) {
    Bytes payload;
    put(payload, {{8, psn}, {8, page}, {8, ~psn}, {8, psn * 0x9e3779b97f4a7c15}});
    return {Opcode::uc_write_with_immediate,
            qpn,
            psn,
            page * frame_stride,
            rkey,
            psn << 12U | page,
            payload};
}

Wire::Wire(const std::string &interface, bool listens)
    : socket_(check_call(socket(AF_PACKET, SOCK_RAW | SOCK_CLOEXEC, 0), "socket")) {
    // A veth queues a packet on its sender's CPU, so one that moved would reorder them.
    cpu_set_t first{};
    CPU_SET(0, &first);
    check_call(sched_setaffinity(0, sizeof(first), &first), "staying on one CPU");

    sockaddr_ll address{};
    address.sll_family = AF_PACKET;
    address.sll_protocol = listens ? htons(ETH_P_IP) : 0;
    address.sll_ifindex = static_cast<int>(if_nametoindex(interface.c_str()));
    check_call(bind(socket_.get(), reinterpret_cast<sockaddr *>(&address), sizeof(address)),
               "bind");
}

bool Wire::send(const Packet &packet) const {
    const Bytes bytes = packet_around(transport_of(packet), packet.to_mac, packet.to_address);
    return ::send(socket_.get(), bytes.data(), bytes.size(), 0) > 0;
}

std::optional<Bytes> Wire::receive() const {
    const auto send = receive_send(20'000);
    return send && send->qpn == Packet::own_qpn ? std::optional(send->payload) : std::nullopt;
}

std::optional<Packet> Wire::receive_send(int timeout_ms) const {
    pollfd readable{socket_.get(), POLLIN, 0};
    while (poll(&readable, 1, timeout_ms) == 1) {
        Bytes packet(4200);
        packet.resize(static_cast<size_t>(
            check_call(recv(socket_.get(), packet.data(), packet.size(), 0), "recv")));
        if (packet.at(ip_at + 9) != IPPROTO_UDP || get(packet, udp_at + 2, 2) != roce_port)
            continue;
        if (get(packet, 0, 6) != fpga_mac || Opcode{packet.at(transport_at)} != Opcode::uc_send)
            break;
        return Packet{.opcode = Opcode::uc_send,
                      .qpn = get(packet, transport_at + 5, 3),
                      .payload = {packet.begin() + transport_at + 12, packet.end() - 4}};
    }
    return std::nullopt;
}

} // namespace lowlat::test
