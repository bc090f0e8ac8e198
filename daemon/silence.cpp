// SPDX-License-Identifier: MIT
#include "daemon/silence.hpp"

#include "common/host/files.hpp"
#include "common/host/links.hpp"
#include "common/util/units.hpp"

#include <algorithm>

namespace lowlat {
namespace {

// More than ARP, broadcasts and the programming of a board come to.
constexpr uint64_t background_packets = 50;
constexpr uint64_t background_packets_per_second = 5;

uint64_t rise(uint64_t first, uint64_t last) { return last - std::min(first, last); }

} // namespace

std::optional<std::string> describe_misplaced_peer(const Address &peer, const std::string &device,
                                                   const RdmaPort &port) {
    auto near = link_addresses();
    std::erase_if(near, [&](const LinkAddress &each) { return !each.subnet.contains(peer); });
    if (near.empty() || peer.is_link_local() ||
        std::ranges::any_of(near, [&](const auto &each) { return port.is_on(each.interface); }))
        return std::nullopt;

    const uint32_t interface = near.front().interface;
    const std::string link = printable(NetworkLink::read(interface).value_or(NetworkLink{}).name);
    if (const auto other = rdma_device_on(interface))
        return fmt::format("{0} is on the subnet of {1} ({2}), not of {3}; try: --device {1}",
                           peer.text(), printable(*other), link, printable(device));
    return fmt::format("{} is on the subnet of {}, which has no RDMA device, and not of {}",
                       peer.text(), link, printable(device));
}

Arrivals::Sample Arrivals::sample(const std::string &device, const RdmaPort &port) {
    const sys::Files files;
    const std::string folder = fmt::format("/sys/class/infiniband/{}/ports/{}/", device, rdma_port);
    const auto link = NetworkLink::read(port.interface());
    const auto count = [&](const std::string &file) { return files.number(file).value_or(0); };
    // A ConnectX has the first counter. Soft-RoCE has the second, and in Linux 7 both.
    return {std::chrono::steady_clock::now(),
            std::max(count(folder + "counters/port_rcv_packets"),
                     count(folder + "hw_counters/rcvd_pkts")),
            link ? count("/sys/class/net/" + link->name + "/statistics/rx_packets") : 0};
}

void Arrivals::restart(const std::string &device, const RdmaPort &port) {
    first_samples_[device] = sample(device, port);
}

std::optional<std::string> Arrivals::describe_refusals(const Observed &channel,
                                                       const RdmaPort &port) {
    if (!channel.queue)
        return std::nullopt;
    const std::string &device = channel.queue->device;
    const Sample last = sample(device, port);
    Sample &first = first_samples_.try_emplace(device, last).first->second;
    const uint64_t roce_packets = rise(first.roce_packets, last.roce_packets);
    const uint64_t link_packets = rise(first.link_packets, last.link_packets);
    const auto ns = static_cast<uint64_t>(std::chrono::nanoseconds(last.at - first.at).count());
    if (roce_packets == 0 &&
        link_packets <= background_packets + background_packets_per_second * ns / 1'000'000'000)
        return std::nullopt;

    const auto took_one = [&](const Observed &each) {
        return each.queue && each.queue->device == device && each.had_message_within(ns);
    };
    if (took_one(channel) || std::ranges::any_of(registry_.observe(), took_one)) {
        first = last;
        return std::nullopt;
    }
    return fmt::format("in {}, {} {}packets reached {} and no channel got a frame; unless they are "
                       "another program's, the NIC has refused them, as it does a stale QP "
                       "number, rkey or address",
                       show_duration(ns), roce_packets != 0 ? roce_packets : link_packets,
                       roce_packets != 0 ? "RoCE " : "", printable(device));
}

} // namespace lowlat
