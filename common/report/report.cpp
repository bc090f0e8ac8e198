// SPDX-License-Identifier: MIT
#include "common/report/report.hpp"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <algorithm>

namespace lowlat {
namespace {

// Each record lists its fields once, for both directions. A member's name is its public name.
#define FIELD(member) visit(#member, record.member)

template <typename T, typename Record>
concept Is = std::same_as<std::remove_const_t<T>, Record>;

void fields(Is<Holder> auto &record, auto visit) {
    FIELD(pid), FIELD(uid), FIELD(user), FIELD(command);
}

void fields(Is<Bucket> auto &record, auto visit) { FIELD(low_ns), FIELD(high_ns), FIELD(count); }

void fields(Is<WorstCase> auto &record, auto visit) { FIELD(turnaround_ns), FIELD(age_ns); }

void fields(Is<Turnaround> auto &record, auto visit) {
    FIELD(count), FIELD(sum_ns), FIELD(p50_ns), FIELD(p99_ns), FIELD(p999_ns), FIELD(max_ns);
    FIELD(worst), FIELD(histogram);
}

void fields(Is<WorkerStats> auto &record, auto visit) {
    FIELD(worker), FIELD(rx_messages), FIELD(tx_messages), FIELD(rx_dropped), FIELD(rx_overrun);
    FIELD(rx_abandoned), FIELD(tx_late_dropped), FIELD(budget_misses), FIELD(backlog);
    FIELD(attached);
}

void fields(Is<ChannelStats> auto &record, auto visit) {
    FIELD(name), FIELD(state), FIELD(generation), FIELD(wire), FIELD(device);
    FIELD(rx_messages), FIELD(tx_messages);
    FIELD(rx_lost), FIELD(rx_dropped), FIELD(rx_overrun), FIELD(rx_resyncs), FIELD(rx_invalid);
    FIELD(rx_bytes), FIELD(tx_bytes), FIELD(tx_failed), FIELD(qp_resets);
    FIELD(turnaround_budget_ns), FIELD(budget_misses), FIELD(backlog), FIELD(last_message_age_ns);
    FIELD(longest_stall_ns), FIELD(empty_turns), FIELD(empty_turns_ns), FIELD(attached);
    FIELD(rx_abandoned), FIELD(tx_fallbacks), FIELD(tx_late_dropped), FIELD(last_takeover_ns);
    FIELD(misses_poller), FIELD(misses_decoder), FIELD(misses_ring_full);
    FIELD(misses_no_application), FIELD(misses_invalid), FIELD(baseline_age_ns);
    FIELD(needs_reprogramming), FIELD(workers), FIELD(turnaround);
}

void fields(Is<Miss> auto &record, auto visit) {
    FIELD(frame), FIELD(time_ns), FIELD(count), FIELD(cause), FIELD(poller_ns), FIELD(decoder_ns);
}

void fields(Is<ChannelInfo> auto &record, auto visit) {
    FIELD(name), FIELD(state), FIELD(detail), FIELD(generation), FIELD(wire), FIELD(engine);
    FIELD(device), FIELD(qpn), FIELD(psn), FIELD(gid), FIELD(gid_index), FIELD(rkey), FIELD(base);
    FIELD(slots), FIELD(slot_size), FIELD(stride), FIELD(peer), FIELD(peer_qpn), FIELD(peer_mac);
    FIELD(cpu), FIELD(batch), FIELD(idle_ns), FIELD(turnaround_budget_ns), FIELD(reflect);
    FIELD(metadata), FIELD(mtu), FIELD(qkey), FIELD(traffic_class), FIELD(multicast);
    FIELD(direct), FIELD(datapath), FIELD(datapath_detail), FIELD(blueflame);
    FIELD(blueflame_tried), FIELD(blueflame_arrived), FIELD(completion_error);
    FIELD(listen), FIELD(dial), FIELD(allow), FIELD(numbering), FIELD(packet_size);
    FIELD(board), FIELD(sensor), FIELD(needs_reprogramming), FIELD(warning);
    FIELD(lent), FIELD(lent_from), FIELD(workers), FIELD(steer);
    FIELD(deadline_ns), FIELD(fallback), FIELD(fallback_copy), FIELD(fallback_when);
    FIELD(memory_bytes), FIELD(user), FIELD(group), FIELD(file), FIELD(attached), FIELD(standbys);
    FIELD(holders);
}

#undef FIELD

template <typename T>
concept Scalar = std::is_arithmetic_v<T> || std::same_as<T, std::string>;

template <typename T>
concept Optional = std::same_as<T, std::optional<typename T::value_type>>;

template <typename T>
concept List = std::same_as<T, std::vector<typename T::value_type>>;

template <typename T> Json encode(const T &value) {
    if constexpr (Scalar<T>) {
        return value;
    } else if constexpr (Optional<T>) {
        return value ? encode(*value) : Json();
    } else if constexpr (List<T>) {
        Json list = Json::array();
        for (const auto &item : value)
            list.push_back(encode(item));
        return list;
    } else {
        Json object = Json::object();
        fields(value, [&](const char *name, const auto &field) { object[name] = encode(field); });
        return object;
    }
}

// Fields that are missing keep their defaults and unknown ones are ignored, so versions can differ.
template <typename T> void decode(const Json &json, T &value) {
    if constexpr (Scalar<T>) {
        json.get_to(value);
    } else if constexpr (Optional<T>) {
        decode(json, value.emplace());
    } else if constexpr (List<T>) {
        for (const auto &item : json)
            decode(item, value.emplace_back());
    } else {
        fields(value, [&](const char *name, auto &field) {
            if (const auto found = json.find(name); found != json.end() && !found->is_null())
                decode(*found, field);
        });
    }
}

uint64_t percentile(const Turnaround &turnaround, uint64_t per_thousand) {
    const uint64_t rank = (turnaround.count * per_thousand + 999) / 1000;
    uint64_t seen = 0;
    const auto bucket = std::ranges::find_if(
        turnaround.histogram, [&](const Bucket &each) { return (seen += each.count) >= rank; });
    return std::min(bucket->high_ns, turnaround.max_ns.value_or(0));
}

uint64_t rise(uint64_t now, uint64_t earlier) { return now - std::min(now, earlier); }

void subtract(ChannelStats::Counter &now, const ChannelStats::Counter &earlier) {
    if (now)
        now = rise(*now, earlier.value_or(0));
}

void subtract(std::vector<WorkerStats> &now, const std::vector<WorkerStats> &earlier) {
    using Worker = WorkerStats;
    for (size_t i = 0; i < std::min(now.size(), earlier.size()); i++)
        for (const auto counter :
             {&Worker::rx_messages, &Worker::tx_messages, &Worker::rx_dropped, &Worker::rx_overrun,
              &Worker::rx_abandoned, &Worker::tx_late_dropped, &Worker::budget_misses})
            subtract(now[i].*counter, earlier[i].*counter);
}

} // namespace

std::string Holder::text() const { return fmt::format("{} (pid {}, user {})", command, pid, user); }

std::string ChannelInfo::datapath_text() const {
    if (blueflame_tried == 0U)
        return "direct, without BlueFlame (the driver has turned it off)";
    if (blueflame)
        return fmt::format("direct, {} BlueFlame ({} of {} test writes arrived whole)",
                           *blueflame ? "with" : "without", blueflame_arrived.value_or(0),
                           blueflame_tried.value_or(0));
    if (datapath_detail)
        return "verbs, since " + *datapath_detail;
    return direct == "off" ? "verbs, since direct is off" : datapath.value_or("verbs");
}

Turnaround Turnaround::summarise(std::vector<Bucket> histogram, std::vector<WorstCase> worst,
                                 uint64_t sum_ns) {
    Turnaround result;
    result.sum_ns = sum_ns;
    result.histogram = std::move(histogram);
    result.worst = std::move(worst);
    for (const Bucket &bucket : result.histogram)
        result.count += bucket.count;
    if (result.count == 0)
        return result;

    // The worst cases may lack the slowest: they are read a moment apart, and a reset clears them.
    const Bucket &top = result.histogram.back();
    result.max_ns = result.worst.empty() ? 0 : result.worst.front().turnaround_ns;
    if (*result.max_ns < top.low_ns)
        result.max_ns = top.high_ns == UINT64_MAX ? top.low_ns : top.high_ns;
    if (result.histogram.back().high_ns == UINT64_MAX)
        result.histogram.back().high_ns = *result.max_ns;
    result.p50_ns = percentile(result, 500);
    result.p99_ns = percentile(result, 990);
    result.p999_ns = percentile(result, 999);
    return result;
}

ChannelStats ChannelStats::since(const ChannelStats &before, uint64_t elapsed_ns) const {
    using S = ChannelStats;
    ChannelStats result = *this;
    for (const auto counter : {&S::rx_messages,
                               &S::tx_messages,
                               &S::rx_lost,
                               &S::rx_dropped,
                               &S::rx_overrun,
                               &S::rx_resyncs,
                               &S::rx_invalid,
                               &S::rx_bytes,
                               &S::tx_bytes,
                               &S::tx_failed,
                               &S::qp_resets,
                               &S::rx_abandoned,
                               &S::tx_fallbacks,
                               &S::tx_late_dropped,
                               &S::budget_misses,
                               &S::misses_poller,
                               &S::misses_decoder,
                               &S::misses_ring_full,
                               &S::misses_no_application,
                               &S::misses_invalid,
                               &S::empty_turns,
                               &S::empty_turns_ns})
        subtract(result.*counter, before.*counter);
    subtract(result.workers, before.workers);

    std::vector<Bucket> histogram = turnaround.histogram;
    for (Bucket &bucket : histogram) {
        const auto &earlier = before.turnaround.histogram;
        const auto same = std::ranges::lower_bound(earlier, bucket.low_ns, {}, &Bucket::low_ns);
        if (same != earlier.end() && same->low_ns == bucket.low_ns)
            bucket.count = rise(bucket.count, same->count);
    }
    std::erase_if(histogram, [](const Bucket &bucket) { return bucket.count == 0; });
    std::vector<WorstCase> worst = turnaround.worst;
    std::erase_if(worst, [&](const WorstCase &each) {
        return each.age_ns > elapsed_ns || histogram.empty() ||
               each.turnaround_ns > histogram.back().high_ns;
    });
    // No bucket reaches past the slowest turnaround of all.
    if (!histogram.empty())
        histogram.back().high_ns =
            std::min(histogram.back().high_ns, turnaround.max_ns.value_or(UINT64_MAX));
    result.turnaround = Turnaround::summarise(std::move(histogram), std::move(worst),
                                              rise(turnaround.sum_ns, before.turnaround.sum_ns));
    return result;
}

void to_json(Json &json, const Miss &miss) { json = encode(miss); }
void from_json(const Json &json, Miss &miss) { decode(json, miss); }
void to_json(Json &json, const ChannelStats &stats) { json = encode(stats); }
void from_json(const Json &json, ChannelStats &stats) { decode(json, stats); }
void to_json(Json &json, const ChannelInfo &info) { json = encode(info); }
void from_json(const Json &json, ChannelInfo &info) { decode(json, info); }

} // namespace lowlat
