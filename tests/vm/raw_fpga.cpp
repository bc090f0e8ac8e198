// SPDX-License-Identifier: MIT
// Plays an FPGA at 198.51.100.2 with raw RoCEv2 packets, and checks the packets that come back.
//
//   raw-fpga INTERFACE QPN RKEY PSN:PAGE[:unanswered|:send]...      (PSN and PAGE in hexadecimal)
#include "model/handle.hpp"

#include <arpa/inet.h>
#include <iostream>
#include <linux/if_ether.h>
#include <linux/if_packet.h>
#include <net/if.h>
#include <poll.h>
#include <string>
#include <vector>

namespace {

using Bytes = std::vector<uint8_t>;

constexpr size_t frame_size = 32;
constexpr size_t stride = 128;
constexpr size_t ip_at = 14;
constexpr size_t udp_at = ip_at + 20;
constexpr size_t transport_at = udp_at + 8;
constexpr uint16_t roce_port = 4791;
constexpr uint64_t host_mac = 0x020000000001;
constexpr uint64_t fpga_mac = 0x020000000002;
constexpr uint8_t uc_send_only = 0x24;
constexpr uint8_t uc_write_only_with_immediate = 0x2b;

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

// CRC-32 from the IP header on, after eight bytes of ones, with what routers change set to ones.
uint32_t invariant_crc(Bytes packet) {
    for (const size_t at :
         {ip_at + 1, ip_at + 8, ip_at + 10, ip_at + 11, udp_at + 6, udp_at + 7, transport_at + 4})
        packet[at] = 0xff;
    std::fill(&packet[ip_at - 8], &packet[ip_at], 0xff);
    uint32_t crc = ~0U;
    for (size_t at = ip_at - 8; at < packet.size(); at++) {
        crc ^= packet[at];
        for (int bit = 0; bit < 8; bit++)
            crc = crc >> 1U ^ (0xedb88320 * (crc & 1U));
    }
    return ~crc;
}

Bytes packet_around(const Bytes &transport) {
    Bytes packet;
    put(packet, {{6, host_mac}, {6, fpga_mac}, {2, ETH_P_IP}});
    put(packet, {{2, 0x4500}, {2, 32 + transport.size()}, {4, 0x4000}, {1, 64}, {1, IPPROTO_UDP}});
    put(packet, {{2, 0}, {4, 0xc6336402}, {4, 0xc6336401}});
    uint64_t sum = 0;
    for (size_t at = ip_at; at < udp_at; at += 2)
        sum += get(packet, at, 2);
    sum = ~(sum % 0xffff);
    packet[ip_at + 10] = static_cast<uint8_t>(sum >> 8U);
    packet[ip_at + 11] = static_cast<uint8_t>(sum);

    put(packet, {{2, 0x3000}, {2, roce_port}, {2, 12 + transport.size()}, {2, 0}});
    packet.insert(packet.end(), transport.begin(), transport.end());
    put(packet, {{4, __builtin_bswap32(invariant_crc(packet))}});
    return packet;
}

bool is_answered(int socket, const Bytes &payload) {
    pollfd readable{socket, POLLIN, 0};
    while (poll(&readable, 1, 20'000) == 1) {
        Bytes packet(2048);
        packet.resize(static_cast<size_t>(recv(socket, packet.data(), packet.size(), 0)));
        if (packet.at(ip_at + 9) != IPPROTO_UDP || get(packet, udp_at + 2, 2) != roce_port)
            continue;
        return get(packet, 0, 6) == fpga_mac && packet.at(transport_at) == uc_send_only &&
               get(packet, transport_at + 5, 3) == 2 &&
               Bytes(packet.begin() + transport_at + 12, packet.end() - 4) == payload;
    }
    return false;
}

bool play(int socket, uint64_t qpn, uint64_t rkey, const std::string &frame) {
    const uint64_t psn = std::stoul(frame, nullptr, 16);
    const uint64_t page = std::stoul(frame.substr(frame.find(':') + 1), nullptr, 16);
    const bool plain_send = frame.ends_with(":send");
    const bool unanswered = frame.ends_with(":unanswered");
    Bytes payload;
    put(payload, {{8, psn}, {8, page}, {8, ~psn}, {8, psn * 0x9e3779b97f4a7c15}});

    Bytes transport;
    put(transport, {{1, plain_send ? uc_send_only : uc_write_only_with_immediate}, {1, 0}});
    put(transport, {{2, 0xffff}, {4, qpn}, {4, psn}});
    if (!plain_send) {
        put(transport, {{8, unanswered ? 0 : page * stride}, {4, rkey}, {4, frame_size}});
        put(transport, {{4, psn << 12U | page}});
    }
    transport.insert(transport.end(), payload.begin(), payload.end());

    const Bytes packet = packet_around(transport);
    return send(socket, packet.data(), packet.size(), 0) > 0 &&
           (plain_send || unanswered || is_answered(socket, payload));
}

} // namespace

int main(int argc, char **argv) {
    const std::vector<std::string> arguments(argv + 1, argv + argc);
    const lowlat::Fd socket(::socket(AF_PACKET, SOCK_RAW, 0));
    sockaddr_ll address{};
    address.sll_family = AF_PACKET;
    address.sll_protocol = htons(ETH_P_IP);
    address.sll_ifindex = static_cast<int>(if_nametoindex(arguments.at(0).c_str()));
    if (bind(socket.get(), reinterpret_cast<sockaddr *>(&address), sizeof(address)) != 0)
        return 2;

    for (size_t i = 3; i < arguments.size(); i++) {
        if (!play(socket.get(), std::stoul(arguments[1]), std::stoul(arguments[2]), arguments[i])) {
            std::cerr << "no right answer to " << arguments[i] << '\n';
            return 1;
        }
    }
    return 0;
}
