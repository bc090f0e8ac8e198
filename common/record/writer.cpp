// SPDX-License-Identifier: MIT
#include "common/record/writer.hpp"

#include "common/config/address.hpp"

#include <lowlat/abi/channel.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <netinet/ether.h>
#include <netinet/in.h>

namespace lowlat::record {
namespace {

constexpr size_t flush_size = size_t{256} << 10U;
constexpr size_t largest_written_block = LOWLAT_MAX_SNAP_LENGTH + 512;
constexpr uint16_t roce_port = 4791;

// In network order.
template <size_t size> void set(std::byte *at, uint64_t value) {
    const uint64_t big = htobe64(value << (64 - 8 * size));
    std::memcpy(at, &big, size);
}

// For a short payload, a call of memcpy() can take as long as all the rest of the packet.
void copy_payload(std::byte *to, std::span<const std::byte> payload) {
    constexpr size_t piece = 16;
    if (payload.size() < piece || payload.size() > 16 * piece) {
        std::ranges::copy(payload, to);
        return;
    }
    const size_t last = payload.size() - piece;
    for (size_t at = 0; at < last; at += piece)
        std::memcpy(to + at, &payload[at], piece);
    std::memcpy(to + last, &payload[last], piece);
}

// The Internet checksum of words that have this sum.
uint64_t checksum_of(uint64_t sum) {
    sum = (sum & 0xffffU) + (sum >> 16U);
    return ~(sum + (sum >> 16U));
}

} // namespace

struct Writer::End {
    ether_addr mac{};
    Address address;
    uint32_t qpn = 0;
};

Writer::Headers Writer::make_headers(const End &from, const End &to, uint8_t opcode,
                                     uint32_t rkey) {
    const bool ipv4 = to.address.is_ipv4();
    const size_t ip_size = ipv4 ? ipv4_size : ipv6_size;
    const size_t address_size = ipv4 ? 4 : 16;
    Headers headers;
    headers.size = ethernet_size + ip_size + udp_size + bth_size +
                   (opcode == uc_send_only ? 0 : reth_and_immediate_size);
    std::byte *ip = &headers.bytes[ethernet_size];
    std::byte *udp = ip + ip_size;
    std::byte *bth = udp + udp_size;

    std::memcpy(headers.bytes.data(), &to.mac, ETH_ALEN);
    std::memcpy(&headers.bytes[ETH_ALEN], &from.mac, ETH_ALEN);
    set<2>(ip - 2, ipv4 ? ETHERTYPE_IP : ETHERTYPE_IPV6);
    set<1>(ip, ipv4 ? 0x45 : 0x60);
    set<1>(ip + (ipv4 ? 8 : 7), 64);
    set<1>(ip + (ipv4 ? 9 : 6), IPPROTO_UDP);
    std::memcpy(udp - 2 * address_size, &from.address.gid.at(16 - address_size), address_size);
    std::memcpy(udp - address_size, &to.address.gid.at(16 - address_size), address_size);
    set<2>(udp, 0xc000);
    set<2>(udp + 2, roce_port);
    set<1>(bth, opcode);
    set<2>(bth + 2, 0xffff);
    set<3>(bth + 5, to.qpn);
    if (opcode != uc_send_only)
        set<4>(bth + bth_size + 8, rkey);
    for (size_t at = 0; at < ipv4_size; at += 2)
        headers.ipv4_sum +=
            std::to_integer<uint32_t>(ip[at]) << 8U | std::to_integer<uint32_t>(ip[at + 1]);
    return headers;
}

// Writes one block. As a local value its cursor stays in a register, which a member of the writer
// could not, since any store of bytes might change that.
class Writer::Block {
public:
    Block(std::byte *start, pcapng::Block type) : start_(start), at_(start) {
        put(type);
        put(uint32_t{0}); // its size
    }

    template <typename T> void put(T value) {
        std::memcpy(take(sizeof(value)), &value, sizeof(value));
    }

    // Room for `size` bytes, which are then padded.
    std::byte *take(size_t size) { return std::exchange(at_, at_ + pcapng::padded(size)); }

    void put_option(pcapng::Option code, std::string_view text) {
        put(std::array<uint16_t, 2>{code, static_cast<uint16_t>(text.size())});
        std::memset(at_ + text.size(), 0, 3);
        std::memcpy(take(text.size()), text.data(), text.size());
    }

    template <typename T> void put_number_option(pcapng::Option code, T value) {
        put(std::array<uint16_t, 2>{code, sizeof(value)});
        put(value);
    }

    void put_time(uint64_t time_ns) {
        put(uint32_t{0}); // the interface
        put(static_cast<uint32_t>(time_ns >> 32U));
        put(static_cast<uint32_t>(time_ns));
    }

