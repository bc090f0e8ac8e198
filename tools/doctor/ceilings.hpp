// SPDX-License-Identifier: MIT
// How much the NICs' ports ask for, and how much their cables and PCIe links allow.
#pragma once

#include "tools/doctor/topology.hpp"

#include <set>

namespace lowlat::doctor {

// A card is the functions in one slot, which share its PCIe link. A Socket Direct card is in two
// slots: it shows each of its ports in both, and needs both to fill one.
class Cards {
public:
    explicit Cards(const Topology &topology);

    // 2 for a Socket Direct card, and otherwise 1.
    [[nodiscard]] double halves(uint32_t nic) const;
    // The same for NICs that are one port with one cable.
    [[nodiscard]] uint32_t first_on_cable(uint32_t nic) const { return first_on_cable_[nic]; }
    // The sum of the active ports in its slot; 0 if their speeds are unknown.
    [[nodiscard]] double ports_gbps(uint32_t nic) const {
        return ports_gbps_[topology_.first_function(nic)];
    }

private:
    const Topology &topology_;
    std::map<std::string, std::set<uint32_t>> slots_; // by the card's GUID or serial number
    std::vector<uint32_t> first_on_cable_;
    std::vector<double> ports_gbps_;
};

// Whether a NIC is really several, whose links are not shown.
bool has_folded_cards(const Topology &topology);

// The most that the links allow through the best 1, 2, ... NICs, in Gb/s each way.
std::vector<double> bandwidth_ceilings(const Topology &topology);

// The same through all of these RDMA devices, to the host's memory. Nothing if one is unknown.
std::optional<double> ceiling_through(Host host, const std::vector<std::string> &devices);

} // namespace lowlat::doctor
