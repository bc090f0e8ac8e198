// SPDX-License-Identifier: MIT
#include "common/report/prometheus.hpp"

#include "common/config/settings.hpp"

#include <array>
#include <functional>
#include <utility>

namespace lowlat {
namespace {

template <typename Stats> struct MetricOf {
    std::string_view name; // it says the type and the unit
    ChannelStats::Counter Stats::*value;
    std::string_view help;
};

using S = ChannelStats;
using Metric = MetricOf<S>;
constexpr std::array metrics = {
    Metric{"rx_messages_total", &S::rx_messages, "Messages put in the ring, or reflected."},
    Metric{"rx_bytes_total", &S::rx_bytes, "Their bytes."},
    Metric{"rx_lost_total", &S::rx_lost, "Messages that never arrived."},
    Metric{"rx_dropped_total", &S::rx_dropped, "Messages that arrived, but were not delivered."},
    Metric{"rx_overrun_total", &S::rx_overrun, "Messages still held when the peer came round."},
    Metric{"rx_resyncs_total", &S::rx_resyncs, "Restarts of the peer's numbering."},
    Metric{"rx_invalid_total", &S::rx_invalid, "Arrivals that fit no slot, or were no frame."},
    Metric{"tx_messages_total", &S::tx_messages, "Messages handed to the NIC."},
    Metric{"tx_bytes_total", &S::tx_bytes, "Their bytes."},
    Metric{"tx_failed_total", &S::tx_failed, "Sends that may not have left."},
    Metric{"rx_abandoned_total", &S::rx_abandoned, "Messages that a departed application left."},
    Metric{"tx_fallbacks_total", &S::tx_fallbacks, "Frames that got the fallback."},
    Metric{"tx_late_dropped_total", &S::tx_late_dropped, "Replies that missed the deadline."},
    Metric{"last_takeover_seconds", &S::last_takeover_ns, "From a holder's end to its standby."},
    Metric{"qp_resets_total", &S::qp_resets, "Faults of the queue pair that were repaired."},
    Metric{"budget_misses_total", &S::budget_misses, "Frames that missed the turnaround budget."},
    Metric{"misses_poller_total", &S::misses_poller, "Of those, the poller was late."},
    Metric{"misses_decoder_total", &S::misses_decoder, "Of those, the application was slow."},
    Metric{"misses_ring_full_total", &S::misses_ring_full, "Of those, the ring was full."},
    Metric{"misses_no_application_total", &S::misses_no_application,
           "Of those, none was attached."},
    Metric{"misses_invalid_total", &S::misses_invalid, "Of those, the frame fit no slot."},
    Metric{"backlog_messages", &S::backlog, "Messages from the oldest unreleased to the newest."},
    Metric{"turnaround_budget_seconds", &S::turnaround_budget_ns, "The turnaround budget."},
    Metric{"last_message_age_seconds", &S::last_message_age_ns, "Time since the last message."},
    Metric{"longest_stall_seconds", &S::longest_stall_ns, "The poller's longest gap."},
};

using W = WorkerStats;
using Share = MetricOf<W>;
constexpr std::array shares = {
    Share{"worker_rx_messages_total", &W::rx_messages, "Frames given to a worker."},
    Share{"worker_rx_dropped_total", &W::rx_dropped, "Frames steered to it, but not delivered."},
    Share{"worker_rx_overrun_total", &W::rx_overrun, "Frames that it held too long."},
    Share{"worker_rx_abandoned_total", &W::rx_abandoned, "Frames that it left when it departed."},
    Share{"worker_tx_messages_total", &W::tx_messages, "Its messages handed to the NIC."},
    Share{"worker_tx_late_dropped_total", &W::tx_late_dropped, "Its replies that were too late."},
    Share{"worker_budget_misses_total", &W::budget_misses, "Its frames that missed the budget."},
    Share{"worker_backlog_messages", &W::backlog, "From its oldest unreleased to its newest."},
};

std::string label(std::string_view name, std::string_view value) {
    std::string text = fmt::format("{}=\"", name);
    for (const char c : printable(value)) {
        if (c == '"' || c == '\\')
            text += '\\';
        text += c;
    }
    return text + '"';
}

std::string seconds(uint64_t ns) { return fmt::format("{}", static_cast<double>(ns) / 1e9); }

// Fixed, so that scrapes can be compared, and each an edge of the engine's own buckets.
std::vector<uint64_t> bucket_edges_ns() {
    std::vector<uint64_t> edges;
    uint64_t ns = 256;
    for (; ns < 16'384; ns *= 2)
        edges.insert(edges.end(), {ns, ns + ns / 2});
    for (; ns < 2'000'000'000; ns *= 4)
        edges.push_back(ns);
    return edges;
}

class Writer {
public:
    void family(std::string_view name, std::string_view help) {
        name_ = name;
        const char *type = name.ends_with("_total")       ? "counter"
                           : name == "turnaround_seconds" ? "histogram"
                                                          : "gauge";
        heading_ = fmt::format("# HELP lowlat_{0} {1}\n# TYPE lowlat_{0} {2}\n", name, help, type);
    }

    void sample(const std::string &labels, const auto &value, std::string_view suffix = "") {
        text += std::exchange(heading_, "") +
                fmt::format("lowlat_{}{}{{{}}} {}\n", name_, suffix, labels, value);
    }

    std::string text;

private:
    std::string_view name_;
    std::string heading_; // written with the first sample
};

std::string labels_of(const ChannelStats &channel) { return label("channel", channel.name); }

void write_descriptions(Writer &out, const std::vector<ChannelStats> &channels) {
    out.family("channel_info", "A channel's wire and device.");
    for (const auto &each : channels)
        out.sample(labels_of(each) + "," + label("wire", each.wire) + "," +
                       label("device", each.device.value_or("")),
                   1);
    out.family("channel_state", "1 for the state that a channel is in.");
    for (const auto &each : channels)
        for (uint32_t state = LOWLAT_STATE_DOWN; state < LOWLAT_STATE_REMOVED; state++)
            out.sample(labels_of(each) + "," + label("state", state_name(state)),
                       each.state == state_name(state) ? 1 : 0);
    out.family("channel_generation", "It rises when the QP number or the rkey changes.");
    for (const auto &each : channels)
        out.sample(labels_of(each), each.generation);
    out.family("channel_needs_reprogramming", "1 while the peer lacks this QP number or rkey.");
    for (const auto &each : channels)
        out.sample(labels_of(each), each.needs_reprogramming ? 1 : 0);
    out.family("channel_attached", "1 if an application holds the channel.");
    for (const auto &each : channels)
        out.sample(labels_of(each), each.attached ? 1 : 0);
}

void write_workers(Writer &out, const std::vector<ChannelStats> &channels) {
    const auto for_each_worker = [&](const auto &value_of) {
        for (const auto &channel : channels)
            for (const WorkerStats &each : channel.workers)
                if (const ChannelStats::Counter value = std::invoke(value_of, each))
                    out.sample(labels_of(channel) + "," +
                                   label("worker", std::to_string(each.worker)),
                               *value);
    };
    out.family("worker_attached", "1 if an application is that worker.");
    for_each_worker([](const WorkerStats &each) { return each.attached ? 1U : 0U; });
    for (const Share &share : shares) {
        out.family(share.name, share.help);
        for_each_worker(share.value);
    }
}

void write_histogram(Writer &out, const ChannelStats &channel) {
    const Turnaround &times = channel.turnaround;
    const std::string labels = labels_of(channel);
    auto bucket = times.histogram.begin();
    uint64_t below = 0;
    for (const uint64_t edge : bucket_edges_ns()) {
        for (; bucket != times.histogram.end() && bucket->high_ns <= edge; ++bucket)
            below += bucket->count;
        out.sample(labels + "," + label("le", seconds(edge)), below, "_bucket");
    }
    out.sample(labels + "," + label("le", "+Inf"), times.count, "_bucket");
    out.sample(labels, seconds(times.sum_ns), "_sum");
    out.sample(labels, times.count, "_count");
}

} // namespace

std::string format_prometheus(const std::vector<ChannelStats> &channels,
                              const PortCounters &ports) {
    Writer out;
    write_descriptions(out, channels);
    for (const Metric &metric : metrics) {
        out.family(metric.name, metric.help);
        for (const auto &each : channels)
            if (const auto &value = each.*metric.value)
                out.sample(labels_of(each), metric.name.ends_with("_seconds")
                                                ? seconds(*value)
                                                : std::to_string(*value));
    }
    write_workers(out, channels);

    out.family("turnaround_seconds", "From poll to reply, without the NIC and the wire.");
    for (const auto &each : channels)
        write_histogram(out, each);

    out.family("port_events_total", "The RDMA port's own counters, in the driver's units.");
    for (const auto &[device, counters] : ports)
        for (const auto &[name, value] : counters)
            out.sample(label("device", device) + "," + label("counter", name), value);
    return out.text;
}

} // namespace lowlat
