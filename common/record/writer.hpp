// SPDX-License-Identifier: MIT
#pragma once

#include "common/record/format.hpp"
#include "common/report/report.hpp"
#include "common/util/stream.hpp"

#include <array>

namespace lowlat::record {

// The file always ends at the end of a block, unless the process is killed inside a write.
class Writer {
public:
    Writer(OutputStream file, const ChannelInfo &channel);

    // When the channel's peer or queue pair may have changed.
    void address_as(const ChannelInfo &channel);
    void add(const Packet &packet) { end_block(draft(packet)); }
    // For a payload that may change while it is read: the packet is left out unless
    // `was_whole()` afterwards. Returns that.
    bool add_if(const Packet &packet, const auto &was_whole) {
        const uint32_t size = draft(packet);
        const bool keeps = was_whole();
        end_block(keeps ? size : 0);
        return keeps;
    }
    void flush();
    // `lost` counts all that the recorder was too slow for.
    void finish(uint64_t time_ns, uint64_t lost);

private:
    // From Ethernet to the end of RoCE's headers, with what is the same in every packet.
    struct Headers {
        std::array<std::byte,
                   ethernet_size + ipv6_size + udp_size + bth_size + reth_and_immediate_size>
            bytes{};
        size_t size = 0;
        uint32_t ipv4_sum = 0; // of the IP header's 16-bit words
    };
    struct End;
    class Block;

    static Headers make_headers(const End &from, const End &to, uint8_t opcode, uint32_t rkey);
    void put_headers(std::byte *at, const Headers &headers, const Packet &packet);
    // Writes its block after the last, and returns its size.
    uint32_t draft(const Packet &packet);
    void end_block(uint32_t size);

    OutputStream file_;
    std::vector<std::byte> buffer_;
    size_t used_ = 0;

    Headers frame_headers_, reply_headers_;
    size_t ip_size_ = ipv4_size;
    uint64_t base_ = 0;
    uint32_t stride_ = 0;
    uint32_t replies_ = 0;
};

} // namespace lowlat::record
