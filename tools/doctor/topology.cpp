// SPDX-License-Identifier: MIT
#include "tools/doctor/topology.hpp"

#include "tools/doctor/hardware.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <queue>

namespace lowlat::doctor {

Topology::Topology(const Host &host)
    : host_(host), gpu_below_(host.devices.size()), nic_below_(host.devices.size()),
      ports_(host.devices.size()) {
    std::map<std::pair<uint32_t, uint64_t>, uint32_t> cards;
    for (uint32_t index = 0; index < host.devices.size(); index++) {
        const Device &device = host.devices[index];
        const auto address = parse_address(device.address);
        first_function_.push_back(
            address && device.role != Role::other
                ? cards.try_emplace({device.machine, *address >> 8U}, index).first->second
                : index);
        if (device.role == Role::other)
            continue;
        (device.role == Role::gpu ? gpus_ : nics_).push_back(index);
        auto &below = device.role == Role::gpu ? gpu_below_ : nic_below_;
        for (std::optional at = index; at; at = host.devices[*at].parent)
            below[*at] = true;
    }
    for (const RdmaPort &port : host.ports) {
        ports_[port.device].push_back(&port);
        if (port.active())
            fastest_mbps_ = std::max(fastest_mbps_, port.mbps);
    }
}

uint32_t Topology::fastest_port_mbps(uint32_t nic) const {
    uint32_t fastest = 0;
    for (const RdmaPort *port : ports_[nic])
        if (port->active())
            fastest = std::max(fastest, port->mbps);
    return fastest;
}

std::optional<uint32_t> Topology::meeting_point(uint32_t index) const {
    const auto &partner_below = (*this)[index].role == Role::gpu ? nic_below_ : gpu_below_;
    for (auto at = (*this)[index].parent; at; at = (*this)[*at].parent)
        if (partner_below[*at] && (*this)[*at].bridge != Bridge::root_port)
            return at;
    return std::nullopt;
}

std::vector<uint32_t> Topology::links_above(uint32_t index, std::optional<uint32_t> top) const {
    std::vector<uint32_t> links;
    for (std::optional at = index; at && at != top; at = (*this)[*at].parent)
        if ((*this)[*at].bridge == Bridge::none || (*this)[*at].bridge == Bridge::upstream_port)
            links.push_back(*at);
    return links;
}

Link Topology::attainable(uint32_t index) const {
    const Device &device = (*this)[index];
    if (!device.parent)
        return {};
    const Device &port = (*this)[*device.parent];
    if (port.bridge == Bridge::upstream_port || is_emulated_port(port))
        return {};
    return {std::min(device.capable.mts, port.capable.mts),
            std::min(device.capable.width, port.capable.width)};
}

bool Topology::is_on_chip_link(uint32_t index) const {
    const Device &device = (*this)[index];
    if (device.role != Role::gpu)
        return false;
    return host_.gb10 || (device.parent && (*this)[*device.parent].vendor == vendor_nvidia &&
                          (*this)[*device.parent].bridge == Bridge::root_port);
}

bool Topology::is_side_port(const RdmaPort &port) const {
    return port.mbps != 0 && port.mbps <= fastest_mbps_ / 2;
}

std::string Topology::label(uint32_t index) const {
    const std::string &address = (*this)[index].address;
    const std::string port = ports_[index].empty() ? "" : ports_[index].front()->name;
    if (address.empty() || port.empty())
        return address.empty() && port.empty() ? "a device with no address" : address + port;
    return fmt::format("{} ({})", address, port);
}

namespace {

constexpr double unlimited = 1e12;

// Hands the capacity of links out to NICs, one NIC at a time.
class Capacity {
public:
    explicit Capacity(const Topology &topology)
        : topology_(topology), left_(topology.host().devices.size(), unlimited),
          gpus_left_(left_.size()) {
        for (uint32_t index = 0; index < left_.size(); index++)
            if (topology[index].running.known())
                left_[index] = topology[index].running.gbps();
        for (const uint32_t gpu : topology.gpus()) {
            // At the speed that it rises to when busy.
            Link link = topology[gpu].running;
            link.mts = std::max(link.mts, topology.attainable(gpu).mts);
            for (auto at = topology[gpu].parent; at; at = topology[*at].parent)
                gpus_left_[*at] += link.known() ? link.gbps() : unlimited;
        }
    }

    // Nothing if neither its port nor its own link is known.
    [[nodiscard]] std::optional<double> wire(uint32_t nic) const {
        const auto &ports = topology_.ports_of(nic);
        if (!ports.empty() && std::ranges::none_of(ports, &RdmaPort::active))
            return std::nullopt;
        const uint32_t port_mbps = topology_.fastest_port_mbps(nic);
        const uint32_t mbps = port_mbps != 0 ? port_mbps : topology_[nic].rated_mbps;
        if (mbps == 0 && !topology_[nic].running.known())
            return std::nullopt;
        return std::min(mbps != 0 ? mbps / 1000.0 : unlimited,
                        topology_.host().gb10 ? gb10_half_gbps : unlimited);
    }

    double available(uint32_t nic, double wanted) {
        for (const double *limit : limits(nic))
            wanted = std::min(wanted, *limit);
        return wanted;
    }

    void use(uint32_t nic, double gbps) {
        for (double *limit : limits(nic))
            *limit -= gbps;
    }

private:
    // With GPUDirect, data turns round at the switch. Without it, data goes up to memory.
    std::vector<double *> limits(uint32_t nic) {
        const auto turn =
            topology_[nic].gpudirect.value_or(true) ? topology_.meeting_point(nic) : std::nullopt;
        std::vector<double *> found;
        for (const uint32_t link : topology_.links_above(nic, turn))
            found.push_back(&left_[topology_.first_function(link)]);
        if (turn)
            found.push_back(&gpus_left_[*turn]);
        return found;
    }

    const Topology &topology_;
    std::vector<double> left_, gpus_left_;
};

} // namespace

bool has_folded_cards(const Topology &topology) {
    return std::ranges::any_of(topology.nics(), [&](uint32_t nic) {
        return topology.ports_of(nic).size() > 1 && !is_network(topology[nic]) &&
               topology.ports_of(nic).front()->guid != topology.ports_of(nic).back()->guid;
    });
}

std::vector<double> bandwidth_ceilings(const Topology &topology) {
    Capacity capacity(topology);
    std::priority_queue<std::pair<double, uint32_t>> offers;
    for (const uint32_t nic : topology.nics())
        if (const auto wire = capacity.wire(nic))
            offers.emplace(capacity.available(nic, *wire), nic);

    std::vector<double> ceilings;
    while (!offers.empty()) {
        const auto [offer, nic] = offers.top();
        offers.pop();
        // An offer only ever falls, so one that still stands is the best.
        if (const double gbps = capacity.available(nic, offer); gbps < offer) {
            offers.emplace(gbps, nic);
        } else {
            capacity.use(nic, gbps);
            ceilings.push_back(gbps + (ceilings.empty() ? 0 : ceilings.back()));
        }
    }
    return ceilings;
}

} // namespace lowlat::doctor
