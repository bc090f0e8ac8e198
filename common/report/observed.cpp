// SPDX-License-Identifier: MIT
#include "common/report/observed.hpp"

#include "common/config/settings.hpp"
#include "common/report/datapath.hpp"

#include <algorithm>
#include <chrono>
#include <cstring>

namespace lowlat {
namespace {

std::optional<uint64_t> unless(uint64_t none, uint64_t value) {
    return value == none ? std::nullopt : std::optional(value);
}

Turnaround turnaround_of(const Observed &channel) {
    const auto now =
        static_cast<uint64_t>(std::chrono::steady_clock::now().time_since_epoch().count());
    std::vector<Bucket> histogram;
    std::vector<WorstCase> worst;
    histogram.reserve(channel.histogram.size());
    worst.reserve(channel.worst.size());
    for (const auto &bucket : channel.histogram)
        histogram.push_back({bucket.low_ns, bucket.high_ns, bucket.count});
    for (const auto &entry : channel.worst)
        worst.push_back({entry.turnaround_ns, now > entry.at_ns ? now - entry.at_ns : 0});
    return Turnaround::summarise(std::move(histogram), std::move(worst),
                                 channel.counters[LOWLAT_C_TURNAROUND_SUM_NS].value_or(0));
}

void describe_datapath(const lowlat_datapath &datapath, ChannelInfo &info) {
    info.datapath = datapath.direct != 0 ? "direct" : "verbs";
    info.datapath_detail =
        describe_obstacle(static_cast<int>(datapath.obstacle), static_cast<int>(datapath.cause));
    if (datapath.direct == 0)
        return;
    info.blueflame = 2 * datapath.blueflame_arrived > datapath.blueflame_tried;
    info.blueflame_tried = datapath.blueflame_tried;
    info.blueflame_arrived = datapath.blueflame_arrived;
}

} // namespace

std::optional<Holder> Observed::attached() const {
    if (!holder)
        return std::nullopt;
    const std::string_view command(holder->command, strnlen(holder->command, LOWLAT_COMMAND_SIZE));
    return Holder{holder->pid, holder->uid,
                  holder_name.empty() ? std::to_string(holder->uid) : holder_name,
                  printable(command)};
}

uint64_t Observed::good_messages() const {
    const uint64_t dropped = count(LOWLAT_C_RX_DROPPED);
    return count(LOWLAT_C_RX_MESSAGES) + dropped - std::min(dropped, count(LOWLAT_C_RX_INVALID));
}

bool Observed::had_message_within(uint64_t ns) const {
    return counters[LOWLAT_C_LAST_MESSAGE_AGE_NS].value_or(UINT64_MAX) <= ns;
}

ChannelStats Observed::stats() const {
    return {.name = name,
            .state = std::string(state_name(state)),
            .generation = generation,
            .wire = std::string(wire_name(settings.wire)),
            .device = queue ? std::optional(printable(queue->device)) : std::nullopt,
            .rx_messages = counters[LOWLAT_C_RX_MESSAGES],
            .tx_messages = counters[LOWLAT_C_TX_MESSAGES],
            .rx_lost = counters[LOWLAT_C_RX_LOST],
            .rx_dropped = counters[LOWLAT_C_RX_DROPPED],
            .rx_overrun = counters[LOWLAT_C_RX_OVERRUN],
            .rx_resyncs = counters[LOWLAT_C_RX_RESYNCS],
            .rx_invalid = counters[LOWLAT_C_RX_INVALID],
            .rx_bytes = counters[LOWLAT_C_RX_BYTES],
            .tx_bytes = counters[LOWLAT_C_TX_BYTES],
            .tx_failed = counters[LOWLAT_C_TX_FAILED],
            .qp_resets = counters[LOWLAT_C_QP_RESETS],
            .turnaround_budget_ns = unless(0, settings.budget_ns),
            .budget_misses = counters[LOWLAT_C_BUDGET_MISSES],
            .backlog = counters[LOWLAT_C_BACKLOG],
            .last_message_age_ns = counters[LOWLAT_C_LAST_MESSAGE_AGE_NS],
            .longest_stall_ns = counters[LOWLAT_C_LONGEST_STALL_NS],
            .empty_turns = counters[LOWLAT_C_EMPTY_TURNS],
            .empty_turns_ns = counters[LOWLAT_C_EMPTY_TURNS_NS],
            .attached = attached(),
            .turnaround = turnaround_of(*this)};
}

ChannelInfo Observed::info() const {
    ChannelInfo info;
    info.name = name;
    info.state = state_name(state);
    info.generation = generation;
    info.wire = wire_name(settings.wire);
    info.slots = settings.slots;
    info.slot_size = settings.slot_size;
    info.stride = stride;
    info.cpu = settings.cpu;
    info.batch = settings.batch;
    info.idle_ns = unless(LOWLAT_IDLE_NEVER, settings.idle_ns);
    info.turnaround_budget_ns = unless(0, settings.budget_ns);
    info.reflect = (settings.flags & LOWLAT_SETTING_REFLECT) != 0;
    info.metadata = (settings.flags & LOWLAT_SETTING_METADATA) != 0;
    if (settings.wire == LOWLAT_WIRE_HSB) {
        info.direct = direct_name(direct_of(settings));
        info.numbering = numbering_name(numbering_of(settings));
    }
    if (completion_error)
        info.completion_error = describe(*completion_error);
    info.memory_bytes = memory_size;
    info.attached = attached();
    if (queue) {
        info.device = printable(queue->device);
        info.qpn = queue->qpn;
        info.psn = path ? path->local_psn : 0;
        info.rkey = queue->rkey;
        info.base = queue->base;
        describe_datapath(queue->datapath, info);
    }
    if (path) {
        info.gid = Address::from_bytes(path->local_gid).gid_text();
        info.gid_index = path->gid_index;
        info.mtu = path->mtu;
    }
    if (path && path->peer_qpn != 0) {
        info.peer = Address::from_bytes(path->peer_gid).text();
        info.peer_qpn = path->peer_qpn;
        info.peer_mac = fmt::format("{:02x}", fmt::join(path->peer_mac, ":"));
    }
    return info;
}

} // namespace lowlat
