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

constexpr std::array<std::string_view, 5> causes = {"poller", "decoder", "ring_full",
                                                    "no_application", "invalid"};

// The engine's own total is read a moment apart from them. An older module has only that.
std::optional<uint64_t> sum_of_misses(const Observed &channel) {
    if (!channel.counters[LOWLAT_C_MISSES_POLLER])
        return channel.counters[LOWLAT_C_BUDGET_MISSES];
    uint64_t sum = 0;
    for (size_t cause = 0; cause < causes.size(); cause++)
        sum += channel.counters.at(LOWLAT_C_MISSES_POLLER + cause).value_or(0);
    return sum;
}

Holder named(const Observed &channel, const lowlat_holder &holder) {
    const auto name = channel.user_names.find(holder.uid);
    return holder_of(holder, name != channel.user_names.end() ? name->second : "");
}

std::vector<WorkerStats> workers_of(const Observed &channel) {
    std::vector<WorkerStats> workers;
    workers.reserve(channel.workers.size());
    for (const auto &[state, backlog, header_offset, holder, counters] : channel.workers)
        workers.push_back({
            .worker = static_cast<uint32_t>(workers.size()),
            .rx_messages = counters.rx_messages,
            .tx_messages = counters.tx_messages,
            .rx_dropped = counters.rx_dropped,
            .rx_overrun = counters.rx_overrun,
            .rx_abandoned = counters.rx_abandoned,
            .tx_late_dropped = counters.tx_late_dropped,
            .budget_misses = channel.settings.budget_ns != 0
                                 ? ChannelStats::Counter(counters.budget_misses)
                                 : std::nullopt,
            .backlog = backlog,
            .attached = state == LOWLAT_WORKER_ATTACHED ? std::optional(named(channel, holder))
                                                        : std::nullopt,
        });
    return workers;
}

void describe_workers(const Observed &channel, ChannelInfo &info) {
    const lowlat_settings &settings = channel.settings;
    info.workers = std::max(settings.workers, 1U);
    if (settings.steer_length != 0)
        info.steer = Steering{settings.steer_offset, settings.steer_length}.text();
    info.attached = channel.attached();
    if (channel.workers.empty() && info.attached)
        info.holders.push_back(*info.attached);
    for (const lowlat_worker_report &worker : channel.workers)
        if (worker.state == LOWLAT_WORKER_ATTACHED)
            info.holders.push_back(named(channel, worker.holder));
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

uint64_t wall_clock_offset_ns() {
    const auto wall = std::chrono::system_clock::now().time_since_epoch();
    const auto steady = std::chrono::steady_clock::now().time_since_epoch();
    return static_cast<uint64_t>(std::chrono::nanoseconds(wall - steady).count());
}

// An entry that was moving from the latest to the worst can have been read twice.
std::vector<Miss> describe_misses(std::vector<lowlat_miss> entries) {
    const auto key = [](const lowlat_miss &entry) {
        return std::pair<uint64_t, uint64_t>(entry.at_ns, entry.id);
    };
    std::ranges::sort(entries, {}, key);
    const auto same = [&](const auto &one, const auto &other) { return key(one) == key(other); };
    entries.erase(std::unique(entries.begin(), entries.end(), same), entries.end());

    const uint64_t offset_ns = wall_clock_offset_ns();
    std::vector<Miss> misses;
    for (const lowlat_miss &entry : entries)
        if (const size_t cause = entry.cause - LOWLAT_C_MISSES_POLLER; cause < causes.size())
            misses.push_back({entry.frame, entry.at_ns + offset_ns, entry.count,
                              std::string(causes.at(cause)), entry.poller_ns, entry.decoder_ns});
    return misses;
}

Holder holder_of(const lowlat_holder &holder, const std::string &user) {
    const std::string_view command(holder.command, strnlen(holder.command, LOWLAT_COMMAND_SIZE));
    return {holder.pid, holder.uid, user.empty() ? std::to_string(holder.uid) : user,
            printable(command)};
}

std::optional<Holder> Observed::attached() const {
    return holder ? std::optional(named(*this, *holder)) : std::nullopt;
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
            .rx_abandoned = counters[LOWLAT_C_RX_ABANDONED],
            .tx_fallbacks = counters[LOWLAT_C_TX_FALLBACKS],
            .tx_late_dropped = counters[LOWLAT_C_TX_LATE_DROPPED],
            .last_takeover_ns = counters[LOWLAT_C_LAST_TAKEOVER_NS],
            .turnaround_budget_ns = unless(0, settings.budget_ns),
            .budget_misses = sum_of_misses(*this),
            .misses_poller = counters[LOWLAT_C_MISSES_POLLER],
            .misses_decoder = counters[LOWLAT_C_MISSES_DECODER],
            .misses_ring_full = counters[LOWLAT_C_MISSES_RING_FULL],
            .misses_no_application = counters[LOWLAT_C_MISSES_NO_APPLICATION],
            .misses_invalid = counters[LOWLAT_C_MISSES_INVALID],
            .backlog = counters[LOWLAT_C_BACKLOG],
            .last_message_age_ns = counters[LOWLAT_C_LAST_MESSAGE_AGE_NS],
            .longest_stall_ns = counters[LOWLAT_C_LONGEST_STALL_NS],
            .empty_turns = counters[LOWLAT_C_EMPTY_TURNS],
            .empty_turns_ns = counters[LOWLAT_C_EMPTY_TURNS_NS],
            .attached = attached(),
            .workers = workers_of(*this),
            .turnaround = turnaround_of(*this),
            .baseline_age_ns = std::nullopt};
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
    info.deadline_ns = unless(0, settings.deadline_ns);
    info.reflect = (settings.flags & LOWLAT_SETTING_REFLECT) != 0;
    info.metadata = (settings.flags & LOWLAT_SETTING_METADATA) != 0;
    if (settings.wire == LOWLAT_WIRE_HSB) {
        info.direct = direct_name(direct_of(settings));
        info.numbering = numbering_name(numbering_of(settings));
    }
    if (completion_error)
        info.completion_error = describe(*completion_error);
    info.memory_bytes = memory_size;
    describe_workers(*this, info);
    if (queue)
        info.device = printable(queue->device);
    if (queue && queue->qpn != 0) {
        info.qpn = queue->qpn;
        info.psn = path ? path->local_psn : 0;
        info.rkey = queue->rkey;
        info.base = queue->base;
        describe_datapath(queue->datapath, info);
    }
    if (path && !(queue && queue->device == virtual_device)) {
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
