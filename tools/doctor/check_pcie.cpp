// SPDX-License-Identifier: MIT
#include "tools/doctor/checks.hpp"
#include "tools/doctor/hardware.hpp"

#include <algorithm>

namespace lowlat::doctor {
namespace {

std::vector<uint32_t> gpus_and_nics(const Topology &topology) {
    std::vector<uint32_t> both = topology.gpus();
    both.insert(both.end(), topology.nics().begin(), topology.nics().end());
    return both;
}

// The switch ports that traffic passes between each GPU and the NICs nearest to it.
Indices ports_between(const Topology &topology) {
    Indices turns;
    for (const uint32_t gpu : topology.gpus())
        if (const auto turn = topology.meeting_point(gpu))
            turns.insert(*turn);

    Indices ports;
    for (const uint32_t end : gpus_and_nics(topology)) {
        std::vector<uint32_t> passed;
        for (auto at = topology[end].parent; at; at = topology[*at].parent) {
            if (turns.contains(*at)) {
                ports.insert(passed.begin(), passed.end());
                passed.clear();
                // A GPU goes no further. A NIC may also serve GPUs on a switch further up.
                if (topology[end].role == Role::gpu)
                    break;
            }
            if (topology[*at].bridge == Bridge::downstream_port)
                passed.push_back(*at);
        }
    }
    return ports;
}

} // namespace

void check_acs(const Topology &topology, Diagnosis &diagnosis) {
    Indices redirecting;
    Indices unknown;
    for (const uint32_t port : ports_between(topology)) {
        if (topology[port].acs_redirect.value_or(false))
            redirecting.insert(port);
        else if (!topology[port].acs_redirect)
            unknown.insert(port);
    }
    if (!unknown.empty() && topology.host().origin == Origin::live)
        diagnosis.unseen.push_back(
            fmt::format("ACS on {}: only root may read it. Run `sudo lowlatctl doctor`.",
                        listed(topology, unknown)));
    if (redirecting.empty())
        return;

    const auto ports = addresses(topology, redirecting);
    diagnosis.findings.push_back(
        {.id = "acs-redirect",
         .devices = ports,
         .evidence = fmt::format("ACS redirect is on at {}, between a GPU and its NIC.",
                                 listed(topology, redirecting)),
         .cost = "GPUDirect traffic detours through the CPU instead of turning at the switch, "
                 "which can halve its bandwidth.",
         .fix = fmt::format(
             "Unless these devices go to virtual machines, which need ACS to keep them apart:\n"
             "for port in {}; do sudo setpci -s $port ECAP_ACS+6.w=0:2c; done\n"
             "and for later boots:\n{}",
             fmt::join(ports, " "),
             boot_parameter_command(
                 fmt::format("pci=disable_acs_redir={}", fmt::join(ports, "\\;")), "acs"))});
}

namespace {

// An idle GPU lowers its speed, and so may a switch that has only GPUs below it.
bool is_below(const Topology &topology, uint32_t link, const Link &best) {
    const Link &running = topology[link].running;
    return best.known() && running.known() &&
           (running.width < best.width || (running.mts < best.mts && topology.has_nic_below(link)));
}

Finding degraded_link(const Topology &topology, uint32_t link, const Indices &ends) {
    const Device &device = topology[link];
    const Link attainable = topology.attainable(link);
    const Link best = attainable.known() ? attainable : device.capable;
    const std::string which = device.bridge == Bridge::none
                                  ? fmt::format("The link of {}", listed(topology, ends))
                                  : fmt::format("The link of switch {}, above {},", device.address,
                                                listed(topology, ends));
    const Link busy{topology.has_nic_below(link) ? device.running.mts : best.mts,
                    device.running.width};
    return {.id = "link-degraded",
            .severity = warning_if(attainable.known()),
            .devices = addresses(topology, ends),
            .evidence = fmt::format("{} runs at {}; {} {}{}.", which, device.running.text(),
                                    attainable.known() ? "both ends can do" : "this end can do",
                                    best.text(),
                                    attainable.known() ? "" : ", and the other end is not shown"),
            .cost =
                fmt::format("It carries {:.0f} Gb/s instead of {:.0f}.", busy.gbps(), best.gbps()),
            .fix = fmt::format("Power off, and reseat the card and its riser. Check that the slot "
                               "is wired for x{}, and that the firmware neither splits it nor caps "
                               "its speed. Then see:\nsudo lspci -vv -s {} | grep Lnk",
                               best.width, shell_word(device.address))};
}

// Returns the GPUs and NICs that it found.
Indices check_links(const Topology &topology, Diagnosis &diagnosis) {
    std::map<uint32_t, Indices> degraded;
    Indices dozing;
    Indices hidden;
    for (const uint32_t end : gpus_and_nics(topology)) {
        if (topology.is_on_chip_link(end))
            continue;
        if (!topology[end].running.known() && !topology[end].address.empty())
            hidden.insert(end);
        for (const uint32_t link : topology.links_above(end)) {
            const Link attainable = topology.attainable(link);
            if (is_below(topology, link, attainable.known() ? attainable : topology[link].capable))
                degraded[link].insert(end);
            else if (topology[link].running.known() && topology[link].running.mts < attainable.mts)
                dozing.insert(end);
        }
    }

    // One finding for a card, however many functions it has.
    std::map<uint32_t, std::pair<uint32_t, Indices>> cards;
    for (const auto &[link, ends] : degraded)
        cards.try_emplace(topology.first_function(link), link, Indices())
            .first->second.second.insert(ends.begin(), ends.end());
    Indices found;
    for (const auto &[card, fault] : cards) {
        diagnosis.findings.push_back(degraded_link(topology, fault.first, fault.second));
        found.insert(fault.second.begin(), fault.second.end());
    }

    if (!dozing.empty())
        diagnosis.unseen.push_back(fmt::format("Whether {} can reach full link speed: an idle GPU "
                                               "lowers it. Look again under load.",
                                               listed(topology, dozing)));
    if (!hidden.empty() && topology.host().gaps.empty())
        diagnosis.unseen.push_back(fmt::format(
            "The PCIe link of {}, as is usual in a virtual machine.", listed(topology, hidden)));
    return found;
}

// A Socket Direct card shows each port in two slots, and needs both to fill it.
class SplitCards {
public:
    explicit SplitCards(const Topology &topology) : topology_(topology) {
        for (const RdmaPort &port : topology.host().ports)
            if (port.guid.find_first_not_of("0x:") != std::string::npos)
                slots_[port.guid].insert(topology.first_function(port.device));
    }

