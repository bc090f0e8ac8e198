// SPDX-License-Identifier: MIT
// What lowlatd says about a channel. An empty optional is unknown: null in JSON, absent on D-Bus.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace lowlat {

using Json = nlohmann::ordered_json;

struct Holder {
    uint32_t pid = 0;
    uint32_t uid = 0;
    std::string user;
    std::string command;

    [[nodiscard]] std::string text() const;
};

struct Bucket {
    uint64_t low_ns = 0;
    uint64_t high_ns = 0;
    uint64_t count = 0;
};

struct WorstCase {
    uint64_t turnaround_ns = 0;
    uint64_t age_ns = 0;
};

struct Turnaround {
    uint64_t count = 0;
    uint64_t sum_ns = 0;
    std::optional<uint64_t> p50_ns, p99_ns, p999_ns, max_ns;
    std::vector<WorstCase> worst;
    std::vector<Bucket> histogram;

    // A percentile is its bucket's upper edge, so it never flatters.
    static Turnaround summarise(std::vector<Bucket> histogram, std::vector<WorstCase> worst,
                                uint64_t sum_ns);
};

// One worker's shares of the channel's counters of the same names.
struct WorkerStats {
    using Counter = std::optional<uint64_t>;

    uint32_t worker = 0;
    Counter rx_messages, tx_messages, rx_dropped, rx_overrun, rx_abandoned, tx_late_dropped;
    Counter budget_misses, backlog;
    std::optional<Holder> attached;
};

struct ChannelStats {
    using Counter = WorkerStats::Counter;

    std::string name;
    std::string state;
    bool needs_reprogramming = false;
    uint32_t generation = 0;
    std::string wire;
    std::optional<std::string> device;
    Counter rx_messages, tx_messages, rx_lost, rx_dropped, rx_overrun, rx_resyncs, rx_invalid;
    Counter rx_bytes, tx_bytes, tx_failed, qp_resets;
    Counter rx_abandoned, tx_fallbacks, tx_late_dropped, last_takeover_ns;
    Counter turnaround_budget_ns, budget_misses;
    Counter misses_poller, misses_decoder, misses_ring_full, misses_no_application, misses_invalid;
    Counter backlog, last_message_age_ns, longest_stall_ns;
    Counter empty_turns, empty_turns_ns;
    std::optional<Holder> attached;
    std::vector<WorkerStats> workers; // empty if there is only one
    Turnaround turnaround;
    Counter baseline_age_ns; // how long ago the statistics were reset

    // What has been counted since `before`, which was `elapsed_ns` ago.
    [[nodiscard]] ChannelStats since(const ChannelStats &before, uint64_t elapsed_ns) const;
};

// One stall, in which `count` messages missed the budget. The shares are of the slowest.
struct Miss {
    uint64_t frame = 0;
    uint64_t time_ns = 0; // since 1970
    uint64_t count = 0;
    std::string cause;
    uint64_t poller_ns = 0;
    uint64_t decoder_ns = 0;
};

struct ChannelInfo {
    std::string name;
    std::string state;
    std::optional<std::string> detail;  // what is wrong, or awaited
    std::optional<std::string> warning; // on hsb: what an FPGA would do to messages of this size
    bool needs_reprogramming = false;   // the peer lacks this QP number or rkey
    uint32_t generation = 0;
    std::string wire;
    std::string engine;
    std::optional<std::string> device;

    // What the peer must be told.
    std::optional<uint32_t> qpn, psn;
    std::optional<std::string> gid;
    std::optional<uint32_t> rkey;
    std::optional<uint64_t> base;
    uint32_t slots = 0;
    uint32_t slot_size = 0;
    uint32_t stride = 0;

    uint32_t workers = 1;
    std::optional<std::string> steer;

    std::optional<std::string> peer, peer_mac;
    std::optional<uint32_t> peer_qpn, gid_index, mtu, qkey;
    std::optional<std::string> board;
    std::optional<uint32_t> sensor, packet_size;
    bool lent = false;                    // the peer is a stand-in, such as lowlat-fpga
    std::optional<std::string> lent_from; // the channel's own peer meanwhile
    uint32_t traffic_class = 0;
    std::optional<std::string> listen, dial, allow, multicast;

    uint32_t cpu = 0;
    uint32_t batch = 0;
    std::optional<uint64_t> idle_ns; // empty: never
    std::optional<uint64_t> turnaround_budget_ns;
    std::optional<uint64_t> deadline_ns;
    std::optional<std::string> fallback, fallback_copy, fallback_when;
    bool reflect = false;
    bool metadata = false;
    std::optional<std::string> numbering; // on hsb: psn or page

    std::optional<std::string> direct;          // on hsb: auto, on or off, as it was set
    std::optional<std::string> datapath;        // with a device: direct or verbs
    std::optional<std::string> datapath_detail; // on hsb: why it is verbs
    std::optional<bool> blueflame; // on the direct path: whether most test writes arrived
    std::optional<uint32_t> blueflame_tried, blueflame_arrived;
    std::optional<std::string> completion_error;

    uint64_t memory_bytes = 0;
    std::optional<std::string> user, group, file;
    std::optional<Holder> attached; // the first of the holders
    std::vector<Holder> holders;    // one for each worker that is attached
    std::vector<Holder> standbys;   // the first takes over first

    // With a device. For example: "direct, with BlueFlame (32 of 32 test writes arrived whole)".
    [[nodiscard]] std::string datapath_text() const;
};

void to_json(Json &json, const ChannelStats &stats);
void from_json(const Json &json, ChannelStats &stats);
void to_json(Json &json, const Miss &miss);
void from_json(const Json &json, Miss &miss);
void to_json(Json &json, const ChannelInfo &info);
void from_json(const Json &json, ChannelInfo &info);

} // namespace lowlat
