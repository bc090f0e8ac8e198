// SPDX-License-Identifier: MIT
// Moves packets from a tap to a record.
#pragma once

#include "common/record/writer.hpp"
#include "common/report/observed.hpp"
#include "user/feeds.hpp"

namespace lowlat {

class Recorder {
public:
    Recorder(lowlat_feed &tap, record::Writer &writer) : tap_(tap), writer_(writer) {}

    // Takes up to `most` packets, but none from after `until_ns` on CLOCK_MONOTONIC. Returns
    // whether it has caught up.
    bool drain(uint64_t most, uint64_t until_ns = UINT64_MAX) {
        for (; most != 0; most--) {
            const uint64_t before = tap_.next;
            const lowlat_feed_entry *entry = feed_peek(&tap_);
            if (entry == nullptr && tap_.next == before)
                return true;
            if (entry == nullptr)
                continue;
            feed_prefetch(&tap_);
            const lowlat_feed_entry head = *entry;
            const record::Packet packet{
                static_cast<lowlat_packet_kind>(head.kind),
                head.time_ns + offset_ns_,
                head.frame,
                head.immediate,
                head.length,
                {reinterpret_cast<const std::byte *>(entry + 1), std::min(head.length, tap_.room)},
                tap_.next - expected_};
            if (!writer_.add_if(packet, [&] { return feed_finish(&tap_, entry); }))
                continue;
            expected_ = tap_.next;
            (packet.is_frame() ? frames : replies)++;
            if (head.time_ns > until_ns)
                return true;
        }
        return false;
    }

    void finish() { writer_.finish(user::now_ns() + offset_ns_, lost()); }
    [[nodiscard]] uint64_t lost() const { return tap_.next - 1 - frames - replies; }

    uint64_t frames = 0;
    uint64_t replies = 0;

private:
    lowlat_feed &tap_;
    record::Writer &writer_;
    uint64_t expected_ = tap_.next;
    uint64_t offset_ns_ = wall_clock_offset_ns();
};

} // namespace lowlat
