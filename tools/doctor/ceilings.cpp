// SPDX-License-Identifier: MIT
#include "tools/doctor/ceilings.hpp"

#include "tools/doctor/hardware.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <queue>

namespace lowlat::doctor {
namespace {

constexpr double unlimited = 1e12;

// Empty if nothing tells its card from any other.
std::string card_id(const Topology &topology, uint32_t nic) {
    const auto &ports = topology.ports_of(nic);
    const bool has_guid =
        !ports.empty() && ports.front()->guid.find_first_not_of("0x:") != std::string::npos;
    const std::string &id = has_guid ? ports.front()->guid : topology[nic].socket_direct_serial;
    if (id.empty() || topology[nic].address.empty())
        return "";
    return fmt::format("{} {}", topology[nic].machine, id);
}

// Hands the capacity of links out to NICs, one NIC at a time.
class Capacity {
public:
    explicit Capacity(const Topology &topology)
        : topology_(topology), cards_(topology), left_(topology.host().devices.size(), unlimited),
          gpus_left_(left_.size()), cable_left_(left_.size()) {
        for (const uint32_t nic : topology.nics()) {
            double &cable = cable_left_[cards_.first_on_cable(nic)];
            cable = std::max(cable, port_gbps(nic).value_or(unlimited));
        }
        for (uint32_t index = 0; index < left_.size(); index++)
            if (topology[index].running.known())
                left_[index] = topology[index].running.gbps();
        if (topology.host().gb10)
            for (const uint32_t nic : topology.nics())
                left_[nic] = std::min(left_[nic], gb10_half_gbps);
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
        if (topology_[nic].lost ||
            (!ports.empty() && std::ranges::none_of(ports, &RdmaPort::active)) ||
            (!port_gbps(nic) && !topology_[nic].running.known()))
            return std::nullopt;
        return port_gbps(nic).value_or(unlimited);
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
    [[nodiscard]] std::optional<double> port_gbps(uint32_t nic) const {
        const uint32_t port_mbps = topology_.fastest_port_mbps(nic);
        const uint32_t mbps = port_mbps != 0 ? port_mbps : topology_[nic].rated_mbps;
        return mbps != 0 ? std::optional(mbps / 1000.0) : std::nullopt;
    }

    // With GPUDirect, data turns round at the switch. Without it, data goes up to memory.
    std::vector<double *> limits(uint32_t nic) {
        const auto turn =
            topology_[nic].gpudirect.value_or(true) ? topology_.meeting_point(nic) : std::nullopt;
        std::vector<double *> found = {&cable_left_[cards_.first_on_cable(nic)]};
        for (const uint32_t link : topology_.links_above(nic, turn))
            found.push_back(&left_[topology_.first_function(link)]);
        if (turn)
            found.push_back(&gpus_left_[*turn]);
        return found;
    }

    const Topology &topology_;
    Cards cards_;
    std::vector<double> left_, gpus_left_, cable_left_;
};

} // namespace

Cards::Cards(const Topology &topology)
    : topology_(topology), first_on_cable_(topology.host().devices.size()),
      ports_gbps_(first_on_cable_.size()) {
    std::map<std::string, uint32_t> cables;
    for (const uint32_t nic : topology.nics()) {
        const auto &ports = topology.ports_of(nic);
        // A virtual function shows no link, and only repeats a port. A dump may fold other cards
        // in.
        for (const RdmaPort *port : ports)
            if (port->active() && topology[nic].running.known() &&
                port->guid == ports.front()->guid)
                ports_gbps_[topology.first_function(nic)] += port->mbps / 1000.0;

        first_on_cable_[nic] = nic;
        const std::string id = card_id(topology, nic);
        if (id.empty())
            continue;
        slots_[id].insert(topology.first_function(nic));
        // A port has the same function number in both slots.
        const std::string cable = fmt::format("{} {} {}", id, topology[nic].address.back(),
                                              ports.empty() ? 0 : ports.front()->number);
        first_on_cable_[nic] = cables.try_emplace(cable, nic).first->second;
    }
}

double Cards::halves(uint32_t nic) const {
    const auto found = slots_.find(card_id(topology_, nic));
    return found != slots_.end() && found->second.size() == 2 ? 2 : 1;
}

bool has_folded_cards(const Topology &topology) {
    return std::ranges::any_of(topology.nics(), [&](uint32_t nic) {
        return topology.ports_of(nic).size() > 1 && topology.host().origin == Origin::nccl_xml &&
               !is_network(topology[nic]) &&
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

std::optional<double> ceiling_through(Host host, const std::vector<std::string> &devices) {
    for (Device &device : host.devices)
        device.role = Role::other;
    for (const RdmaPort &port : host.ports)
        if (std::ranges::find(devices, port.name) != devices.end())
            host.devices[port.device].role = Role::nic;
    const Topology topology(host);
    const auto ceilings = bandwidth_ceilings(topology);
    if (ceilings.empty() || ceilings.size() != topology.nics().size())
        return std::nullopt;
    return ceilings.back();
}

} // namespace lowlat::doctor