    [[nodiscard]] size_t halves(uint32_t nic) const {
        const auto &ports = topology_.ports_of(nic);
        const auto found = ports.empty() ? slots_.end() : slots_.find(ports.front()->guid);
        return found != slots_.end() && found->second.size() == 2 ? 2 : 1;
    }

private:
    const Topology &topology_;
    std::map<std::string, Indices> slots_;
};

void check_wire(const Topology &topology, const Indices &degraded, Diagnosis &diagnosis) {
    const SplitCards cards(topology);
    for (const uint32_t nic : topology.nics()) {
        Link narrowest;
        for (const uint32_t link : topology.links_above(nic, topology.meeting_point(nic)))
            if (const Link &each = topology[link].running;
                each.known() && (!narrowest.known() || each.gbps() < narrowest.gbps()))
                narrowest = each;

        // Ports are never added up: NCCL folds whole cards into one device.
        const uint32_t port_mbps = topology.fastest_port_mbps(nic);
        const uint32_t rated_mbps = degraded.contains(nic) ? 0 : topology[nic].rated_mbps;
        const double wire = (port_mbps != 0 ? port_mbps : rated_mbps) / 1000.0;
        const double pcie = narrowest.gbps() * static_cast<double>(cards.halves(nic));
        if (!narrowest.known() || pcie >= wire ||
            (topology.host().gb10 && narrowest.gbps() >= gb10_half_link.gbps()))
            continue;
        diagnosis.findings.push_back(
            {.id = "pcie-below-wire",
             .severity = warning_if(port_mbps != 0),
             .devices = addresses(topology, {nic}),
             .evidence = fmt::format("{} has a port {} {:g} Gb/s behind a PCIe link of {}, which "
                                     "carries {:.1f} Gb/s.",
                                     topology.label(nic), port_mbps != 0 ? "at" : "rated for", wire,
                                     narrowest.text(), narrowest.gbps()),
             .cost = fmt::format("At most {:.0f}% of the port can be used, and the rest turns into "
                                 "pauses or drops.",
                                 100 * pcie / wire),
             .fix = "Move the card to a faster or wider slot. This lists the slots:\n"
                    "sudo dmidecode -t slot"});
    }
}

void check_aer(const Topology &topology, Diagnosis &diagnosis) {
    // A sound link corrects a few errors while it trains, and one now and then.
    constexpr uint64_t many = 1000;
    for (uint32_t index = 0; index < topology.host().devices.size(); index++) {
        const Device &device = topology[index];
        const bool lost = !device.uncorrected.empty();
        const Counts &errors = lost ? device.uncorrected : device.corrected;
        if (errors.empty())
            continue;
        uint64_t most = 0;
        for (const auto &[name, count] : errors)
            most = std::max(most, count);
        diagnosis.findings.push_back(
            {.id = "aer-errors",
             .severity = warning_if(lost || most >= many),
             .devices = addresses(topology, {index}),
             .evidence = fmt::format("{} has had {} PCIe errors: {}.", topology.label(index),
                                     lost ? "uncorrected" : "corrected",
                                     most == 0 ? listed(errors, "{0}") + ", at an unknown time"
                                               : listed(errors, "{} {}") + " since it was started"),
             .cost = lost ? "A transfer was lost, and the device may be reset or drop off the bus."
                          : "Each is a replay on the link, which stalls what is behind it.",
             .fix = fmt::format("If they go on, reseat the card, its riser and its cables. See "
                                "when they came:\nsudo journalctl -k -g {}",
                                shell_word(device.address))});
    }
}

} // namespace

void check_pcie(const Topology &topology, Diagnosis &diagnosis) {
    check_wire(topology, check_links(topology, diagnosis), diagnosis);
    check_aer(topology, diagnosis);
}

} // namespace lowlat::doctor
