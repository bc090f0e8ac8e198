// SPDX-License-Identifier: MIT
// A channel as its engine sees it, and the reports made from that.
#pragma once

#include "common/report/report.hpp"

#include <lowlat/abi/attach.h>
#include <lowlat/abi/netlink.h>

#include <algorithm>
#include <array>
#include <map>

namespace lowlat {

// Add it to CLOCK_MONOTONIC for the time since 1970.
uint64_t wall_clock_offset_ns();

// The oldest first.
std::vector<Miss> describe_misses(std::vector<lowlat_miss> entries);

// With no `user`, that is shown by number.
Holder holder_of(const lowlat_holder &holder, const std::string &user);

struct Observed {
    struct Queue {
        std::string device;
        uint32_t qpn = 0; // 0 on the application engine, until an application has made one
        std::optional<uint32_t> rkey;
        std::optional<uint64_t> base;
        uint32_t groups = 0;
        lowlat_datapath datapath{};
    };

    std::string name;
    uint32_t state = LOWLAT_STATE_DOWN;
    uint32_t generation = 0;
    lowlat_settings settings{};
    std::string note;
    uint32_t stride = 0;
    uint64_t memory_size = 0;
    std::optional<Queue> queue;
    std::optional<lowlat_path> path;
    uint32_t fault = LOWLAT_FAULT_NONE;
    std::optional<lowlat_completion_error> completion_error;
    std::optional<lowlat_address> wanted;       // by a send that has no route
    std::optional<lowlat_holder> holder;        // of the first worker that is attached
    std::vector<lowlat_worker_report> workers;  // empty if there is only one
    std::map<uint32_t, std::string> user_names; // of the holders, which no engine knows
    bool has_standby = false;
    uint32_t application_error = 0; // an errno value: why it has not carried out its orders
    std::array<std::optional<uint64_t>, LOWLAT_C_MAX + 1> counters;
    std::vector<lowlat_bucket> histogram;
    std::vector<lowlat_worst> worst;

    [[nodiscard]] std::optional<Holder> attached() const;
    // The worker for the next client: one whose frames await a standby, or else the first free one.
    [[nodiscard]] std::optional<lowlat_seat> free_seat() const {
        if (workers.empty())
            return holder ? std::nullopt : std::optional(lowlat_seat{0, 1, 0});
        for (const uint32_t sought : {LOWLAT_WORKER_VACANT, LOWLAT_WORKER_FREE})
            if (const auto found = std::ranges::find(workers, sought, &lowlat_worker_report::state);
                found != workers.end())
                return lowlat_seat{static_cast<uint32_t>(found - workers.begin()),
                                   static_cast<uint32_t>(workers.size()), found->header_offset};
        return std::nullopt;
    }
    [[nodiscard]] uint64_t count(lowlat_counter counter) const {
        return counters.at(counter).value_or(0);
    }
    // Those that arrived and were valid, whether or not they were delivered.
    [[nodiscard]] uint64_t good_messages() const;
    [[nodiscard]] bool had_message_within(uint64_t ns) const;
    [[nodiscard]] ChannelStats stats() const;

    // All but what only lowlatd knows.
    [[nodiscard]] ChannelInfo info() const;
};

} // namespace lowlat