    // Returns its size.
    uint32_t finish() {
        put(uint32_t{pcapng::end_of_options});
        const auto size = static_cast<uint32_t>(at_ + sizeof(uint32_t) - start_);
        std::memcpy(start_ + sizeof(uint32_t), &size, sizeof(size));
        put(size);
        return size;
    }

private:
    std::byte *start_;
    std::byte *at_;
};

void Writer::end_block(uint32_t size) {
    used_ += size;
    if (used_ >= flush_size)
        flush();
}

Writer::Writer(OutputStream file, const ChannelInfo &channel)
    : file_(std::move(file)), buffer_(flush_size + largest_written_block) {
    constexpr uint32_t ethernet = 1;
    Block section(&buffer_[used_], pcapng::section);
    section.put(pcapng::byte_order);
    section.put(uint32_t{1}); // version 1.0
    section.put(int64_t{-1}); // its length is not known
    section.put_option(pcapng::section_application, "lowlatctl " LOWLAT_RELEASE);
    end_block(section.finish());

    std::array<char, 64> text{};
    (void)std::snprintf(text.data(), text.size(), description, version, channel.slot_size);
    Block interface(&buffer_[used_], pcapng::interface);
    interface.put(ethernet);
    interface.put(uint32_t{0}); // no limit on a packet's length
    interface.put_option(pcapng::interface_name, channel.name);
    interface.put_option(pcapng::interface_description, text.data());
    interface.put_option(pcapng::interface_resolution, {&pcapng::nanoseconds, 1});
    end_block(interface.finish());
    address_as(channel);
    flush();
}

// An address that is not known, as on the virtual NIC, is one that is set aside for examples.
void Writer::address_as(const ChannelInfo &channel) {
    const auto address = [](const std::optional<std::string> &text, const char *otherwise) {
        return Address::parse(text.value_or(otherwise)).value_or(Address{});
    };
    const End host{
        {{2, 0, 0, 0, 0, 1}}, address(channel.gid, "192.0.2.1"), channel.qpn.value_or(2)};
    End peer{{{2, 0, 0, 0, 0, 2}},
             address(channel.peer, host.address.is_ipv4() ? "192.0.2.2" : "2001:db8::2"),
             channel.peer_qpn.value_or(2)};
    if (channel.peer_mac)
        ether_aton_r(channel.peer_mac->c_str(), &peer.mac);
    if (peer.address.is_ipv4() != host.address.is_ipv4())
        peer.address = host.address;

    frame_headers_ =
        make_headers(peer, host, uc_write_only_with_immediate, channel.rkey.value_or(0));
    reply_headers_ = make_headers(host, peer, uc_send_only, 0);
    ip_size_ = host.address.is_ipv4() ? ipv4_size : ipv6_size;
    base_ = channel.base.value_or(0);
    stride_ = channel.stride;
}

// A frame that no IP packet could hold has been cut short, and gets the longest length there is.
void Writer::put_headers(std::byte *at, const Headers &headers, const Packet &packet) {
    std::byte *ip = at + ethernet_size;
    std::byte *bth = ip + ip_size_ + udp_size;
    // A copy of fixed size needs no call. The payload then takes the place of the excess.
    std::memcpy(at, headers.bytes.data(), headers.bytes.size());

    const size_t padded = pcapng::padded(packet.length);
    const size_t udp_length = std::min(headers.size - ethernet_size - ip_size_ + padded + icrc_size,
                                       UINT16_MAX - ipv4_size);
    set<2>(ip + ip_size_ + 4, udp_length);
    if (ip_size_ == ipv4_size) {
        set<2>(ip + 2, ipv4_size + udp_length);
        set<2>(ip + 10, checksum_of(headers.ipv4_sum + ipv4_size + udp_length));
    } else {
        set<2>(ip + 4, udp_length);
    }
    set<1>(bth + 1, (padded - packet.length) << 4U);
    set<3>(bth + 9, packet.is_frame() ? packet.immediate >> 12U : replies_++);
    if (!packet.is_frame())
        return;
    set<8>(bth + bth_size, base_ + uint64_t{packet.immediate & 0xfffU} * stride_);
    set<4>(bth + bth_size + 12, packet.length);
    set<4>(bth + bth_size + 16, packet.immediate);
}

uint32_t Writer::draft(const Packet &packet) {
    constexpr uint32_t inbound = 1;
    constexpr uint32_t outbound = 2;
    const Headers &headers = packet.is_frame() ? frame_headers_ : reply_headers_;
    const size_t whole = headers.size + pcapng::padded(packet.length) + icrc_size;
    const size_t kept =
        packet.payload.size() == packet.length ? whole : headers.size + packet.payload.size();

    Block block(&buffer_[used_], pcapng::packet);
    block.put_time(packet.time_ns);
    block.put(static_cast<uint32_t>(kept));
    block.put(static_cast<uint32_t>(whole));
    std::byte *bytes = block.take(kept);
    put_headers(bytes, headers, packet);
    copy_payload(bytes + headers.size, packet.payload);
    // The padding and the ICRC.
    std::memset(bytes + headers.size + packet.payload.size(), 0, 16);

    block.put_number_option(pcapng::packet_flags, packet.is_frame() ? inbound : outbound);
    if (packet.kind != LOWLAT_PACKET_SEND)
        block.put_number_option(pcapng::packet_id, uint64_t{packet.frame});
    if (packet.lost_before != 0)
        block.put_number_option(pcapng::packet_drop_count, packet.lost_before);
    if (packet.kind == LOWLAT_PACKET_DROPPED_FRAME)
        block.put_option(pcapng::comment, dropped_comment);
    if (packet.kind == LOWLAT_PACKET_FALLBACK)
        block.put_option(pcapng::comment, fallback_comment);
    return block.finish();
}

void Writer::flush() { file_.write(std::span(buffer_).first(std::exchange(used_, 0))); }

void Writer::finish(uint64_t time_ns, uint64_t lost) {
    Block block(&buffer_[used_], pcapng::statistics);
    block.put_time(time_ns);
    block.put_number_option(pcapng::statistics_dropped, lost);
    end_block(block.finish());
    flush();
}

} // namespace lowlat::record
