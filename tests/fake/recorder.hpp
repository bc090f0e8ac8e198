// SPDX-License-Identifier: MIT
// A tap, and the reading end of it.
#pragma once

#include "tests/catch.hpp"

extern "C" {
#include "core/wire/tap.h"
}

#include <algorithm>
#include <string>
#include <vector>

namespace lowlat::test {

struct Recorder {
    // Each as its kind, its frame's number, and its payload.
    using Packets = std::vector<std::string>;

    Recorder(const lowlat_settings &settings, uint32_t snap_length)
        : memory(lowlat_tap_size(&settings, snap_length) / sizeof(uint64_t)) {
        lowlat_tap_init(&tap, memory.data(), &settings, snap_length);
        reader = feed_open(memory.data(), *reinterpret_cast<lowlat_feed_header *>(memory.data()));
    }

    Packets read() {
        Packets packets;
        while (const lowlat_feed_entry *entry = feed_peek(&reader)) {
            packets.push_back(std::to_string(entry->kind) + std::to_string(entry->frame) +
                              std::string(reinterpret_cast<const char *>(entry + 1),
                                          std::min(entry->length, reader.room)));
            REQUIRE(feed_finish(&reader, entry));
        }
        return packets;
    }

    std::vector<uint64_t> memory;
    lowlat_tap tap{};
    lowlat_feed reader{};
};

} // namespace lowlat::test
