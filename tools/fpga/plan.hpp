// SPDX-License-Identifier: MIT
// What lowlat-fpga was asked to do, and to whom.
#pragma once

#include "common/config/address.hpp"
#include "common/report/report.hpp"

namespace lowlat::fpga {

// What a real FPGA is programmed with.
struct Target {
    Address address;
    uint32_t qpn = 0;
    uint32_t rkey = 0;
    uint64_t base = 0;
    uint32_t pages = 0;
    uint32_t stride = 0;
    uint32_t frame_size = 0;
    uint32_t metadata_offset = 0; // within a page; 0 for no metadata

    // What software senders do otherwise.
    bool joins_metadata = false; // it follows the data in one packet
    bool page_only = false;      // the immediate has no PSN

    // Several workers answer, and a fallback has no bytes of its frame. So neither its content nor
    // its place among the replies says whose it is.
    bool has_nameless_fallbacks = false;

    [[nodiscard]] bool has_metadata_packet() const {
        return metadata_offset != 0 && !joins_metadata;
    }
    // The bytes of a frame that are cut into packets. With metadata, they are always a whole
    // page's.
    [[nodiscard]] uint32_t body_size(uint32_t length) const;
    [[nodiscard]] uint32_t packets_in(uint32_t length, uint32_t packet_size) const;
};

// It throws if no FPGA could write to that channel.
Target target_of(const ChannelInfo &info);

struct Plan {
    uint64_t frames = 10'000;
    uint64_t interval_ns = 10'000;
    uint64_t window = 0; // 0: as an FPGA does, send whether or not replies come
    uint64_t timeout_ns = 1'000'000'000;
    uint64_t packet_size = 1408;
    uint64_t first_psn = 0;
    uint64_t first_page = 0;
    uint64_t skip_every = 0;
    uint64_t skip_run = 1;
    uint64_t hole_every = 0;
    uint64_t restart_at = 0;
    uint64_t budget_ns = 0;
    bool keeps_own_times = false; // those of a record
    bool expect_replies = true;
    bool sleep = false;
};

} // namespace lowlat::fpga
